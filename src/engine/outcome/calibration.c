/*
 * Platt's scaling: the raw scores are multiplied by one slope, and each gets a shift, which
 * together minimise the held-out log loss. Both go into the leaves and the base scores, so the
 * result is an ordinary model.
 *
 * A binary model is treated as two classes, of which the first has a score of 0.
 */
#include "engine/outcome/outcomes.h"
#include "engine/support/memory.h"
#include "math/exp_log.h"

#define MOST_STEPS 100
#define SMALLEST_STEP 1e-5

/* A model with no skill stays as it is, only flatter. A negative slope would undo "monotone". */
#define LEAST_SLOPE 0.05
#define MOST_SLOPE 4.0

/* Each class has this share of a row more than was seen, so that its shift is finite. */
#define PRIOR_ROWS 0.5

typedef struct Calibrator {
    const Dataset *data;
    const ScoredRows *unseen;
    int32_t classes;
    double slope;
    double means[MAX_CLASSES]; /* scores are centred, so that slope and shifts hardly interact */
    double shifts[MAX_CLASSES];
} Calibrator;

typedef struct Tally {
    double actual[MAX_CLASSES];
    double expected[MAX_CLASSES];
    double variance[MAX_CLASSES];
    double shares[MAX_CLASSES]; /* of the row in hand */
    double gradient;            /* by the slope */
    double hessian;
    double weight;
    double logloss;
    double error;
} Tally;

static double offset_at(const Calibrator *calibrator, int32_t index)
{
    const double *offsets = calibrator->data->offsets;

    return offsets ? offsets[calibrator->unseen->rows[index]] : 0.0;
}

static double centred_score(const Calibrator *calibrator, int64_t index, int32_t class)
{
    const int32_t outputs = calibrator->data->model->output_count;
    const int32_t output = class - (calibrator->classes - outputs);

    return output < 0 ? 0.0
                      : calibrator->unseen->scores[index * outputs + output] -
                            offset_at(calibrator, (int32_t)index) - calibrator->means[class];
}

static double new_score(const Calibrator *calibrator, int32_t index, int32_t class)
{
    return calibrator->slope * centred_score(calibrator, index, class) + calibrator->shifts[class] +
           (class > 0 ? offset_at(calibrator, index) : 0.0);
}

static void tally_row(const Calibrator *calibrator, int32_t index, Tally *tally)
{
    const int32_t row = calibrator->unseen->rows[index];
    const int32_t label = (int32_t)calibrator->data->labels[row];
    const double weight = row_weight(calibrator->data, row);
    double *shares = tally->shares;
    int32_t top = 0;
    double total = 0.0;
    double mean = 0.0;
    double squares = 0.0;

    for (int32_t k = 0; k < calibrator->classes; k++) {
        shares[k] = new_score(calibrator, index, k);
        top = shares[k] > shares[top] ? k : top;
    }

    const double greatest = shares[top];
    for (int32_t k = 0; k < calibrator->classes; k++)
        total += shares[k] = portable_exp(shares[k] - greatest);
    for (int32_t k = 0; k < calibrator->classes; k++) {
        const double share = shares[k] / total;
        const double score = centred_score(calibrator, index, k);

        tally->expected[k] += weight * share;
        tally->variance[k] += weight * share * (1.0 - share);
        mean += share * score;
        squares += share * score * score;
    }
    tally->actual[label] += weight;
    tally->gradient += weight * (mean - centred_score(calibrator, index, label));
    tally->hessian += weight * (squares - mean * mean);
    tally->weight += weight;
    tally->logloss +=
        weight * (portable_log(total) + greatest - new_score(calibrator, index, label));
    tally->error += weight * (top != label);
}

static void tally_rows(const Calibrator *calibrator, Tally *tally)
{
    *tally = (Tally){0};
    for (int32_t i = 0; i < calibrator->unseen->count; i++)
        tally_row(calibrator, i, tally);
}

/* Takes a damped Newton step for each shift and then for the slope, and returns the longest. */
static double step(Calibrator *calibrator, Tally *tally)
{
    const double damping = calibrator->data->model->output_count > 1 ? 0.5 : 1.0;
    double longest = 0.0;

    tally_rows(calibrator, tally);

    const double prior = PRIOR_ROWS * tally->weight / calibrator->unseen->count;
    for (int32_t k = calibrator->classes - calibrator->data->model->output_count;
         k < calibrator->classes; k++) {
        const double wanted = (tally->actual[k] + prior) * tally->weight /
                              (tally->weight + calibrator->classes * prior);
        const double change = clamp(
            damping * (wanted - tally->expected[k]) / (tally->variance[k] + prior), -1.0, 1.0);

        calibrator->shifts[k] += change;
        longest = GREATER(longest, fabs(change));
    }
    tally_rows(calibrator, tally);

    const double before = calibrator->slope;
    calibrator->slope = clamp(before - clamp(tally->gradient / (tally->hessian + prior), -0.3, 0.3),
                              LEAST_SLOPE, MOST_SLOPE);
    return GREATER(longest, fabs(calibrator->slope - before));
}

static void scale_leaves(Model *model, double slope)
{
    for (ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++) {
        for (ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            if (node->feature == NODE_LEAF && !is_vector_tree(tree))
                node->value = (float)(node->value * slope);
            for (int32_t i = 0;
                 node->feature == NODE_LEAF && is_vector_tree(tree) && i < model->output_count; i++)
                node->values[i] = (float)(node->values[i] * slope);
        }
    }
}

/* The stored score is to be that of the calibrated model. No slope or shift changes an AUC. */
static void restate_score(const Calibrator *calibrator, const Tally *tally, TuningResult *tuned)
{
    Validation *validation = &calibrator->data->model->validation;
    double entropy = 0.0;
    double commonest = 0.0;

    for (int32_t k = 0; k < calibrator->classes; k++) {
        const double share = tally->actual[k] / tally->weight;

        entropy -= share > 0.0 ? share * portable_log(share) : 0.0;
        commonest = GREATER(commonest, share);
    }
    if (validation->metric == METRIC_AUC)
        return;
    validation->score =
        (validation->metric == METRIC_ERROR ? tally->error : tally->logloss) / tally->weight;
    tuned->baseline = validation->metric == METRIC_ERROR ? 1.0 - commonest : entropy;
}

static void start_from_model(Calibrator *calibrator)
{
    const ScoredRows *unseen = calibrator->unseen;

    for (int32_t k = 0; k < calibrator->classes; k++) {
        double mean = 0.0;

        for (int32_t i = 0; i < unseen->count; i++)
            mean += centred_score(calibrator, i, k) / unseen->count;
        calibrator->shifts[k] = calibrator->means[k] = mean;
    }
    calibrator->slope = 1.0;
}

void calibrate_classes(Dataset *data, TuningResult *tuned)
{
    Model *model = data->model;
    ScoredRows *unseen = &tuned->held_out.unseen;
    const int32_t first = model->class_count - model->output_count;
    Calibrator calibrator = {data, unseen, .classes = model->class_count};
    Tally tally;

    start_from_model(&calibrator);
    for (int i = 0; i < MOST_STEPS && step(&calibrator, &tally) > SMALLEST_STEP; i++)
        continue;
    tally_rows(&calibrator, &tally);
    restate_score(&calibrator, &tally, tuned);

    scale_leaves(model, calibrator.slope);
    for (int32_t k = first; k < model->class_count; k++)
        model->base_scores[k - first] =
            calibrator.slope * (model->base_scores[k - first] - calibrator.means[k]) +
            calibrator.shifts[k];
    for (int32_t i = 0; first > 0 && i < unseen->count; i++)
        unseen->scores[i] = new_score(&calibrator, i, 1);
}
