/*
 * A model's memory, and look-ups in it.
 *
 * A model allocates from an arena: a list of zeroed blocks that are only ever freed together.
 * Blocks double in size up to a megabyte, so a small model stays small and a large one makes few
 * calls to malloc. The engine has no palloc, which is why this is not a memory context.
 */
#include "model/model.h"

#include <stdalign.h>
#include <stdlib.h>

#include "math/portable.h"

#define SMALLEST_BLOCK ((size_t)4 << 10)
#define LARGEST_BLOCK ((size_t)1 << 20)

/* A block of memory. A model points to the one that is being filled. */
struct ModelArena {
    ModelArena *next;
    size_t capacity;
    size_t used;
    size_t total; /* of all blocks; kept up to date in the first only */
    alignas(double) unsigned char bytes[];
};

static ModelArena *block_create(size_t capacity)
{
    ModelArena *block = calloc(1, sizeof *block + capacity);

    if (block != NULL)
        block->capacity = capacity;
    return block;
}

Model *model_create(void)
{
    Model *model = calloc(1, sizeof *model);

    if (model == NULL || (model->arena = block_create(SMALLEST_BLOCK)) == NULL) {
        free(model);
        return NULL;
    }
    model->arena->total = SMALLEST_BLOCK;
    return model;
}

void model_destroy(Model *model)
{
    if (model == NULL)
        return;
    while (model->arena != NULL) {
        ModelArena *block = model->arena;

        model->arena = block->next;
        free(block);
    }
    free(model);
}

void *model_allocate(Model *model, size_t count, size_t size)
{
    if (size != 0 && count > SIZE_MAX / 2 / size)
        return NULL;

    const size_t wanted = ROUND_UP(count * size, alignof(double));
    ModelArena *block = model->arena;

    if (wanted > block->capacity - block->used) {
        const size_t usual = LESSER(model->arena->total, LARGEST_BLOCK);
        const bool is_large = wanted > usual / 4;

        if ((block = block_create(is_large ? wanted : usual)) == NULL)
            return NULL;

        const size_t total = model->arena->total + block->capacity;
        /* A large request has a block to itself, behind the one that still has room. */
        ModelArena **link = is_large ? &model->arena->next : &model->arena;
        block->next = *link;
        *link = block;
        model->arena->total = total;
    }
    block->used += wanted;
    return block->bytes + block->used - wanted;
}

size_t model_memory(const Model *model)
{
    return sizeof *model + model->arena->total;
}

/* A binary search with no branch on the data, since scoring could not predict one. */
int32_t dictionary_code(const Dictionary *dictionary, uint64_t key)
{
    const uint64_t *found = dictionary->keys;

    if (dictionary->count == 0)
        return 0;
    for (int32_t count = dictionary->count; count > 1; count -= count / 2)
        found += found[count / 2] <= key ? count / 2 : 0;
    return *found == key ? (int32_t)(found - dictionary->keys) : dictionary->count;
}

int32_t model_column_of_field(const Model *model, int32_t field)
{
    int32_t found = 0;

    for (int32_t count = model->column_count; count > 1; count -= count / 2)
        found += model->columns[found + count / 2].first_field <= field ? count / 2 : 0;
    return found;
}
