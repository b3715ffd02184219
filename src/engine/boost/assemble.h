/* From trees on bins to a model on values. */
#ifndef BONSAI_ENGINE_BOOST_ASSEMBLE_H
#define BONSAI_ENGINE_BOOST_ASSEMBLE_H

#include "engine/boost/tuning.h"

void assemble_model(Dataset *data, const TuningResult *tuned);

/* Fails the job if it is not sound. */
void check_assembled_model(const Model *model);

#endif
