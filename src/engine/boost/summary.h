/* Telling what was inferred and chosen: in the model, and to the caller. */
#ifndef BONSAI_ENGINE_BOOST_SUMMARY_H
#define BONSAI_ENGINE_BOOST_SUMMARY_H

#include "engine/boost/tuning.h"

void summarise(Dataset *data, const TuningResult *tuned);

#endif
