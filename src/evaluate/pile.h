/* Items that are kept until a result is wanted: in memory while there is room, and then in a spill.
 */
#ifndef BONSAI_EVALUATE_PILE_H
#define BONSAI_EVALUATE_PILE_H

#include "evaluate/spill.h"

typedef struct Pile {
    size_t item_size;
    int64 total;
    size_t count; /* of those in memory */
    size_t capacity;
    char *items; /* NULL once it is released */
    Spill *spill;
} Pile;

/* It lives in CurrentMemoryContext. */
Pile pile_create(size_t item_size);

void pile_add(Pile *pile, const void *item);

/* Gives `take` every item, in no particular order. */
void pile_read(const Pile *pile, SpillReader take, void *state);

void pile_release(Pile *pile);

#endif
