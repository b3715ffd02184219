/* What the host reads from a pass over the rows: the metrics, and the next pass's scales. */
#ifndef BONSAI_TALLY_H
#define BONSAI_TALLY_H

#include "engine/math/shard.h"

/* NaN if the side has no weight, or for AUC only one class. */
double tally_metric(const Tally *tally, const RoundRules *rules, Side side, double weight);

/*
 * Sets the scales, and GOSS's threshold, for gradients like those that were tallied. Using the last
 * round's sizes saves a pass and a wait; a row that has outgrown them is wide, and still exact.
 */
void adapt_rules(RoundRules *rules, const Tally *tally, const Parameters *parameters,
                 int32_t cell_words);

#endif
