/* TreeSHAP against Shapley's definition, by trying every coalition of columns. */
#include "model/shap.h"
#include "random_model.h"
#include "tap.h"

#define MOST_COLUMNS 400
#define OUTPUTS 5

/* The columns in `known` follow the row; at the others, both children count by their cover. */
static double expectation(const Model *model, const ModelTree *tree, const ModelNode *node,
                          int32_t output, const FieldValue *fields, unsigned known)
{
    if (node->feature == NODE_LEAF)
        return tree->output == TREE_ALL_OUTPUTS ? node->values[output] : node->value;

    const ModelNode *left = &tree->nodes[node->left];
    if (known >> column_of(model, model->features[node->feature].inputs[0]) & 1)
        return expectation(model, tree, left + !naive_goes_left(model, node, fields), output,
                           fields, known);
    return (left[0].cover * expectation(model, tree, &left[0], output, fields, known) +
            left[1].cover * expectation(model, tree, &left[1], output, fields, known)) /
           node->cover;
}

static double coalition_value(const Model *model, int32_t output, const FieldValue *fields,
                              unsigned known)
{
    double value = model->base_scores[output];

    for (const ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++)
        if (tree->output == output || tree->output == TREE_ALL_OUTPUTS)
            value += expectation(model, tree, tree->nodes, output, fields, known);
    return value;
}

/* The chance that exactly a given `size` of the other players come first in a random order. */
static double shapley_weight(int size, int players)
{
    return tgamma(size + 1) * tgamma(players - size) / tgamma(players + 1);
}

static void brute_force(const Model *model, int32_t output, const FieldValue *fields,
                        double *values)
{
    const int players = model->column_count;

    memset(values, 0, players * sizeof *values);
    values[players] = coalition_value(model, output, fields, 0);
    for (unsigned known = 0; known < 1U << players; known++) {
        const double value = coalition_value(model, output, fields, known);
        const int size = __builtin_popcount(known);

        for (int i = 0; i < players; i++)
            values[i] += known >> i & 1 ? value * shapley_weight(size - 1, players)
                                        : -value * shapley_weight(size, players);
    }
}

/* Of a multiclass model's trees, all or some are vector trees for two seeds in three. */
static double worst_error(Shape shape, int models, bool by_brute_force)
{
    static FieldValue fields[5 * MOST_COLUMNS];
    static double contributions[OUTPUTS * (MOST_COLUMNS + 1)];
    double expected[MOST_COLUMNS + 1];
    double scores[OUTPUTS];
    double worst = 0;

    for (int seed = 0; seed < models; seed++) {
        Model *model = random_model(seed, shape);

        if (seed % 3 < 2)
            with_vector_trees(model, 1 + seed % 3);

        Explainer *explainer = explainer_create(model);

        /* The first row would show any state that a row leaves behind. */
        for (int row = 0; row < 2; row++) {
            random_row(model, fields);
            explainer_explain(explainer, fields, contributions, NULL);
        }
        model->float_sums = false;
        naive_scores(model, fields, scores);
        for (int32_t output = 0; output < shape.outputs; output++) {
            const double *values = contributions + (size_t)output * (shape.columns + 1);
            double error = 0;

            if (by_brute_force)
                brute_force(model, output, fields, expected);
            for (int32_t i = 0; i <= shape.columns; i++) {
                scores[output] -= values[i];
                error += by_brute_force ? fabs(values[i] - expected[i]) : 0;
            }
            error += fabs(scores[output]);
            worst = isnan(error) ? INFINITY : fmax(worst, error);
        }
        explainer_destroy(explainer);
        model_destroy(model);
    }
    return worst;
}

int main(void)
{
    check(worst_error((Shape){1, 3, 6, 1}, 50, true) < 1e-11, "one column takes all the credit");
    check(worst_error((Shape){5, 6, 20, OUTPUTS}, 100, true) < 1e-11,
          "Shapley values, with columns that repeat on a path and have several features");
    check(worst_error((Shape){12, 2, 120, 2}, 3, true) < 1e-11,
          "Shapley values, with paths that need more than one walk");
    check(worst_error((Shape){MOST_COLUMNS, 4, 1000, 2}, 3, false) < 1e-10,
          "contributions sum to the score in trees hundreds of levels deep");
    return done_testing();
}
