/* What objectives, constraints, sampling and hold-outs promise of the model that comes out. */
#include "../model/tap.h"
#include "engine/support/memory.h"
#include "table.h"

#define COLUMNS 4

/* Every column matters, not monotonically, and each interacts with the next. */
static Table *wavy_table(uint64_t seed, int32_t rows, const char *roles)
{
    Table *table = table_create(rows, "dddd", roles);

    for (int32_t row = 0; row < rows; row++) {
        double x[COLUMNS];
        double signal = 0.0;
        for (int i = 0; i < COLUMNS; i++)
            table_set(table, row, i, x[i] = uniform(&seed));
        for (int i = 0; i < COLUMNS; i++)
            signal += sin(7 * x[i]) + 2 * x[i] * x[(i + 1) % COLUMNS];
        table_set(table, row, table_role(table, ROLE_LABEL), signal + (0.2 + x[0]) * noise(&seed));
        table_set(table, row, table_role(table, ROLE_WEIGHT), x[1] < 0.5 ? 0.25 : 2.0);
        table_set(table, row, table_role(table, ROLE_OFFSET), x[2]);
        table_set(table, row, table_role(table, ROLE_HOLD_OUT), row % 4 == 0);
    }
    return table;
}

static double *train_and_score(const Table *table, JobHeader header, const Table *scored)
{
    Model *model = table_train(table, header);
    double *scores = table_scores(scored, model);
    model_destroy(model);
    return scores;
}

static void check_quantiles(void)
{
    Table *table = wavy_table(1, 20000, "d");
    Table *fresh = wavy_table(2, 10000, "d");
    JobHeader header = job_for(OBJECTIVE_QUANTILE, 200);
    double worst = 0.0;

    header.parameters.max_depth = 4;
    for (int tenths = 1; tenths < 10; tenths += 4) {
        header.parameters.objective_parameters[OBJECTIVE_QUANTILE] = tenths / 10.0;
        double *scores = train_and_score(table, header, fresh);

        /* The noise grows with the first column, so a constant shift would not pass. */
        int32_t covered[2] = {0};
        int32_t rows[2] = {0};
        for (int32_t row = 0; row < fresh->rows; row++) {
            const int half = table_get(fresh, row, 0) > 0.5;
            covered[half] += table_label(fresh, row) <= scores[row];
            rows[half]++;
        }
        for (int half = 0; half < 2; half++)
            worst = fmax(worst, fabs((double)covered[half] / rows[half] - tenths / 10.0));
        memory_release(scores);
    }
    printf("# worst miss %.3f\n", worst);
    check(worst < 0.035, "a quantile covers its share of new rows");
    table_destroy(fresh);
    table_destroy(table);
}

static void check_weighted_median(void)
{
    static const double labels[] = {-7.5, 1, 2, 3, 1e6, 10, 20, 30, 40, 50};
    static const double weights[] = {9, 1, 1, 1, 1, 1, 1, 1, 1, 3};
    Table *table = table_create(10, "d", "dd");
    JobHeader header = job_for(OBJECTIVE_MAE, 1);

    header.parameters.learning_rate = 1.0;
    for (int32_t row = 0; row < 10; row++) {
        table_set(table, row, 0, row >= 5);
        table_set(table, row, 1, labels[row]);
        table_set(table, row, 2, weights[row]);
    }
    double *scores = train_and_score(table, header, table);
    check(scores[0] == -7.5 && scores[9] == 40, "a renewed leaf is its rows' weighted median");
    memory_release(scores);
    table_destroy(table);
}

static double score_at(const Model *model, const double x[COLUMNS])
{
    Table *probe = table_create(1, "dddd", "d");
    for (int i = 0; i < COLUMNS; i++)
        table_set(probe, 0, i, x[i]);

    double *scores = table_scores(probe, model);
    const double score = scores[0];
    memory_release(scores);
    table_destroy(probe);
    return score;
}

/* The most that raising a column lowers direction * score, and the most that it raises it. */
static void probe_slope(const Model *model, int column, int direction, double extremes[2])
{
    uint64_t random = 5;

    for (int i = 0; i < 60; i++) {
        double x[COLUMNS];
        for (int j = 0; j < COLUMNS; j++)
            x[j] = uniform(&random);
        const double before = score_at(model, x);
        x[column] += uniform(&random) * 0.3;
        const double change = direction * (score_at(model, x) - before);
        extremes[0] = fmax(extremes[0], -change);
        extremes[1] = fmax(extremes[1], change);
    }
}

/* The most that the effect of one column depends on the other. */
static double probe_interaction(const Model *model, int first, int second)
{
    uint64_t random = 6;
    double most = 0.0;

    for (int i = 0; i < 30; i++) {
        const double ends[2][2] = {{uniform(&random), uniform(&random)}, {0.1, 0.9}};
        double x[COLUMNS] = {0.3, 0.8, 0.6, 0.2};
        double mixed = 0.0;
        for (int corner = 0; corner < 4; corner++) {
            x[first] = ends[0][corner % 2];
            x[second] = ends[1][corner / 2];
            mixed += (corner == 0 || corner == 3 ? 1 : -1) * score_at(model, x);
        }
        most = fmax(most, fabs(mixed));
    }
    return most;
}

static void check_constraints(void)
{
    static const Objective objectives[] = {OBJECTIVE_REGRESSION, OBJECTIVE_MAE, OBJECTIVE_HUBER};
    Table *table = wavy_table(3, 3000, "d");
    double slopes[2] = {0};
    double free_slopes[2] = {0};
    double forbidden = 0.0;
    double allowed = INFINITY;

    table->constraints[0] = (ColumnConstraint){.monotone = 1, .interaction_groups = 1};
    table->constraints[1] = (ColumnConstraint){.monotone = -1, .interaction_groups = 3};
    table->constraints[2] = (ColumnConstraint){.monotone = 0, .interaction_groups = 2};
    for (int i = 0; i < 9; i++) {
        JobHeader header = job_for(objectives[i / 3], 25);
        header.parameters.grower = i % 3;
        header.parameters.max_bin = i % 2 ? 600 : UNSET;
        header.parameters.dart_drop_rate = i % 4 == 0 ? 0.2 : UNSET;
        header.has_interactions = true;

        Model *model = table_train(table, header);
        probe_slope(model, 0, 1, slopes);
        probe_slope(model, 1, -1, slopes);
        probe_slope(model, 2, 1, free_slopes);
        forbidden = fmax(forbidden, probe_interaction(model, 0, 2));
        for (int other = 0; other < 3; other++)
            forbidden = fmax(forbidden, probe_interaction(model, other, 3));
        allowed = fmin(allowed, probe_interaction(model, 1, 2));
        model_destroy(model);
    }
    check(slopes[0] < 1e-12 && slopes[1] > 0.1 && free_slopes[0] > 0.1,
          "monotone constraints hold for every grower, and bind only their own columns");
    check(forbidden < 1e-12 && allowed > 1e-3, "columns interact only within their lists");
    table_destroy(table);
}

/* Weighted, over the rows whose hold-out field has this value. */
static double rmse_of(const Table *table, const Model *model, double side)
{
    double *scores = table_scores(table, model);
    double sum = 0.0;
    double total = 0.0;

    for (int32_t row = 0; row < table->rows; row++)
        if (table_get(table, row, table_role(table, ROLE_HOLD_OUT)) == side) {
            const double weight = table_get(table, row, table_role(table, ROLE_WEIGHT));
            sum += weight * pow(scores[row] - table_label(table, row), 2);
            total += weight;
        }
    memory_release(scores);
    return sqrt(sum / total);
}

static bool metrics_are_true(const Table *table, const Model *model)
{
    const int32_t last = model->round_count - 1;
    return fabs(model->validation.score - rmse_of(table, model, 1)) < 1e-7 &&
           model->validation_history[last] == model->validation.score &&
           fabs(model->training_history[last] - rmse_of(table, model, 0)) < 1e-7;
}

static void check_validation(void)
{
    Table *table = wavy_table(4, 1200, "ddd-d");
    JobHeader header = job_for(OBJECTIVE_REGRESSION, 150);
    bool stops = true;
    bool truthful = true;

    header.parameters.hold_out = HOLD_OUT_COLUMN;
    header.parameters.learning_rate = 0.5;
    for (int way = 0; way < 3; way++) {
        header.parameters.early_stopping_rounds = way == 0 ? UNSET : 8;
        header.parameters.dart_drop_rate = way == 2 ? 0.1 : UNSET;
        Model *model = table_train(table, header);
        Model *longer = table_train_from(table, header, model, NULL);

        stops &= model->round_count > 3 && model->round_count < 100;
        for (int32_t round = 0; round < model->round_count; round++)
            stops &= model->validation_history[round] >= model->validation.score;
        truthful &= metrics_are_true(table, model) && metrics_are_true(table, longer) &&
                    longer->tree_count > model->tree_count && model->validation.rows == 300;
        model_destroy(longer);
        model_destroy(model);
    }
    check(stops, "a model ends at its best round");
    check(truthful, "stored metrics are those of scoring the model, with DART and continued too");
    table_destroy(table);
}

static bool about(double count, double expected)
{
    return fabs(count - expected) < 0.02 * expected;
}

/* If copies of a row shared their draws, each of the eight would be wholly in or wholly out. */
static void check_few_distinct_rows(void)
{
    const int32_t rows = 1000000;
    Table *table = table_create(rows, "f", "f");
    JobHeader header = job_for(OBJECTIVE_REGRESSION, 1);

    for (int32_t row = 0; row < rows; row++) {
        table_set(table, row, 0, row % 8);
        table_set(table, row, 1, row % 8 * 3);
    }
    header.parameters.subsample = 0.5;
    header.parameters.hold_out = HOLD_OUT_FRACTION;
    header.parameters.hold_out_fraction = 0.2;

    Model *model = table_train(table, header);
    bool even =
        about((double)model->validation.rows, 0.2 * rows) && model->trees[0].node_count == 15;
    for (int32_t i = 0; i < model->trees[0].node_count; i++) {
        const ModelNode *node = &model->trees[0].nodes[i];
        even &= node->feature != NODE_LEAF || about(node->cover, 0.8 * 0.5 * rows / 8);
    }
    check(even, "a million rows with eight values are sampled and held out evenly");

    table_shuffle(table, 1);
    header.execution = (Execution){.shard_count = 3, .threads = 2};
    Model *again = table_train(table, header);
    check(same_bytes(model, again), "and give the same bytes shuffled and sharded");
    model_destroy(again);
    model_destroy(model);
    table_destroy(table);
}

static void check_sampling(void)
{
    Table *table = wavy_table(7, 20000, "d");
    JobHeader header = job_for(OBJECTIVE_REGRESSION, 40);
    Model *whole = table_train(table, header);

    header.parameters.sampling = SAMPLING_GOSS;
    Model *goss = table_train(table, header);
    const double share = goss->trees[20].nodes[0].cover / table->rows;
    check(share > 0.2 && share < 0.33 &&
              goss->training_history[39] < 1.03 * whole->training_history[39],
          "GOSS learns as much from under a third of the rows");

    header.parameters.sampling = UNSET;
    header.parameters.colsample_bytree = 0.5;
    Model *halves = table_train(table, header);
    unsigned seen = 0;
    bool two_each = true;
    for (int32_t tree = 0; tree < halves->tree_count; tree++) {
        unsigned used = 0;
        for (int32_t i = 0; i < halves->trees[tree].node_count; i++)
            if (halves->trees[tree].nodes[i].feature != NODE_LEAF)
                used |= 1U << halves->trees[tree].nodes[i].feature;
        two_each &= __builtin_popcount(used) == 2;
        seen |= used;
    }
    check(two_each && seen == 15, "each tree takes its own half of the columns");
    model_destroy(halves);
    model_destroy(goss);
    model_destroy(whole);
    table_destroy(table);
}

/* Category c has a positive label with this probability. */
static Table *category_table(uint64_t seed, int32_t rows, int32_t categories, double effect)
{
    Table *table = table_create(rows, "k", "d");

    for (int32_t row = 0; row < rows; row++) {
        const int32_t category = categories > 0 ? below(&seed, categories) : row;
        const double rate = 0.5 + (hash_pair(9, (uint64_t)category) % 2 ? effect : -effect);
        table_set(table, row, 0, category);
        table_set(table, row, 1, chance(&seed, rate));
    }
    return table;
}

static double fresh_logloss(int32_t rows, int32_t categories, double effect, size_t *model_bytes)
{
    Table *table = category_table(1, rows, categories, effect);
    Table *fresh = category_table(2, 20000, categories, effect);
    Model *model = table_train(table, job_for(OBJECTIVE_BINARY, 40));
    double *scores = table_scores(fresh, model);
    double loss = 0.0;

    for (int32_t row = 0; row < fresh->rows; row++)
        loss += (log1p(exp(scores[row])) - table_label(fresh, row) * scores[row]) / fresh->rows;
    printf("# %d categories: log loss %.4f\n", categories, loss);
    *model_bytes = model_stored_size(model);
    memory_release(scores);
    model_destroy(model);
    table_destroy(fresh);
    table_destroy(table);
    return loss;
}

static void check_categories(void)
{
    const double best_possible = -(0.9 * log(0.9) + 0.1 * log(0.1));
    size_t bytes;

    check(fresh_logloss(200000, 20000, 0.4, &bytes) < 1.1 * best_possible,
          "20,000 categories are learned");
    check(fresh_logloss(20000, 2000, 0.0, &bytes) < 1.005 * log(2),
          "categories that say nothing leak no label into the model");
    check(fresh_logloss(20000, 0, 0.0, &bytes) < 1.001 * log(2) && bytes < 5000,
          "a different category in each row neither misleads nor swells the model");
}

static void check_rare_number(void)
{
    Table *table = table_create(1000000, "f", "f");
    JobHeader header = job_for(OBJECTIVE_REGRESSION, 1);

    for (int32_t row = 0; row < table->rows; row++) {
        table_set(table, row, 0, row < 20 ? row + 0.5 : row % 21);
        table_set(table, row, 1, row < 20 ? 1 << row : 0);
    }
    header.parameters.learning_rate = 1.0;
    header.parameters.max_depth = 0;
    header.parameters.min_samples_leaf = 1;
    header.parameters.reg_lambda = 0.0;

    double *scores = train_and_score(table, header, table);
    bool separated = true;
    for (int32_t row = 0; row < 60; row++)
        separated &= fabs(scores[row] - table_label(table, row)) < 0.1;
    check(separated, "a number that occurs once in a million rows still gets its own bin");
    memory_release(scores);
    table_destroy(table);
}

int main(void)
{
    check_quantiles();
    check_weighted_median();
    check_constraints();
    check_validation();
    check_few_distinct_rows();
    check_sampling();
    check_categories();
    check_rare_number();
    return done_testing();
}
