/*
 * Gives identical rows different hashes, through a table that all threads share. The first row with
 * a hash keeps it, so the hashes that other threads compare with never change.
 */
#ifndef BONSAI_ENGINE_DEVICE_EQUAL_ROWS_H
#define BONSAI_ENGINE_DEVICE_EQUAL_ROWS_H

#include "math/hash.h"

#define SLOTS_A_ROW 2

/* The slots and the counts start at zero. */
typedef struct EqualRows {
    uint64_t *hashes;
    uint32_t *slots;   /* a row plus 1, under as many bits of its hash as there is room for */
    uint32_t *repeats; /* [row]: how many later rows have had its hash */
    int64_t rows;
    uint32_t row_mask;
} EqualRows;

static inline uint32_t row_mask_for(int64_t rows)
{
    return UINT32_MAX >> __builtin_clz((uint32_t)rows);
}

PORTABLE int64_t home_slot(const EqualRows *table, uint64_t hash)
{
    return (int64_t)((hash >> 32) * (uint64_t)(SLOTS_A_ROW * table->rows) >> 32);
}

/* Stores the claim if the slot is free, and returns what was there. */
PORTABLE uint32_t claim_slot(uint32_t *slot, uint32_t claim)
{
#ifdef __CUDA_ARCH__
    return atomicCAS(slot, 0, claim);
#else
    const uint32_t found = __atomic_load_n(slot, __ATOMIC_RELAXED);
    return found != 0 ? found : __sync_val_compare_and_swap(slot, 0, claim);
#endif
}

PORTABLE uint32_t next_repeat(uint32_t *repeats)
{
#ifdef __CUDA_ARCH__
    return atomicAdd(repeats, 1) + 1;
#else
    return __atomic_add_fetch(repeats, 1, __ATOMIC_RELAXED);
#endif
}

PORTABLE void number_equal_row(const EqualRows *table, int64_t row)
{
    const uint64_t hash = table->hashes[row];
    const uint32_t claim = ((uint32_t)hash & ~table->row_mask) | (uint32_t)(row + 1);

    for (int64_t at = home_slot(table, hash);;
         at = at + 1 < SLOTS_A_ROW * table->rows ? at + 1 : 0) {
        const uint32_t found = claim_slot(&table->slots[at], claim);
        if (found == 0)
            return;

        const uint32_t owner = (found & table->row_mask) - 1;
        if (((found ^ claim) & ~table->row_mask) == 0 && table->hashes[owner] == hash) {
            table->hashes[row] = hash_pair(hash, next_repeat(&table->repeats[owner]));
            return;
        }
    }
}

#endif
