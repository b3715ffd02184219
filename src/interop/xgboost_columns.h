/* Takes a model's optional columns out of it, so that its export has the features of release 1.0.
 */
#ifndef BONSAI_INTEROP_XGBOOST_COLUMNS_H
#define BONSAI_INTEROP_XGBOOST_COLUMNS_H

#include "model/model.h"

/*
 * A model that predicts what this one does when those columns are NULL, with a WARNING if it has
 * any. The result lives in CurrentMemoryContext, and shares memory with the argument.
 */
const Model *without_optional_columns(const Model *model);

#endif
