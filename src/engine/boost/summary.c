#include "engine/boost/summary.h"

#include <inttypes.h>

#include "engine/boost/defaults.h"
#include "engine/data/arena.h"
#include "engine/support/memory.h"
#include "engine/support/text.h"

/* A column is suspect if it has this share of the gain, and this share of the loss is left. */
#define LEAK_GAIN_SHARE 0.98
#define LEAK_LOSS_SHARE 0.03

static const char *const grower_names[] = {
    [GROWER_DEPTHWISE] = "depthwise",
    [GROWER_OBLIVIOUS] = "oblivious",
    [GROWER_LEAFWISE] = "leafwise",
};

static void append_choice(Text *json, const char *name, double value)
{
    text_append(json, ",\"%s\":", name);
    text_append_number(json, value, false);
}

static void record_choices(Model *model, const TuningResult *tuned)
{
    const char *own_parameter = objective_table[model->objective].parameter.name;
    Parameters p = tuned->parameters;
    Text json = {0};

    p.n_estimators = tuned->fit->best_rounds;
    text_append(&json, "{\"grower\":\"%s\"", grower_names[p.grower]);
#define APPEND(type, name, minimum, maximum, usual, flags, aliases) \
    if ((flags)&DESCRIBED)                                          \
        append_choice(&json, #name, p.name);
    NUMERIC_PARAMETERS(APPEND)
#undef APPEND
    if (own_parameter)
        append_choice(&json, own_parameter, model->objective_parameter);
    text_append(&json, "}");
    model->chosen_options = keep_text(model, json.chars);
    memory_release(json.chars);
}

static void describe_device(Text *text, const Execution *execution)
{
    if (!execution->on_gpu) {
        text_append(text, "the CPU");
        return;
    }
    text_append(text, execution->shard_count > 1 ? "GPUs " : "GPU ");
    for (int32_t i = 0; i < execution->shard_count; i++)
        text_append(text, "%s%d", i > 0 ? ", " : "", execution->device_ids[i]);
}

static void announce(const Dataset *data, const TuningResult *tuned)
{
    const Model *model = data->model;
    const Parameters *p = &tuned->parameters;
    const Validation *validation = &model->validation;
    Text text = {0};

    text_append(&text, "trained objective \"%s\"", objective_table[model->objective].name);
    if (model->objective == OBJECTIVE_BINARY)
        text_append(&text, " with positive class \"%s\"", model->classes[1]);
    if (model->objective == OBJECTIVE_MULTICLASS)
        text_append(&text, " with %d classes", model->class_count);
    text_append(&text, " on %" PRId64 " row%s and %d feature%s, using ", model->rows,
                model->rows == 1 ? "" : "s", model->column_count,
                model->column_count == 1 ? "" : "s");
    describe_device(&text, &data->job->header.execution);

    if (is_automatic(data))
        text_append(&text, "; chose %d rounds of %s trees at learning rate %g",
                    tuned->fit->best_rounds, grower_names[p->grower], p->learning_rate);
    else if (tuned->fit->best_rounds != p->n_estimators)
        text_append(&text, "; ended at round %d", tuned->fit->best_rounds);
    if (validation->method)
        text_append(&text, "; %s %.4g", metric_table[validation->metric].name, validation->score);
    if (validation->method && model->rows < data->rows)
        text_append(&text, " on %" PRId64 " held-out rows", validation->rows);
    else if (validation->method)
        text_append(&text, " in validation, before the final fit");
    log_message(LOG_LEVEL_NOTICE, "%s", text.chars);
    memory_release(text.chars);
}

static void warn_of_leak(const Dataset *data, const TuningResult *tuned)
{
    const Model *model = data->model;
    const Fit *fit = tuned->fit;
    const Metric metric = objective_table[model->objective].metric;
    const double last_loss = fit->history[SIDE_TRAINING][fit->best_rounds - 1];
    double left = metric == METRIC_NDCG ? (1.0 - last_loss) / (1.0 - fit->first_loss)
                                        : last_loss / fit->first_loss;
    double *gains = ALLOCATE(double, model->column_count);
    double total = 0.0;
    int32_t top = 0;

    if (metric == METRIC_RMSE)
        left *= left;
    for (const GrownTree *tree = fit->trees; tree < fit->trees + fit->tree_count; tree++)
        for (const GrownNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            if (node->left == 0)
                continue;
            const int32_t column = data->features[node->split.feature].column;
            gains[column] += node->split.gain;
            total += node->split.gain;
            top = gains[column] > gains[top] ? column : top;
        }

    if (model->column_count > 1 && left < LEAK_LOSS_SHARE && gains[top] > LEAK_GAIN_SHARE * total)
        log_message(
            LOG_LEVEL_WARNING,
            "column \"%s\" alone predicts \"%s\" almost perfectly; if it is not known until "
            "the label is, leave it out with option \"exclude\"",
            model->columns[top].name, model->label);
    memory_release(gains);
}

void summarise(Dataset *data, const TuningResult *tuned)
{
    record_choices(data->model, tuned);
    announce(data, tuned);
    if (is_automatic(data))
        warn_of_leak(data, tuned);
}
