/* What is learnt after the trees, from the scores of held-out rows. */
#ifndef BONSAI_ENGINE_OUTCOME_OUTCOMES_H
#define BONSAI_ENGINE_OUTCOME_OUTCOMES_H

#include "engine/boost/tuning.h"

/* Refuses options that do not suit the objective. */
void check_outcomes(const Dataset *data);

/*
 * Before the model is assembled, since this may grow its spread trees. It changes the labels on the
 * devices, so no other fit can follow.
 */
void learn_intervals(Dataset *data, TuningResult *tuned, Progress *progress);

/* After. These may change the stored score, too. */
void learn_outcomes(Dataset *data, TuningResult *tuned);

void calibrate_classes(Dataset *data, TuningResult *tuned);
void choose_threshold(Dataset *data, const ScoredRows *unseen);
void learn_hazard(Dataset *data, TuningResult *tuned);

#endif
