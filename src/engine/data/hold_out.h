/* Which rows are kept from training, to judge it. Each function returns a new array. */
#ifndef BONSAI_ENGINE_DATA_HOLD_OUT_H
#define BONSAI_ENGINE_DATA_HOLD_OUT_H

#include "engine/data/dataset.h"

/* The mask that the `validation` option asks for. It needs the raw rows. */
uint8_t *requested_hold_out(const Dataset *data);

/*
 * A place in [0, 1) for each row, at random but with each query in one place and, in a small table,
 * each class spread evenly. Any range of places is a fair sample.
 */
float *draw_places(const Dataset *data, uint64_t seed);

/* The mask of the rows with from <= place < to. */
uint8_t *hold_out_between(const Dataset *data, const float *places, double from, double to);

#endif
