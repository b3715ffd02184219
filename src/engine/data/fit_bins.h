/*
 * The bins that a fit does not share with others. The labels of the rows that it holds out reach no
 * statistic, so it is judged on them as it will be on new rows.
 */
#ifndef BONSAI_ENGINE_DATA_FIT_BINS_H
#define BONSAI_ENGINE_DATA_FIT_BINS_H

#include "engine/data/generated.h"

typedef struct FitBins FitBins;

/* What one fit's take on the first shard. */
int64_t fit_bins_bytes(const Dataset *data);

/* For a cohort. Fills in the bins of each shard's lanes, and keeps them current if they move. */
FitBins *fit_bins_create(const Dataset *data, Lanes *lanes, int32_t fit_count);
void fit_bins_destroy(FitBins *bins);

/*
 * Finds one fit's; threads may do so for several at once. `statistics` has room for each feature
 * that is not shared, and the caller releases them. There is a recipe for each slot.
 */
void fit_bins_learn(FitBins *own, int32_t fit, const uint8_t *mask, uint64_t seed,
                    const Recipe *const *recipes, Statistic *statistics);

/* Once every fit's have been found. */
void fit_bins_transpose(FitBins *own);

#endif
