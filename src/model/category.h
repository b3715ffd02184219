/* A category is known everywhere by its key, so that scan workers need share no dictionary. */
#ifndef BONSAI_MODEL_CATEGORY_H
#define BONSAI_MODEL_CATEGORY_H

#include <stddef.h>
#include <stdint.h>

#define CATEGORY_MISSING UINT64_C(0)

/* Longer texts are cut, at a character boundary, where they are kept to be shown. */
#define MAX_CATEGORY_TEXT 1024

/* XXH3-64 of the whole UTF-8 text; never CATEGORY_MISSING. */
uint64_t category_key(const char *text, size_t length);

#endif
