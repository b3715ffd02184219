#ifndef BONSAI_ENGINE_SUPPORT_SORT_H
#define BONSAI_ENGINE_SUPPORT_SORT_H

#include <stdint.h>

/* A stable sort by ascending key, which moves `items` along with the keys unless it is NULL. */
void sort_keys(uint64_t *keys, int32_t *items, int64_t count);

/* Keeps the first of each run of equal keys, and returns how many are left. */
int64_t unique_keys(uint64_t *keys, int64_t count);

/* Of ascending keys: how many are distinct, and how many are no greater than `most`. */
int64_t count_distinct(const uint64_t *sorted, int64_t count);
int64_t count_up_to(const uint64_t *sorted, int64_t count, uint64_t most);

#endif
