/* Reads every row's documents into the fields of their parts, and into the bags. */
#ifndef BONSAI_ENGINE_PARTS_EXPAND_H
#define BONSAI_ENGINE_PARTS_EXPAND_H

#include "engine/data/dataset.h"

/* A column of documents, whose parts are now among the model's columns. */
typedef struct Expansion {
    int32_t column; /* as the job had it */
    Field key;
    Texts documents;
    int32_t first_part;
    int32_t part_count;
    int64_t null_rows; /* those that train, and have a value in no part */
} Expansion;

/* The job's fields are already the parts', in rows of `row_bytes`. `terms` has the dictionaries. */
void expand_rows(Dataset *data, const Model *terms, Expansion *expansions, int32_t count,
                 int32_t row_bytes);

#endif
