/* Takes out of a model what release 1.0 did not learn from, so that its export is as it was. */
#ifndef BONSAI_INTEROP_XGBOOST_COLUMNS_H
#define BONSAI_INTEROP_XGBOOST_COLUMNS_H

#include "model/model.h"

/*
 * A model that predicts what this one does when its optional columns and words are NULL, with a
 * WARNING if it has any. The result lives in CurrentMemoryContext, and shares memory with the
 * argument.
 */
const Model *without_optional_columns(const Model *model);

#endif
