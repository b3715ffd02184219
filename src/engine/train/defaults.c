#include "engine/train/defaults.h"

#include "engine/grow/baseline.h"
#include "engine/support/outlet.h"

#define DEFAULT(parameter, value) ((parameter) = (parameter) == UNSET ? (value) : (parameter))

#define GOSS_TOP_RATE 0.2
#define GOSS_OTHER_RATE 0.1

void check_parameters(const Parameters *given)
{
    Parameters goss = *given;

    if (given->grower == GROWER_OBLIVIOUS &&
        (given->max_depth == 0 || given->max_depth > MAX_OBLIVIOUS_DEPTH))
        fail(FAILURE_LIMIT, "Lower \"max_depth\", or choose another grower.",
             "grower \"oblivious\" needs a \"max_depth\" from 1 to %d", MAX_OBLIVIOUS_DEPTH);
    if (given->sampling != SAMPLING_GOSS)
        return;
    if (given->subsample != UNSET && given->subsample < 1.0)
        fail(FAILURE_OPTION, "Set \"goss_top_rate\" and \"goss_other_rate\" instead.",
             "option \"subsample\" does not apply to sampling \"goss\"");
    if (DEFAULT(goss.goss_top_rate, GOSS_TOP_RATE) +
                DEFAULT(goss.goss_other_rate, GOSS_OTHER_RATE) >
            1.0 ||
        goss.goss_other_rate == 0.0)
        fail(FAILURE_OPTION, "Both are shares of all rows.",
             "\"goss_other_rate\" must be above 0, and with \"goss_top_rate\" at most 1");
}

static void choose_for_accuracy(const Dataset *data, Recipe *recipe)
{
    Parameters *p = &recipe->parameters;

    DEFAULT(p->n_estimators, 3000);
    DEFAULT(p->early_stopping_rounds, 50);
    DEFAULT(p->learning_rate, 0.05);
    DEFAULT(p->colsample_bynode, 0.5);
}

Recipe default_recipe(const Dataset *data)
{
    const ObjectiveInfo *objective = &objective_table[data->model->objective];
    Recipe recipe = {.parameters = data->job->header.parameters};
    Parameters *p = &recipe.parameters;

    if (is_automatic(data))
        choose_for_accuracy(data, &recipe);

    DEFAULT(p->grower, GROWER_DEPTHWISE);
    DEFAULT(p->learning_rate, 0.1);
    DEFAULT(p->max_depth, p->grower == GROWER_LEAFWISE ? 0 : 6);
    DEFAULT(p->max_leaves, p->grower == GROWER_LEAFWISE && p->max_depth == 0 ? 31 : 0);
    DEFAULT(p->max_bin, 255);
    DEFAULT(p->min_samples_leaf, (int32_t)clamp((double)data->rows / 50, 1, 20));
    DEFAULT(p->min_child_weight, 1e-3);
    DEFAULT(p->min_split_gain, 0.0);
    DEFAULT(p->reg_lambda, 1.0);
    DEFAULT(p->reg_alpha, 0.0);

    /* Under a log link, a Newton step from far below the label overshoots without bound. */
    DEFAULT(p->max_delta_step, objective->link == LINK_EXP ? 2.0 : 0.0);

    DEFAULT(p->sampling, SAMPLING_UNIFORM);
    DEFAULT(p->subsample, 1.0);
    DEFAULT(p->goss_top_rate, GOSS_TOP_RATE);
    DEFAULT(p->goss_other_rate, GOSS_OTHER_RATE);
    DEFAULT(p->colsample_bytree, 1.0);
    DEFAULT(p->colsample_bynode, 1.0);
    DEFAULT(p->dart_drop_rate, 0.0);
    DEFAULT(p->early_stopping_rounds, 0);
    DEFAULT(p->metric, (int32_t)objective->metric);
    DEFAULT(p->ndcg_at, 10);
    return recipe;
}

double objective_parameter(const Dataset *data, const uint8_t *mask)
{
    Parameters p = data->job->header.parameters;
    const Model *model = data->model;

    if (data->continues)
        return model->objective_parameter;
    if (model->objective == OBJECTIVE_QUANTILE)
        return DEFAULT(p.quantile_alpha, 0.5);
    if (model->objective == OBJECTIVE_TWEEDIE)
        return DEFAULT(p.tweedie_variance_power, 1.5);
    if (model->objective != OBJECTIVE_HUBER)
        return 0.0;
    if (p.huber_delta != UNSET)
        return p.huber_delta;

    /* The median absolute deviation puts the bend of the loss on the label's own scale. */
    const double median = label_quantile(data, mask, 0.5, NULL);
    const double deviation = label_quantile(data, mask, 0.5, &median);
    return deviation > 0.0 ? deviation : 1.0;
}
