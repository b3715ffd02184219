/* The categories that the scan has met in one field, numbered in the order in which they came. */
#ifndef BONSAI_ENGINE_DATA_TEXTS_H
#define BONSAI_ENGINE_DATA_TEXTS_H

#include <stdint.h>

/* A zeroed one is empty. */
typedef struct Texts {
    int32_t count;
    uint64_t *keys;
    int64_t *starts; /* in chars, where each text ends with a zero */
    char *chars;
    int64_t char_count;
    int32_t *slots; /* a hash table of numbers plus 1 */
    int64_t slot_count;
} Texts;

void texts_add(Texts *texts, uint64_t key, const char *text, int32_t length);
void texts_clear(Texts *texts);

/* The number of a key that was added. */
int32_t texts_find(const Texts *texts, uint64_t key);

static inline const char *texts_at(const Texts *texts, int32_t number)
{
    return texts->chars + texts->starts[number];
}

#endif
