/* An enum with a monotone constraint is learnt by the order of its labels. */
#ifndef BONSAI_TRAIN_ENUM_RANKS_H
#define BONSAI_TRAIN_ENUM_RANKS_H

#include "model/model.h"

/* Gives a job's template the feature for that. It has room for one more feature and dictionary. */
void add_enum_ranks(Model *template, int32 field, Oid type);

/* Whether a category's only feature is such a one. */
bool has_enum_ranks(const Model *model, int32 field);

#endif
