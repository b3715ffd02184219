/* Telling what was inferred and chosen: in the model, and to the caller. */
#ifndef BONSAI_SUMMARY_H
#define BONSAI_SUMMARY_H

#include "engine/train/ensemble.h"

void summarise(Dataset *data, const Ensemble *ensemble);

#endif
