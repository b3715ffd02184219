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

/* Whether the words differ only by two neighbouring letters that have changed places. */
static bool is_transposition(const char *a, const char *b)
{
    while (*a == *b && *a != '\0')
        a++, b++;
    return a[0] != '\0' && b[0] != '\0' && a[0] == b[1] && a[1] == b[0] &&
           strcmp(a + 2, b + 2) == 0;
}

/*
 * How many letters may differ before it is another word and not a typing mistake. A wrong hint is
 * worse than none: "exposure" is within four letters of "exclude", and "threshold" within three of
 * "threads". A word that is only cut short, or has an ending too many, may differ by more.
 */
static int greatest_distance(const char *typed, const char *name)
{
    const size_t shorter = Min(strlen(typed), strlen(name));
    const int longer = (int)Max(strlen(typed), strlen(name));

    if (strncmp(typed, name, shorter) == 0)
        return longer / 2;
    return longer < 2 ? 0 : longer < 6 ? 1 : Max(2, longer / 4);
}

void suggestion_consider(Suggestion *suggestion, const char *name)
{
    const int typed_length = (int)strlen(suggestion->typed);
    const int length = (int)strlen(name);

    if (typed_length > 2 * NAMEDATALEN)
        return;

    const char *typed = downcase_identifier(suggestion->typed, typed_length, false, false);
    const char *lower = downcase_identifier(name, length, false, false);
    const int distance =
        is_transposition(typed, lower)
            ? 1
            : varstr_levenshtein(typed, typed_length, lower, length, 1, 1, 1, true);
    if (distance > greatest_distance(typed, lower))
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
