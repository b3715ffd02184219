#include "postgres.h"

#include "evaluate/pile.h"

#define FIRST_CAPACITY 64

Pile pile_create(size_t item_size)
{
    return (Pile){.item_size = item_size,
                  .capacity = FIRST_CAPACITY,
                  .items = palloc(FIRST_CAPACITY * item_size),
                  .spill = spill_create()};
}

void pile_add(Pile *pile, const void *item)
{
    Assert(pile->items != NULL);
    if (pile->count == pile->capacity) {
        const size_t size = pile->capacity * pile->item_size;

        if (spill_is_due(pile->spill, 2 * size)) {
            spill_write(pile->spill, pile->items, size);
            pile->count = 0;
        } else {
            pile->items = repalloc(pile->items, 2 * size);
            pile->capacity *= 2;
        }
    }
    memcpy(pile->items + pile->count++ * pile->item_size, item, pile->item_size);
    pile->total++;
}

void pile_read(const Pile *pile, SpillReader take, void *state)
{
    take(state, pile->items, pile->count);
    spill_read(pile->spill, pile->item_size, take, state);
}

void pile_release(Pile *pile)
{
    spill_release(pile->spill);
    pfree(pile->items);
    pile->items = NULL;
}
