/* What a model means, in its plainest form: the way through a tree, and the link. */
#ifndef BONSAI_MODEL_PREDICT_H
#define BONSAI_MODEL_PREDICT_H

#include "model/feature.h"

/* The index of the child that a split sends a feature_value to. */
static inline int32_t split_child(const Model *model, const ModelNode *split, double value)
{
    if (value != value)
        return split->left + !split->missing_left;
    if (feature_tests_set(&model->features[split->feature]))
        return split->left + !set_has(split->set, (uint32_t)value);
    return split->left + (value > split->threshold);
}

/* Turns raw scores, in place, into a value, a median time, a probability, or one probability a
 * class. */
void model_apply_link(const Model *model, double *scores);

/* The index of the likeliest class, given raw scores; the first of equals. */
int32_t model_likeliest_class(const Model *model, const double *scores);

/* The same, unless the model has a threshold. */
int32_t model_predicted_class(const Model *model, const double *scores);

#endif
