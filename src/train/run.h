/* One training, from its place in the queue to its model. */
#ifndef BONSAI_TRAIN_RUN_H
#define BONSAI_TRAIN_RUN_H

#include "portability/instr_time.h"

#include "options/options.h"

/*
 * `base` is the model that is being continued, or NULL. `began` is when the SQL call did. Returns
 * the model, or FoldScores if the options ask for a cross-validation.
 */
bytea *run_training(Options *options, const Model *base, instr_time began);

#endif
