/* Which rows are kept from a fit, to judge it. A mask is a new array of each row's Side. */
#ifndef BONSAI_ENGINE_DATA_HOLD_OUT_H
#define BONSAI_ENGINE_DATA_HOLD_OUT_H

#include "engine/data/dataset.h"

#define BOTH_SIDES (1U << SIDE_TRAINING | 1U << SIDE_HELD_OUT)

/* A bit for each of the two sides that has a row whose weight is not zero. */
unsigned sides_with_weight(const Dataset *data, const uint8_t *mask);

/* The mask that option "validation" asks for. It needs the raw rows. */
uint8_t *requested_hold_out(const Dataset *data);

/*
 * A new array with a place in [0, 1) for each row, at random, so that any range of places is a fair
 * sample. A query or a group has one place. In a small table each class is spread evenly.
 */
float *draw_places(const Dataset *data, uint64_t seed);

/*
 * A fold holds out a range of places, a window of time, or the rows that are in both. It trains on
 * the rows that are in neither, and are not later.
 */
typedef struct Fold {
    double from; /* places; the range is empty if they play no part */
    double to;
    double earliest; /* times; NaN if they play no part */
    double until;    /* NaN for no end */
} Fold;

static inline Side fold_side(Fold fold, double place, double time)
{
    const bool is_drawn = place >= fold.from && place < fold.to;

    if (isnan(fold.earliest))
        return is_drawn ? SIDE_HELD_OUT : SIDE_TRAINING;
    if (time >= fold.earliest)
        return !(time >= fold.until) && (is_drawn || fold.from == fold.to) ? SIDE_HELD_OUT
                                                                           : SIDE_UNUSED;
    return is_drawn ? SIDE_UNUSED : SIDE_TRAINING;
}

/* `places` may be NULL if they play no part. */
uint8_t *fold_mask(const Dataset *data, const float *places, Fold fold);

/*
 * Writes up to `count` folds that each hold out about `share` of some rows, from the latest back,
 * and returns how many. Equal times stay together, so there are none if all are equal.
 */
int32_t time_windows(const double *times, const int32_t *rows, int32_t row_count, double share,
                     int32_t count, Fold *folds);

#endif
