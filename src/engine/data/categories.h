/*
 * Category columns as features.
 *
 * One with few values is split by sets of them. With many, sets would fit noise, so each value is
 * described by numbers instead: how often it occurs, and the mean of the label among its rows.
 */
#ifndef BONSAI_ENGINE_DATA_CATEGORIES_H
#define BONSAI_ENGINE_DATA_CATEGORIES_H

#include "engine/data/dataset.h"

/* A mean for each class, up to this many classes. */
#define MAX_STATISTICS 32
#define MAX_CATEGORY_FEATURES (MAX_STATISTICS + 2)

typedef struct Categories {
    int32_t code_count; /* the dictionary's, and one for all others; the next code is "missing" */
    int32_t *codes;     /* [row] */

    /* Binned features, or -1. These two do not depend on the label. */
    int32_t set_feature;
    int32_t frequency_feature;
    uint8_t *set_bins; /* [code] */
    uint8_t *frequency_bins;
    BinRule frequency_rule;

    int32_t first_statistic;
    int32_t statistic_count;
    BinRule *statistic_rules;
} Categories;

/* Gives the model its dictionaries, and adds the features. */
void read_categories(Dataset *data);
void release_categories(Dataset *data);

/* Puts one binned feature's bins, a byte for each of the job's rows, on the shards. */
void upload_column(Dataset *data, int32_t feature, const uint8_t *bins);

void upload_fixed_categories(Dataset *data);

/* In statistics.c. Adds a column's label means as features. */
void add_statistics(Dataset *data, Categories *categories, int32_t field, int32_t dictionary);

/* Computes them without the rows of `mask`, for the shards and the model. False if there are none.
 */
bool upload_statistics(Dataset *data, const uint8_t *mask, uint64_t seed);

#endif
