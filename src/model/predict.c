#include "model/predict.h"

#include "math/exp_log.h"
#include "model/survival.h"

int32_t model_likeliest_class(const Model *model, const double *scores)
{
    int32_t best = 0;

    if (model->objective == OBJECTIVE_BINARY)
        return scores[0] > 0;
    for (int32_t i = 1; i < model->output_count; i++)
        if (scores[i] > scores[best])
            best = i;
    return best;
}

int32_t model_predicted_class(const Model *model, const double *scores)
{
    return model->has_threshold ? portable_sigmoid(scores[0]) >= model->threshold
                                : model_likeliest_class(model, scores);
}

static void apply_softmax(const Model *model, double *scores)
{
    const double greatest = scores[model_likeliest_class(model, scores)];
    double sum = 0;

    for (int32_t i = 0; i < model->output_count; i++) {
        scores[i] = portable_exp(scores[i] - greatest);
        sum += scores[i];
    }
    for (int32_t i = 0; i < model->output_count; i++)
        scores[i] /= sum;
}

void model_apply_link(const Model *model, double *scores)
{
    switch (objective_table[model->objective].link) {
    case LINK_IDENTITY:
        break;
    case LINK_EXP:
        scores[0] = model->objective == OBJECTIVE_SURVIVAL ? median_time(&model->hazard, scores[0])
                                                           : portable_exp(scores[0]);
        break;
    case LINK_SIGMOID:
        scores[0] = portable_sigmoid(scores[0]);
        break;
    case LINK_SOFTMAX:
        apply_softmax(model, scores);
        break;
    }
}
