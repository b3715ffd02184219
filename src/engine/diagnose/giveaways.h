/* Columns that tell the label for a reason that will not hold when it is time to predict. */
#ifndef BONSAI_ENGINE_DIAGNOSE_GIVEAWAYS_H
#define BONSAI_ENGINE_DIAGNOSE_GIVEAWAYS_H

#include "engine/diagnose/findings.h"
#include "engine/diagnose/survey.h"

/* Adds the findings of kinds "leak" and "identifier". It only tells: the columns are still used. */
void find_giveaways(const Dataset *data, const Survey *survey, Findings *findings);

#endif
