#include "postgres.h"

#include "parser/scansup.h"
#include "utils/varlena.h"

#include "common/words.h"

/* Moves past the next word and returns its length; 0 at the end. */
static size_t next_word(const char **list, const char **word)
{
    *word = *list + strspn(*list, " ");
    const size_t length = strcspn(*word, " ");
    *list = *word + length;
    return length;
}

bool word_in_list(const char *word, const char *list)
{
    const char *entry;

    for (size_t length; (length = next_word(&list, &entry)) > 0;)
        if (pg_strncasecmp(entry, word, length) == 0 && word[length] == '\0')
            return true;
    return false;
}

void suggestion_consider(Suggestion *suggestion, const char *name)
{
    const int typed_length = (int)strlen(suggestion->typed);
    const int length = (int)strlen(name);

    if (typed_length > 2 * NAMEDATALEN)
        return;
    const int distance = varstr_levenshtein(
        downcase_identifier(suggestion->typed, typed_length, false, false), typed_length,
        downcase_identifier(name, length, false, false), length, 1, 1, 1, true);

    /* If more than half the letters differ, it is another word and not a typing mistake. */
    if (2 * distance > Max(typed_length, length))
        return;
    if (suggestion->nearest == NULL || distance < suggestion->distance) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

void suggestion_consider_list(Suggestion *suggestion, const char *list)
{
    const char *entry;

    for (size_t length; (length = next_word(&list, &entry)) > 0;)
        suggestion_consider(suggestion, pnstrdup(entry, length));
}

int errhint_suggestion(const Suggestion *suggestion, const char *otherwise)
{
    if (suggestion->nearest == NULL)
        return errhint("%s", otherwise);
    return errhint("Perhaps you meant \"%s\".", suggestion->nearest);
}
