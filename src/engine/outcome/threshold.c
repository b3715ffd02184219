/* The held-out rows are flagged from the highest score down, and the best place to stop is kept. */
#include "engine/outcome/outcomes.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/text.h"
#include "math/exp_log.h"

/* The precision of fewer rows than this is luck. */
#define LEAST_FLAGGED_ROWS 10

typedef struct Cut {
    double threshold;
    double weights[2]; /* flagged, by class */
    int32_t rows;
} Cut;

static double precision_of(Cut cut)
{
    return cut.weights[1] / (cut.weights[0] + cut.weights[1]);
}

/* A cut that meets a target has a merit of at least 1, and one that does not is below that. */
static double merit_of(const Outcomes *asked, Cut cut, Cut all)
{
    const double recall = cut.weights[1] / all.weights[1];

    switch (asked->rule) {
    case THRESHOLD_PRECISION:
        if (cut.rows < LESSER(LEAST_FLAGGED_ROWS, all.rows))
            return -1.0;
        return precision_of(cut) >= asked->target ? 1.0 + recall : precision_of(cut);
    case THRESHOLD_RECALL:
        return recall >= asked->target ? 2.0 - (double)cut.rows / all.rows : recall;
    case THRESHOLD_COSTS:
        return cut.weights[1] * asked->false_negative - cut.weights[0] * asked->false_positive;
    default:
        return cut.weights[1] / (cut.weights[0] + cut.weights[1] + all.weights[1]);
    }
}

/* The row counts without its class's weight. */
static void flag(const Dataset *data, int32_t row, Cut *cut)
{
    const bool is_positive = data->labels[row] > 0.0;

    cut->weights[is_positive] +=
        row_weight(data, row) / (data->class_weights ? data->class_weights[is_positive] : 1.0);
    cut->rows++;
}

static void announce(const Outcomes *asked, Cut cut, Cut all)
{
    const bool misses = asked->rule == THRESHOLD_PRECISION && !(precision_of(cut) >= asked->target);
    Text text = {0};

    if (misses)
        text_append(&text, "no threshold gives a precision of %g; ", asked->target);
    text_append(&text, "chose threshold %.4g, which on held-out rows ", cut.threshold);
    if (cut.rows > 0)
        text_append(&text, "has precision %.3g and recall %.3g", precision_of(cut),
                    cut.weights[1] / all.weights[1]);
    else
        text_append(&text, "flags nothing");
    log_message(misses ? LOG_LEVEL_WARNING : LOG_LEVEL_NOTICE, text.chars,
                misses ? "bonsai_thresholds shows what each threshold gives." : NULL);
    memory_release(text.chars);
}

static Cut best_cut(const Dataset *data, const ScoredRows *unseen, Cut all)
{
    const Outcomes *asked = &data->job->header.outcomes;
    uint64_t *keys = ALLOCATE(uint64_t, unseen->count);
    int32_t *order = ALLOCATE(int32_t, unseen->count);
    Cut cut = {.threshold = 1.0};
    Cut best = cut;

    for (int32_t i = 0; i < unseen->count; i++) {
        keys[i] = falling_key(unseen->scores[i]);
        order[i] = i;
    }
    sort_keys(keys, order, unseen->count);
    for (int32_t i = 0; i < unseen->count; i++) {
        const bool is_last = i + 1 == unseen->count;

        flag(data, unseen->rows[order[i]], &cut);
        if ((!is_last && keys[i + 1] == keys[i]) ||
            merit_of(asked, cut, all) <= merit_of(asked, best, all))
            continue;
        best = cut;
        best.threshold =
            is_last
                ? 0.0
                : portable_sigmoid((unseen->scores[order[i]] + unseen->scores[order[i + 1]]) / 2);
    }
    memory_release(order);
    memory_release(keys);
    return best;
}

void choose_threshold(Dataset *data, const ScoredRows *unseen)
{
    Cut all = {0};

    for (int32_t i = 0; i < unseen->count; i++)
        flag(data, unseen->rows[i], &all);
    if (all.weights[0] == 0.0 || all.weights[1] == 0.0)
        fail(FAILURE_DATA, "Train on more rows of that class, or give the threshold as a number.",
             "no held-out row has class \"%s\", so a threshold cannot be chosen",
             data->model->classes[all.weights[1] == 0.0]);

    const Cut best = best_cut(data, unseen, all);
    data->model->has_threshold = true;
    data->model->threshold = best.threshold;
    announce(&data->job->header.outcomes, best, all);
}
