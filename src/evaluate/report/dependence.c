/*
 * Each tree is handled alone, from the leaves up. A node's *overall* mean is that of the leaves
 * below it, weighted by cover. Its mean *given* a value of the field is the same, except that a
 * split on the field follows only the child that the value goes to. The difference of the two at
 * the root is the tree's share of the effect. Only nodes at or above a split on the field are
 * recomputed for each value. A vector tree counts as one tree for each output.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "evaluate/report/dependence.h"
#include "model/predict.h"

typedef struct NodeMean {
    double overall;
    double given; /* the field's value */
    double left_share;
    bool tests_field;
    bool depends; /* it, or a node below it, tests the field */
} NodeMean;

static double blend(double left_share, double left, double right)
{
    return left_share * left + (1 - left_share) * right;
}

/* Lists the nodes that depend on the field, children first, and returns their number. */
static int32 find_means(const Model *model, const ModelTree *tree, int32 output, int32 field,
                        NodeMean *means, int32 *dependent)
{
    int32 count = 0;

    for (int32 i = tree->node_count - 1; i >= 0; i--) {
        const ModelNode *node = &tree->nodes[i];
        NodeMean mean = {0};

        if (node->feature == NODE_LEAF) {
            mean.overall = leaf_value(tree, node, output);
        } else {
            const NodeMean *children = &means[node->left];
            const double left = tree->nodes[node->left].cover;
            const double both = left + tree->nodes[node->left + 1].cover;

            mean.left_share = both > 0 ? left / both : 0.5;
            mean.overall = blend(mean.left_share, children[0].overall, children[1].overall);
            /* One field cannot decide a split that reads others too, so that is averaged over. */
            mean.tests_field = feature_sole_field(&model->features[node->feature]) == field;
            mean.depends = mean.tests_field || children[0].depends || children[1].depends;
        }
        mean.given = mean.overall;
        means[i] = mean;
        if (mean.depends)
            dependent[count++] = i;
    }
    return count;
}

static void update_mean(const Model *model, const ModelNode *node, const FieldValue *fields,
                        NodeMean *mean, const NodeMean *means)
{
    if (mean->tests_field) {
        const double value = feature_value(model, &model->features[node->feature], fields);

        mean->given = means[split_child(model, node, value)].given;
    } else {
        mean->given = blend(mean->left_share, means[node->left].given, means[node->left + 1].given);
    }
}

double *field_dependence(const Model *model, int32 field, const FieldValue *values, int32 count)
{
    double *effects = palloc0(sizeof(double) * model->output_count * count);
    FieldValue *fields = palloc0(model->field_count * sizeof *fields);

    for (const ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++) {
        NodeMean *means = palloc(tree->node_count * sizeof *means);
        int32 *dependent = palloc(tree->node_count * sizeof *dependent);
        const int32 first = tree_first_output(tree);

        for (int32 output = first; output < first + tree_output_count(model, tree); output++) {
            const int32 dependent_count = find_means(model, tree, output, field, means, dependent);

            for (int32 v = 0; v < count; v++) {
                CHECK_FOR_INTERRUPTS();
                fields[field] = values[v];
                for (int32 i = 0; i < dependent_count; i++)
                    update_mean(model, &tree->nodes[dependent[i]], fields, &means[dependent[i]],
                                means);
                effects[output * count + v] += means[0].given - means[0].overall;
            }
        }
        pfree(dependent);
        pfree(means);
    }
    return effects;
}

double *average_scores(const Model *model)
{
    double *scores = palloc(model->output_count * sizeof *scores);

    memcpy(scores, model->base_scores, model->output_count * sizeof *scores);
    for (const ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++) {
        NodeMean *means = palloc(tree->node_count * sizeof *means);
        int32 *dependent = palloc(tree->node_count * sizeof *dependent);
        const int32 first = tree_first_output(tree);

        CHECK_FOR_INTERRUPTS();
        for (int32 output = first; output < first + tree_output_count(model, tree); output++) {
            find_means(model, tree, output, model->field_count, means, dependent);
            scores[output] += means[0].overall;
        }
        pfree(dependent);
        pfree(means);
    }
    return scores;
}
