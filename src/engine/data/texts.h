/*
 * The categories or documents that the scan has met in one field, numbered in the order in which
 * they came. Their keys stay in memory. Once their bytes pile up, those go to a temporary file.
 */
#ifndef BONSAI_ENGINE_DATA_TEXTS_H
#define BONSAI_ENGINE_DATA_TEXTS_H

#include "engine/support/temp_file.h"
#include "model/document.h"

/* A zeroed one is empty. */
typedef struct Texts {
    int32_t count;
    uint64_t *keys;
    int64_t *starts; /* in chars, where each text ends with a zero, or in the file */
    int32_t *lengths;
    char *chars;
    int64_t char_count;
    int32_t *slots; /* a hash table of numbers plus 1 */
    int64_t slot_count;

    const TempFile *file;
    int32_t spilled_count; /* the first ones, which lie there */
} Texts;

/* Returns the key's number. A key that is there already keeps its text. */
int32_t texts_add(Texts *texts, uint64_t key, const char *text, int32_t length);
void texts_clear(Texts *texts);

/* Moves the texts to the file if they are many, and it has room. */
void texts_spill(Texts *texts, TempFile *file);

/* The key's number, or -1. */
int32_t texts_look_up(const Texts *texts, uint64_t key);

/* The number of a key that was added. */
int32_t texts_find(const Texts *texts, uint64_t key);

/* Of one that is in memory. */
static inline const char *texts_at(const Texts *texts, int32_t number)
{
    return texts->chars + texts->starts[number];
}

/* One thread's view of the file. A zeroed one is empty, and its owner releases `bytes`. */
typedef struct TextWindow {
    char *bytes;
    int64_t start;
    int64_t end;
} TextWindow;

/* Valid until the window is used again. */
Document texts_read(const Texts *texts, int32_t number, TextWindow *window);

#endif
