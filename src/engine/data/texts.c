#include "engine/data/texts.h"

#include <string.h>

#include "engine/support/log.h"
#include "engine/support/memory.h"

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

void texts_add(Texts *texts, uint64_t key, const char *text, int32_t length)
{
    if (texts->count >= texts->slot_count / 2)
        grow_table(texts);

    int32_t *slot = find_slot(texts, key);
    if (*slot != 0)
        return;

    RESERVE(texts->keys, texts->count + 1);
    RESERVE(texts->starts, texts->count + 1);
    RESERVE(texts->chars, texts->char_count + length + 1);
    texts->keys[texts->count] = key;
    texts->starts[texts->count] = texts->char_count;
    memcpy(texts->chars + texts->char_count, text, (size_t)length);
    texts->char_count += length + 1;
    *slot = ++texts->count;
}

void texts_clear(Texts *texts)
{
    memory_release(texts->keys);
    memory_release(texts->starts);
    memory_release(texts->chars);
    memory_release(texts->slots);
    *texts = (Texts){0};
}

int32_t texts_find(const Texts *texts, uint64_t key)
{
    const int32_t slot = texts->count > 0 ? *find_slot(texts, key) : 0;
    if (slot == 0)
        fail(FAILURE_INTERNAL, NULL, "a category arrived without its text");
    return slot - 1;
}
