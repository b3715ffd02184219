/* What is to be learned: the objective, and each row's label, weight and base margin. */
#ifndef BONSAI_ENGINE_OBJECTIVE_TARGET_H
#define BONSAI_ENGINE_OBJECTIVE_TARGET_H

#include "engine/data/dataset.h"

void read_target(Dataset *data);

_Noreturn void reject_for_objective(const Model *model, const char *option);

#endif
