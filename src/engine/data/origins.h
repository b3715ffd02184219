/* Chooses the origins of columns of bigints; see model/origin.h. */
#ifndef BONSAI_ENGINE_DATA_ORIGINS_H
#define BONSAI_ENGINE_DATA_ORIGINS_H

#include "engine/data/dataset.h"

/* Makes the fields of a job count from the origins that the model's columns have. */
void apply_origins(const Model *model, Field *fields);

/*
 * Chooses from the present sample, for `fields`, which are the job's, and for the model. A
 * continued model keeps its own, since its thresholds count from them.
 */
void choose_origins(const Dataset *data, Field *fields);

#endif
