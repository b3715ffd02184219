/* Splits, leaf values and whole models against brute force in doubles. */
#include "../model/tap.h"
#include "engine/support/memory.h"
#include "model/predict.h"
#include "reference.h"

#define TABLES 40
#define DEPTH 3

/* More than one strip of the CPU's histograms, and no whole number of tiles. */
#define MANY_COLUMNS 196

static JobHeader plain_job(Objective objective, int32_t rounds)
{
    JobHeader header = job_for(objective, rounds);
    Parameters *p = &header.parameters;

    p->grower = GROWER_DEPTHWISE;
    p->max_depth = DEPTH;
    p->learning_rate = 0.3;
    p->min_samples_leaf = 1;
    p->min_child_weight = 1e-3;
    p->min_split_gain = 0.0;
    p->reg_lambda = 1.0;
    p->reg_alpha = 0.0;
    return header;
}

/* Up to four columns, evenly spaced, tell of the label. */
static Table *random_table(uint64_t *random, const char *columns, Objective objective,
                           bool weighted)
{
    Table *table = table_create(600 + below(random, 1500), columns, weighted ? "dd" : "d");
    const int32_t spacing = CEIL_DIV(table->columns, 4);
    double effects[4][REFERENCE_VALUES + 1];

    for (int i = 0; i < 4 * (REFERENCE_VALUES + 1); i++)
        effects[i % 4][i / 4] = noise(random);
    for (int32_t row = 0; row < table->rows; row++) {
        double signal = noise(random);
        for (int32_t column = 0; column < table->columns; column++) {
            const bool missing = column % 2 == 0 && chance(random, 0.15);
            const int value = below(random, columns[column] == 'k' ? 5 : REFERENCE_VALUES);
            table_set(table, row, column, missing ? NAN : (double)value);
            if ((column + 1) % spacing == 0)
                signal += effects[column / spacing][missing ? REFERENCE_VALUES : value];
        }
        table_set(table, row, table_role(table, ROLE_LABEL),
                  objective == OBJECTIVE_BINARY ? signal > 0 : signal);
        table_set(table, row, table_role(table, ROLE_WEIGHT), 0.2 + uniform(random));
    }
    return table;
}

/* What a walk over a tree has found. */
typedef struct Audit {
    const Reference *reference;
    const Model *model;
    double worst_shortfall; /* of a node's gain, against the best that it could have had */
    double worst_value;
    double worst_gain;
    bool covers_match;
    int32_t splits;
} Audit;

static ReferenceSplit read_split(const Model *model, const ModelNode *node)
{
    const ModelFeature *feature = &model->features[node->feature];
    Table *probe = table_create(1, feature->kind == FEATURE_CATEGORY ? "k" : "d", "");
    ReferenceSplit split = {.column = feature->inputs[0]};
    FieldValue fields[MANY_COLUMNS];

    for (int value = 0; value <= REFERENCE_VALUES; value++) {
        table_set(probe, 0, 0, value < REFERENCE_VALUES ? (double)value : NAN);
        table_fields(probe, 0, &fields[feature->inputs[0]]);
        if (split_child(model, node, feature_value(model, feature, fields)) == node->left)
            split.left |= 1U << value;
    }
    table_destroy(probe);
    return split;
}

static void audit_node(Audit *audit, int32_t index, RowSet rows, int32_t depth)
{
    const Reference *reference = audit->reference;
    const ModelNode *node = &audit->model->trees[0].nodes[index];
    const bool is_leaf = node->feature == NODE_LEAF;
    const ReferenceSplit split = is_leaf ? (ReferenceSplit){0} : read_split(audit->model, node);
    const double gain = is_leaf ? 0.0 : reference_gain(reference, rows, split.column, split.left);

    audit->covers_match &= node->cover == rows.count;
    if (depth < DEPTH) {
        const double best = reference_best_split(reference, &rows, 1).gain;
        audit->worst_shortfall = fmax(audit->worst_shortfall, (best - gain) / (best + 1.0));
    }
    if (is_leaf) {
        audit->worst_value =
            fmax(audit->worst_value, fabs(node->value - reference_value(reference, rows)));
        return;
    }

    const RowSet left = left_rows(reference->table, rows, split);
    audit->splits++;
    audit->worst_gain = fmax(audit->worst_gain, fabs(node->gain - gain) / (gain + 1.0));
    audit_node(audit, node->left, left, depth + 1);
    audit_node(audit, node->left + 1, (RowSet){rows.rows + left.count, rows.count - left.count},
               depth + 1);
}

static JobHeader regularised_job(uint64_t *random, Objective objective, int32_t rounds)
{
    JobHeader header = plain_job(objective, rounds);
    Parameters *p = &header.parameters;

    p->min_samples_leaf = 1 + below(random, 80);
    p->min_child_weight = chance(random, 0.3) ? 15.1 : 1e-3;
    p->min_split_gain = chance(random, 0.3) ? 4.0 : 0.0;
    p->reg_lambda = chance(random, 0.5) ? 10.0 : 0.0;
    p->reg_alpha = chance(random, 0.3) ? 3.0 : 0.0;
    return header;
}

/* The best set is a prefix of the sorted categories only while nothing limits a leaf's size. */
static void check_nodes(const char *description, const char *columns, int tables)
{
    uint64_t random = 1;
    Audit audit = {.covers_match = true};

    for (int i = 0; i < tables; i++) {
        const Objective objective = i % 2 ? OBJECTIVE_BINARY : OBJECTIVE_REGRESSION;
        Table *table = random_table(&random, columns, objective, i % 3 == 0);
        const JobHeader header =
            strchr(columns, 'k') ? plain_job(objective, 1) : regularised_job(&random, objective, 1);
        Reference reference = reference_create(table, header.parameters);
        Model *model = table_train(table, header);
        const RowSet all = all_rows(table);

        audit.reference = &reference;
        audit.model = model;
        audit_node(&audit, 0, all, 0);
        memory_release(all.rows);
        model_destroy(model);
        reference_destroy(&reference);
        table_destroy(table);
    }
    printf("# %d splits; worst shortfall %.2g, gain %.2g, value %.2g\n", audit.splits,
           audit.worst_shortfall, audit.worst_gain, audit.worst_value);
    check(audit.covers_match && audit.splits > 3 * tables && audit.worst_shortfall < 1e-3 &&
              audit.worst_gain < 1e-3 && audit.worst_value < 1e-4,
          description);
}

/* Up to 5 leaves, a leafwise step splits one leaf, as the reference does. */
static void check_models(const char *description, Grower grower)
{
    uint64_t random = grower;
    double worst = 0.0;

    for (int i = 0; i < TABLES / 2; i++) {
        const Objective objective = i % 2 ? OBJECTIVE_BINARY : OBJECTIVE_REGRESSION;
        Table *table = random_table(&random, "dfdf", objective, i % 3 == 0);
        JobHeader header = regularised_job(&random, objective, 3);

        header.parameters.grower = grower;
        header.parameters.max_leaves = grower == GROWER_LEAFWISE ? 5 : 0;
        header.parameters.max_depth = grower == GROWER_LEAFWISE ? 0 : DEPTH;

        Reference reference = reference_create(table, header.parameters);
        Model *model = table_train(table, header);
        double *scores = table_scores(table, model);

        reference_boost(&reference);
        for (int32_t row = 0; row < table->rows; row++)
            worst = fmax(worst, fabs(scores[row] - reference.scores[row]));
        memory_release(scores);
        model_destroy(model);
        reference_destroy(&reference);
        table_destroy(table);
    }
    printf("# worst difference %.2g\n", worst);
    check(worst < 1e-3, description);
}

typedef enum Pitfall {
    PITFALL_LABEL,
    PITFALL_WEIGHT,
    PITFALL_RARE_CLASS
} Pitfall;

/* The first row is the extreme one, and its own values let a tree set it apart. */
static Table *table_with(Pitfall pitfall)
{
    uint64_t random = pitfall;
    Table *table = table_create(pitfall == PITFALL_RARE_CLASS ? 40000 : 4000, "dd",
                                pitfall == PITFALL_WEIGHT ? "dd" : "d");

    for (int32_t row = 0; row < table->rows; row++) {
        const int a = row == 0 ? REFERENCE_VALUES - 1 : below(&random, REFERENCE_VALUES - 1);
        const int b = below(&random, REFERENCE_VALUES);
        const double signal = sin(a) * 0.3 + (b > 5 ? 0.2 : -0.2) * (a % 2);
        double label = 1.0 + signal + 0.05 * noise(&random);

        if (pitfall == PITFALL_RARE_CLASS)
            label = chance(&random, 0.0005 * exp(5 * signal));
        table_set(table, row, 0, a);
        table_set(table, row, 1, b);
        table_set(table, row, 2, row == 0 && pitfall == PITFALL_LABEL ? 1e9 : label);
        table_set(table, row, 3, row == 0 ? 1e6 : 1.0);
    }
    return table;
}

/* Over the ordinary rows. */
static double mean_loss(const Table *table, Objective objective, const double *scores)
{
    double sum = 0.0;

    for (int32_t row = 1; row < table->rows; row++) {
        const double label = table_label(table, row);
        sum += objective == OBJECTIVE_BINARY ? log1p(exp(scores[row])) - label * scores[row]
                                             : pow(scores[row] - label, 2);
    }
    return sum / (table->rows - 1);
}

static void check_pitfall(const char *description, Pitfall pitfall)
{
    const Objective objective =
        pitfall == PITFALL_RARE_CLASS ? OBJECTIVE_BINARY : OBJECTIVE_REGRESSION;
    Table *table = table_with(pitfall);
    JobHeader header = plain_job(objective, pitfall == PITFALL_LABEL ? 120 : 30);
    Reference reference = reference_create(table, header.parameters);
    const double first_loss = mean_loss(table, objective, reference.scores);
    Model *model = table_train(table, header);
    double *scores = table_scores(table, model);

    reference_boost(&reference);
    const double expected = mean_loss(table, objective, reference.scores);
    const double loss = mean_loss(table, objective, scores);
    printf("# loss %.6g from %.6g, reference %.6g\n", loss, first_loss, expected);
    check(expected < 0.95 * first_loss && loss < 1.005 * expected, description);
    memory_release(scores);
    model_destroy(model);
    reference_destroy(&reference);
    table_destroy(table);
}

int main(void)
{
    char many[MANY_COLUMNS + 1] = "";

    memset(many, 'f', MANY_COLUMNS);
    check_nodes("every node takes its best threshold and missing direction", "dfdf", TABLES);
    check_nodes("every node takes its best of many columns", many, 4);
    check_nodes("every node takes its best set of categories", "kkd", TABLES);
    check_models("depthwise boosting predicts as brute force does", GROWER_DEPTHWISE);
    check_models("oblivious boosting predicts as brute force does", GROWER_OBLIVIOUS);
    check_models("leafwise boosting predicts as brute force does", GROWER_LEAFWISE);
    check_pitfall("one label of 1e9 costs the other rows no accuracy", PITFALL_LABEL);
    check_pitfall("one weight of 1e6 costs the other rows no accuracy", PITFALL_WEIGHT);
    check_pitfall("0.1% of positives are learned as well as in doubles", PITFALL_RARE_CLASS);
    return done_testing();
}
