/*
 * Category columns as features.
 *
 * One with few values is split by sets of them. With many, sets would fit noise, so each value is
 * described by numbers instead: how often it occurs, and the mean of the label among its rows.
 */
#ifndef BONSAI_ENGINE_DATA_CATEGORIES_H
#define BONSAI_ENGINE_DATA_CATEGORIES_H

#include "engine/data/dataset.h"

/* Up to this many values, a column is split by sets and has no statistics. */
#define FEW_CATEGORIES 32

/* A mean for each class, up to this many classes. */
#define MAX_STATISTICS 32
#define MAX_CATEGORY_FEATURES (MAX_STATISTICS + 2)

/* Among many values, those with fewer rows are pooled as rare. */
#define LEAST_CATEGORY_ROWS 2

#define FREQUENCY_BINS 32
#define MEAN_BINS 64

typedef struct Categories {
    int32_t code_count; /* the dictionary's, and one for all others; the next code is "missing" */
    int32_t *codes;     /* [row] */

    uint8_t *set_bins;         /* [code], if the column is split by sets or by ranks */
    int32_t frequency_feature; /* binned features, or -1 */
    int32_t first_mean;        /* one for each output */
} Categories;

/* Gives the model its dictionaries, and adds the features. */
void read_categories(Dataset *data);
void release_categories(Dataset *data);

/* A new array of how many of the mask's training rows have each code. */
int64_t *count_codes(const Dataset *data, const int32_t *codes, int64_t code_count,
                     const uint8_t *mask);

/* A new array with the bin of each row's category. */
uint8_t *bins_by_code(const Dataset *data, const Categories *categories,
                      const uint8_t *bin_of_code);

#endif
