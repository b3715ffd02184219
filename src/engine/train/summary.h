/* Telling what was inferred and chosen: in the model, and to the caller. */
#ifndef BONSAI_ENGINE_TRAIN_SUMMARY_H
#define BONSAI_ENGINE_TRAIN_SUMMARY_H

#include "engine/boost/tuning.h"
#include "engine/diagnose/findings.h"
#include "engine/search/trials.h"
#include "engine/support/text.h"

/* Appends "the CPU" or "GPU 0". */
void describe_device(Text *text, const Execution *execution);

/* The search has no trials if there was none. */
void summarise(Dataset *data, const TuningResult *tuned, const Search *search, Findings *findings);

void summarise_folds(const Dataset *data, const FoldScores *scores, const Findings *findings);

#endif
