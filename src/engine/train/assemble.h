/* From trees on bins to a model on values. */
#ifndef BONSAI_ASSEMBLE_H
#define BONSAI_ASSEMBLE_H

#include "engine/train/outcome.h"

void assemble_model(Dataset *data, const Outcome *outcome);

#endif
