/* Chooses the columns to train on, and how each is used. */
#ifndef BONSAI_TRAIN_SELECTION_H
#define BONSAI_TRAIN_SELECTION_H

#include "options/options.h"
#include "scan/layout.h"

int select_label(const Source *source, const char *name, const char *wanted_by);

/*
 * Settles options->features, finishes reading the options, and returns a layout that is still to
 * be arranged. `base` is the model that is being continued, or NULL.
 */
RowLayout *select_inputs(Options *options, const Model *base);

#endif
