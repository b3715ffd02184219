/* Splits text into *terms*: words, and pairs of neighbouring words. */
#ifndef BONSAI_MODEL_TOKENISER_H
#define BONSAI_MODEL_TOKENISER_H

#include <stdbool.h>
#include <stddef.h>

/* A longer run of letters is no word, and is passed over. */
#define MAX_WORD_BYTES 64

/* The term is UTF-8 and not terminated. A visitor must return. */
typedef void (*TermVisitor)(void *state, const char *term, size_t length, bool is_pair);

/* Returns false without memory. Text that is not UTF-8 has no terms. */
bool visit_words(const char *text, size_t length, TermVisitor visit, void *state);

/* Whether a text has a blank between other characters, or is in a script that needs none. */
bool is_phrase(const char *text, size_t length);

#endif
