/* Fits that run side by side, and trees with vector leaves. */
#include <stdlib.h>

#include "../model/tap.h"
#include "engine/support/memory.h"
#include "model/predict.h"
#include "random_job.h"

#define CLASSES 5
#define ROWS 600

/* A row's class is that of the nearest of some points, or else follows a column for each class. */
static Table *class_table(int32_t rows, int32_t classes, bool has_own_columns)
{
    Table *table = table_create(rows, has_own_columns ? "dddddddddddddddd" : "ddd", "dd");
    uint64_t random = (uint64_t)classes;

    for (int32_t row = 0; row < rows; row++) {
        double best = -INFINITY;

        for (int32_t column = 0; column < table->columns; column++)
            table_set(table, row, column, uniform(&random));
        for (int32_t k = 0; k < classes; k++) {
            double merit = 0.03 * noise(&random);

            for (int32_t column = 0; !has_own_columns && column < table->columns; column++)
                merit -=
                    pow(table_get(table, row, column) - hash_fraction(hash_pair(k, column)), 2);
            merit += has_own_columns && table_get(table, row, k) > 0.8 ? 0.1 : 0.0;
            if (merit > best)
                table_set(table, row, table_role(table, ROLE_LABEL), k);
            best = GREATER(best, merit);
        }
        table_set(table, row, table_role(table, ROLE_WEIGHT), 0.5 + row % 3);
    }
    return table;
}

static int32_t leaf_of(const Table *table, const Model *model, const ModelTree *tree, int32_t row)
{
    FieldValue fields[3];
    int32_t at = 0;

    table_fields(table, row, fields);
    while (tree->nodes[at].feature != NODE_LEAF)
        at = split_child(model, &tree->nodes[at],
                         feature_value(model, &model->features[tree->nodes[at].feature], fields));
    return at;
}

/* The largest difference of a leaf's value from its Newton step, which is worked out in doubles. */
static double leaf_error(const Table *table, const Model *model, const ModelTree *tree,
                         const Parameters *given, double (*scores)[CLASSES])
{
    double gradients[64][CLASSES] = {0};
    double hessians[64][CLASSES] = {0};
    double error = 0.0;

    for (int32_t row = 0; row < ROWS; row++) {
        const int32_t leaf = leaf_of(table, model, tree, row);
        const double weight = table_get(table, row, table_role(table, ROLE_WEIGHT));
        double total = 0.0;

        for (int k = 0; k < CLASSES; k++)
            total += exp(scores[row][k]);
        for (int k = 0; k < CLASSES; k++) {
            const double p = exp(scores[row][k]) / total;

            gradients[leaf][k] += weight * (p - (table_label(table, row) == k));
            hessians[leaf][k] += weight * p * (1 - p) * CLASSES / (CLASSES - 1);
            scores[row][k] += tree->nodes[leaf].values[k];
        }
    }
    for (int32_t node = 0; node < tree->node_count; node++)
        for (int k = 0; tree->nodes[node].feature == NODE_LEAF && k < CLASSES; k++)
            error = fmax(error, fabs(tree->nodes[node].values[k] +
                                     given->learning_rate * gradients[node][k] /
                                         (hessians[node][k] + given->reg_lambda)));
    return error;
}

static void check_vector_leaves(void)
{
    static double scores[ROWS][CLASSES];
    Table *table = class_table(ROWS, CLASSES, false);
    JobHeader header = job_for(OBJECTIVE_MULTICLASS, 30);
    double error = 0.0;
    double loss = 0.0;
    double weight = 0.0;

    header.parameters.multi_strategy = MULTI_OUTPUT_TREE;
    header.parameters.max_depth = 4;
    header.parameters.learning_rate = 0.3;
    header.parameters.reg_lambda = 2.0;

    Model *model = table_train(table, header);
    for (int32_t row = 0; row < ROWS; row++)
        memcpy(scores[row], model->base_scores, sizeof *scores);
    for (int32_t tree = 0; tree < model->tree_count; tree++)
        error =
            fmax(error, leaf_error(table, model, &model->trees[tree], &header.parameters, scores));
    for (int32_t row = 0; row < ROWS; row++) {
        const double own = table_get(table, row, table_role(table, ROLE_WEIGHT));

        model_apply_link(model, scores[row]);
        loss -= own * log(scores[row][(int)table_label(table, row)]);
        weight += own;
    }
    check(model->tree_count == 30 && error < 1e-5,
          "a round has one vector tree, whose leaves take each class's Newton step");
    check(fabs(model->training_history[29] - loss / weight) < 1e-6 && loss / weight < 0.3,
          "its loss falls, and is the one that training recorded");

    header.parameters.multi_strategy = ONE_OUTPUT_PER_TREE;
    header.parameters.n_estimators = 2;
    Model *longer = table_train_from(table, header, model, NULL);
    check(longer->tree_count == 30 + 2 * CLASSES &&
              longer->training_history[30] < model->training_history[29],
          "ordinary trees can continue it");
    model_destroy(longer);
    model_destroy(model);
    table_destroy(table);
}

static bool chooses_vector_leaves(bool has_own_columns)
{
    Table *table = class_table(has_own_columns ? 900 : 400, 12, has_own_columns);
    JobHeader header = job_for(OBJECTIVE_MULTICLASS, UNSET);

    header.parameters.max_depth = has_own_columns ? 1 : 3;
    header.parameters.learning_rate = 0.3;

    Model *model = table_train(table, header);
    const bool chose = is_vector_tree(model->trees);
    model_destroy(model);
    table_destroy(table);
    return chose;
}

static int64_t peak_of(const char *report)
{
    return strtoll(strchr(strstr(report, "peak_host_bytes"), ':') + 1, NULL, 10);
}

/* It comes first, since the peak is that of the whole process. */
static void check_schedules(void)
{
    RandomJob job = {.table = class_table(1100, 3, false),
                     .header = job_for(OBJECTIVE_MULTICLASS, UNSET)};
    char *report;

    job.header.parameters.learning_rate = 0.4;
    job.reference = table_train_from(job.table, job.header, NULL, &report);

    /* Each thread has a megabyte of its own, whatever it does. */
    const Execution cramped = {
        .shard_count = 1, .threads = 24, .host_memory_limit = peak_of(report) + 24 * MEGABYTE};
    check(random_job_agrees(&job, cramped), "fits wait for each other where memory is short");
    check(random_job_agrees(&job, (Execution){.shard_count = 1, .threads = 40}),
          "fits that start before they are known to be wanted change nothing");
    memory_release(report);
    random_job_destroy(&job);
}

int main(void)
{
    check_schedules();
    check_vector_leaves();
    check(chooses_vector_leaves(false),
          "vector leaves are chosen where classes share their columns");
    check(!chooses_vector_leaves(true), "and a tree for each class where each has its own");
    return done_testing();
}
