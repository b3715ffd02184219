/* Where the bins of a number begin and end. */
#ifndef BONSAI_ENGINE_DATA_CUTS_H
#define BONSAI_ENGINE_DATA_CUTS_H

#include "engine/device/fields.h"

/*
 * From ascending ordered_bits, writes fewer than `max_bin` cuts and returns how many. Each distinct
 * number gets a bin if there are enough; otherwise bins hold about equally many.
 */
int32_t find_cuts(const uint64_t *sorted, int32_t count, int32_t max_bin, double *cuts);

/* Gives the rule the first MAX_CUTS of the cuts. */
void set_cuts(BinRule *rule, const double *cuts, int32_t count);

int32_t rule_bins(const BinRule *rule);

#endif
