/* Lets the groups of a hash aggregate, which all grow at once, move their rows to a temporary file.
 */
#ifndef BONSAI_EVALUATE_SPILL_H
#define BONSAI_EVALUATE_SPILL_H

/* One group's chunks in the file. */
typedef struct Spill Spill;

/* It lives in CurrentMemoryContext, and shares a file and a limit with the others there. */
Spill *spill_create(void);

/* Whether that context would be over its limit with `more` bytes. */
bool spill_is_due(const Spill *spill, size_t more);

bool spill_is_empty(const Spill *spill);

void spill_write(Spill *spill, const void *chunk, size_t size);

/* Gives `take` all that was written, in no particular order, as arrays of items. */
typedef void (*SpillReader)(void *state, const void *items, size_t count);
void spill_read(const Spill *spill, size_t item_size, SpillReader take, void *state);

/* Forgets the chunks. Unless there is an error, it must be called before the context goes. */
void spill_release(Spill *spill);

#endif
