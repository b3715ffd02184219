/* What the host reads from a pass over the rows: the metrics, and the next pass's scales. */
#ifndef BONSAI_ENGINE_OBJECTIVE_ROUND_STATS_H
#define BONSAI_ENGINE_OBJECTIVE_ROUND_STATS_H

#include "engine/device/shard.h"

/* NaN if the side has no weight, or for AUC only one class. */
double round_metric(const RoundStats *stats, const RoundParams *params, Side side, double weight);

/*
 * Sets the scales, and GOSS's threshold, for gradients like those that were measured. Using the
 * last round's sizes saves a pass and a wait; a row that has outgrown them is wide, and still
 * exact.
 */
void adapt_scales(RoundParams *params, const RoundStats *stats, const Parameters *parameters,
                  int32_t cell_words);

#endif
