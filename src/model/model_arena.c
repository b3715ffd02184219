/*
 * An arena is a list of zeroed blocks. Each new block is an eighth of the whole, so that little
 * lies unused in a session's many cached models, and yet a large model makes few calls to malloc.
 * The engine has no palloc, which is why this is not a memory context.
 */
#include "model/model_arena.h"

#include <stdalign.h>
#include <stdlib.h>

#include "math/portable.h"

#define SMALLEST_BLOCK ((size_t)512)
#define LARGEST_BLOCK ((size_t)1 << 20)

/* A block of memory. An arena points to the one that is being filled. */
struct ModelArena {
    ModelArena *next;
    size_t capacity;
    size_t used;
    size_t total; /* of all blocks; kept up to date in the first only */
    alignas(double) unsigned char bytes[];
};

void *arena_allocate(ModelArena **arena, size_t count, size_t size)
{
    if (size != 0 && count > SIZE_MAX / 2 / size)
        return NULL;

    const size_t wanted = ROUND_UP(count * size, alignof(double));
    ModelArena *block = *arena;

    if (block == NULL || wanted > block->capacity - block->used) {
        const size_t total = arena_size(*arena);
        const size_t usual = LESSER(GREATER(total / 8, SMALLEST_BLOCK), LARGEST_BLOCK);
        const bool is_large = wanted > usual / 8;
        const size_t capacity = is_large ? wanted : usual;

        if ((block = calloc(1, sizeof *block + capacity)) == NULL)
            return NULL;

        /* A large request has a block to itself, behind the one that still has room. */
        ModelArena **link = is_large && *arena != NULL ? &(*arena)->next : arena;
        block->capacity = capacity;
        block->next = *link;
        *link = block;
        (*arena)->total = total + sizeof *block + capacity;
    }
    block->used += wanted;
    return block->bytes + block->used - wanted;
}

void arena_free(ModelArena **arena)
{
    while (*arena != NULL) {
        ModelArena *block = *arena;

        *arena = block->next;
        free(block);
    }
}

size_t arena_size(const ModelArena *arena)
{
    return arena != NULL ? arena->total : 0;
}
