/* Telling what was inferred and chosen: in the model, and to the caller. */
#ifndef BONSAI_SUMMARY_H
#define BONSAI_SUMMARY_H

#include "engine/train/outcome.h"

void summarise(Dataset *data, const Outcome *outcome);

#endif
