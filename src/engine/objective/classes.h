/* The classes of a classifier's label. */
#ifndef BONSAI_ENGINE_OBJECTIVE_CLASSES_H
#define BONSAI_ENGINE_OBJECTIVE_CLASSES_H

#include "engine/data/dataset.h"

/*
 * Decides whether the label holds classes, if the model's objective is OBJECTIVE_COUNT. If it does,
 * names them in the model, fills in data->labels with their indexes, applies the classes' weights
 * and returns true.
 */
bool read_classes(Dataset *data);

/* Gives each class an equal share of the training rows' count, for "class_weight": "balanced". */
void balance_classes(Dataset *data);

#endif
