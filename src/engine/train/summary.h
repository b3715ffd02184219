/* Telling what was inferred and chosen: in the model, and to the caller. */
#ifndef BONSAI_ENGINE_TRAIN_SUMMARY_H
#define BONSAI_ENGINE_TRAIN_SUMMARY_H

#include "engine/boost/tuning.h"
#include "engine/diagnose/findings.h"

void summarise(Dataset *data, const TuningResult *tuned, Findings *findings);

#endif
