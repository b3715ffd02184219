/*
 * The raw rows, dealt to the shards and held from the scan until they are binned.
 *
 * Once the store is closed its rows are numbered shard by shard. That order is an accident of the
 * scan, so nothing that reaches the model may depend on it.
 */
#ifndef BONSAI_ENGINE_DATA_STORE_H
#define BONSAI_ENGINE_DATA_STORE_H

#include "engine/data/pages.h"

typedef struct Store Store;

/* How far from the devices the rows had to go. */
typedef struct Spill {
    Tier tier;
    int64_t temp_bytes;
} Spill;

/* Unless `together` is absent, rows with equal values of it go to the same shard. */
Store *store_create(DeviceGroup *group, int32_t row_bytes, Field together,
                    const TempSpace *temp_space);
Spill store_destroy(Store *store);

/* May reorder the rows. If they are in pinned memory, they must stay until group_wait. */
void store_append(Store *store, uint8_t *rows, int32_t count);

/* Tells each shard its rows, and returns their total. */
int64_t store_close(Store *store);

/* Replaces a closed store of one shard with one on another group of one. Rows keep their numbers.
 */
Store *store_move(Store *store, DeviceGroup *group, const TempSpace *temp_space);

/* Fills in the ends of some consecutive rows, in host memory. */
typedef void (*RowWidener)(void *state, RawRows rows, int64_t first_row);

/* Replaces a closed store with one of longer rows. They keep their numbers, and come in order. */
Store *store_widen(Store *store, int32_t row_bytes, const TempSpace *temp_space, RowWidener widen,
                   void *state);

/* Moves rows to disk, as far as that is allowed, until this much host memory is free. */
void store_leave_room(Store *store, int64_t host_bytes);

/* Each of these returns a new array with an item for each row. */
uint64_t *store_hashes(Store *store, const Field *fields, int32_t field_count);
uint64_t *store_field_bits(Store *store, Field field);
double *store_numbers(Store *store, Field field);

/* Whether the rows have one GPU, with room for store_numbered_hashes. */
bool store_can_number_rows(const Store *store);

/* Like store_hashes, but equal hashes have been numbered apart; see equal_rows.h. */
uint64_t *store_numbered_hashes(Store *store, const Field *fields, int32_t field_count);

/* A new host copy of some rows, whose numbers must ascend. */
RawRows store_gather(Store *store, const int32_t *rows, int32_t count);

/* A field's distinct numbers, as ascending ordered_bits; a count of -1 if there are too many. */
typedef struct DistinctValues {
    uint64_t *numbers;
    int32_t count;
} DistinctValues;

/* Leaves out the rows whose byte in `skipped` is not zero, unless that is NULL. */
void store_distinct_values(Store *store, const Field *fields, int32_t field_count, int32_t limit,
                           const uint8_t *skipped, DistinctValues *found);

/*
 * Gives each shard room for the columns of its shared bins, and fills the first
 * `rule_count`. Raw rows are freed on the way, so only store_destroy may follow.
 */
void store_bin(Store *store, const BinRule *rules, int32_t rule_count);

#endif
