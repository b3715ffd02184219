/*
 * The bins that a fit does not share with others. The labels of the rows that it holds out reach no
 * statistic, so it is judged on them as it will be on new rows.
 */
#ifndef BONSAI_ENGINE_DATA_FIT_BINS_H
#define BONSAI_ENGINE_DATA_FIT_BINS_H

#include "engine/data/statistics.h"

typedef struct FitBins FitBins;

/*
 * Fills in each view's fit.bins, and keeps them current if they move. `statistics` has room for
 * each feature that is not shared; the caller releases their values.
 */
FitBins *fit_bins_create(const Dataset *data, ShardView *views, const uint8_t *mask, uint64_t seed,
                         Statistic *statistics);
void fit_bins_destroy(FitBins *bins);

#endif
