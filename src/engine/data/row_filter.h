/* Picks a few of a large table's rows, on all the threads. */
#ifndef BONSAI_ENGINE_DATA_ROW_FILTER_H
#define BONSAI_ENGINE_DATA_ROW_FILTER_H

#include "engine/data/dataset.h"

typedef bool (*RowTest)(const void *context, int64_t row);

/* A new ascending array of the rows that pass. It starts with room for `expected` of them. */
int32_t *filter_rows(const Dataset *data, RowTest passes, const void *context, int64_t expected,
                     int32_t *count);

#endif
