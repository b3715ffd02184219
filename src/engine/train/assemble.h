/* From trees on bins to a model on values. */
#ifndef BONSAI_ASSEMBLE_H
#define BONSAI_ASSEMBLE_H

#include "engine/train/ensemble.h"

void assemble_model(Dataset *data, const Ensemble *ensemble);

#endif
