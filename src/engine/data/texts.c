#include "engine/data/texts.h"

#include <string.h>

#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "math/portable.h"

#define MOST_HELD_BYTES (8 * MEGABYTE)
#define READ_AHEAD_BYTES (INT64_C(128) << 10)

/* The key's slot, or the free one where it belongs. Keys are hashes already. */
static int32_t *find_slot(const Texts *texts, uint64_t key)
{
    for (uint64_t at = key;; at++) {
        int32_t *slot = &texts->slots[at & (uint64_t)(texts->slot_count - 1)];
        if (*slot == 0 || texts->keys[*slot - 1] == key)
            return slot;
    }
}

static void grow_table(Texts *texts)
{
    memory_release(texts->slots);
    texts->slot_count = texts->slot_count ? 4 * texts->slot_count : 1024;
    texts->slots = ALLOCATE(int32_t, texts->slot_count);
    for (int32_t number = 0; number < texts->count; number++)
        *find_slot(texts, texts->keys[number]) = number + 1;
}

int32_t texts_add(Texts *texts, uint64_t key, const char *text, int32_t length)
{
    if (texts->count >= texts->slot_count / 2)
        grow_table(texts);

    int32_t *slot = find_slot(texts, key);
    if (*slot != 0)
        return *slot - 1;

    RESERVE(texts->keys, texts->count + 1);
    RESERVE(texts->starts, texts->count + 1);
    RESERVE(texts->lengths, texts->count + 1);
    RESERVE(texts->chars, texts->char_count + length + 1);
    texts->keys[texts->count] = key;
    texts->starts[texts->count] = texts->char_count;
    memcpy(texts->chars + texts->char_count, text, (size_t)length);
    texts->lengths[texts->count] = length;
    texts->char_count += length;
    texts->chars[texts->char_count++] = '\0';
    *slot = ++texts->count;
    return *slot - 1;
}

void texts_spill(Texts *texts, TempFile *file)
{
    if (texts->char_count < MOST_HELD_BYTES || !temp_file_may_grow(file, texts->char_count))
        return;

    const int64_t offset = temp_file_append(file, texts->chars, texts->char_count);
    for (; texts->spilled_count < texts->count; texts->spilled_count++)
        texts->starts[texts->spilled_count] += offset;
    texts->char_count = 0;
    texts->file = file;
}

Document texts_read(const Texts *texts, int32_t number, TextWindow *window)
{
    const int64_t start = texts->starts[number];
    const int64_t end = start + texts->lengths[number];

    if (number >= texts->spilled_count)
        return (Document){texts->chars + start, (size_t)(end - start)};
    if (!window->bytes || start < window->start || end > window->end) {
        /* Rows mostly come in the order in which their texts did. */
        const bool follows = start >= window->start && start < window->end + READ_AHEAD_BYTES / 16;

        window->start = start;
        window->end = follows ? LESSER(end + READ_AHEAD_BYTES, texts->file->bytes) : end;
        RESERVE(window->bytes, window->end - start);
        temp_file_read(texts->file, start, window->bytes, window->end - start);
    }
    return (Document){window->bytes + (start - window->start), (size_t)(end - start)};
}

void texts_clear(Texts *texts)
{
    memory_release(texts->keys);
    memory_release(texts->starts);
    memory_release(texts->lengths);
    memory_release(texts->chars);
    memory_release(texts->slots);
    *texts = (Texts){0};
}

int32_t texts_look_up(const Texts *texts, uint64_t key)
{
    return texts->count > 0 ? *find_slot(texts, key) - 1 : -1;
}

int32_t texts_find(const Texts *texts, uint64_t key)
{
    const int32_t number = texts_look_up(texts, key);
    if (number < 0)
        fail(FAILURE_INTERNAL, NULL, "a category arrived without its text");
    return number;
}
