/* Lists of names separated by spaces, and the nearest name to a misspelt one. */
#ifndef BONSAI_COMMON_WORDS_H
#define BONSAI_COMMON_WORDS_H

/* Ignores case. */
bool word_in_list(const char *word, const char *list);

typedef struct Suggestion {
    const char *typed;
    const char *nearest; /* NULL while nothing is near enough */
    int distance;
} Suggestion;

void suggestion_consider(Suggestion *suggestion, const char *name);
void suggestion_consider_list(Suggestion *suggestion, const char *list);

/* For ereport: a hint that names the nearest, or else the given one. */
int errhint_suggestion(const Suggestion *suggestion, const char *otherwise);

#endif
