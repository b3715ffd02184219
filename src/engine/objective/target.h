/* What is to be learned: the objective, and each row's label, weight and base margin. */
#ifndef BONSAI_ENGINE_OBJECTIVE_TARGET_H
#define BONSAI_ENGINE_OBJECTIVE_TARGET_H

#include "engine/data/dataset.h"

void read_target(Dataset *data);

/* Refuses an option that is `given`, unless `suited` has the bit of the model's objective. */
void require_objective(const Model *model, bool given, const char *option, unsigned suited);

#endif
