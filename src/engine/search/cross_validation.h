/* Judges a whole training, with its tuning or its search, on folds that it does not see. */
#ifndef BONSAI_ENGINE_SEARCH_CROSS_VALIDATION_H
#define BONSAI_ENGINE_SEARCH_CROSS_VALIDATION_H

#include "engine/protocol/progress.h"
#include "engine/search/sources.h"

FoldScores cross_validate(const Dataset *data, Sources *sources, Progress *progress);

#endif
