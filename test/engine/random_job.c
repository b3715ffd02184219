#include "random_job.h"

#include <stdio.h>

#include "engine/support/memory.h"

#define MAX_COLUMNS 256

typedef struct ColumnShape {
    int32_t distinct; /* 0 for a continuous number */
    double missing_rate;
    double effect;
} ColumnShape;

static double draw_label(uint64_t *random, Objective objective, double signal)
{
    switch (objective_table[objective].labels) {
    case LABEL_TWO_CLASSES:
        return signal > 0.0;
    case LABEL_CLASSES:
    case LABEL_RELEVANCE:
        return floor(clamp(signal + 1.5, 0.0, 2.0));
    case LABEL_NOT_NEGATIVE:
        return floor(exp(clamp(signal, -3.0, 3.0)));
    case LABEL_POSITIVE:
        return exp(clamp(signal, -3.0, 3.0));
    case LABEL_NUMBER:
        break;
    }
    return chance(random, 0.0005) ? signal * 1e7 : signal;
}

static void fill_row(uint64_t *random, Table *table, const ColumnShape *shapes, Objective objective,
                     int32_t row)
{
    double signal = noise(random) * 0.3;

    for (int32_t column = 0; column < table->columns; column++) {
        const ColumnShape *shape = &shapes[column];
        const double place = uniform(random);
        const double value = shape->distinct ? floor(place * place * shape->distinct) : place - 0.5;
        const bool missing = chance(random, shape->missing_rate);

        table_set(table, row, column, missing ? NAN : value);
        signal += shape->effect * (missing ? 0.7 : sin(value * 5));
    }

    /* The first rows see to it that every class is there, and that both sides have rows. */
    table_set(table, row, table_role(table, ROLE_LABEL),
              draw_label(random, objective, row < 3 ? 1.25 * row - 1.0 : signal));
    table_set(table, row, table_role(table, ROLE_WEIGHT),
              chance(random, 0.0005) ? 1e6 : floor(uniform(random) * 8) / 2 + (row < 3));
    table_set(table, row, table_role(table, ROLE_OFFSET),
              noise(random) * 0.1 + 2.0 * table->offset_is_exposure);
    if (objective == OBJECTIVE_SURVIVAL)
        table_set(table, row, table_role(table, ROLE_EVENT), row < 3 || chance(random, 0.7));
    table_set(table, row, table_role(table, ROLE_GROUP),
              floor(pow(uniform(random), 3) * (table->rows / 10.0 + 12)));
    table_set(table, row, table_role(table, ROLE_HOLD_OUT),
              objective == OBJECTIVE_LAMBDARANK
                  ? fmod(table_get(table, row, table_role(table, ROLE_GROUP)), 50)
                  : below(random, 50));
}

/* Most lie where doubles would merge them. */
static void draw_origins(uint64_t *random, Table *table)
{
    static const int64_t origins[] = {0, INT64_C(1) << 53, INT64_C(1700000000123456789), INT64_MIN,
                                      INT64_MAX - 10000};

    for (int32_t field = 0; field < table->columns; field++)
        if (table->fields[field].type == FIELD_INTEGER)
            table->fields[field].origin = origins[below(random, 5)];
}

static Table *draw_table(uint64_t *random, Objective objective, JobSize size, bool has_hold_out)
{
    static const int32_t cardinalities[] = {0, 0, 1, 2, 7, 40, 300};
    const int32_t columns = 1 + below(random, size.columns);
    const int32_t rows = size.rows / 4 + below(random, size.rows / 4 * 3);
    char letters[MAX_COLUMNS + 1] = "";
    ColumnShape shapes[MAX_COLUMNS] = {0};

    for (int32_t i = 0; i < columns; i++) {
        shapes[i].distinct = cardinalities[below(random, 7)];
        shapes[i].missing_rate = chance(random, 0.5) ? 0.0 : chance(random, 0.1) ? 1.0 : 0.2;
        shapes[i].effect = i < 4 || chance(random, 0.1) ? noise(random) : 0.0;
        letters[i] = "fdki"[below(random, shapes[i].distinct ? 4 : 2)];
    }

    char roles[] = "d-------";
    roles[ROLE_WEIGHT] = chance(random, 0.3) ? 'f' : '-';
    roles[ROLE_OFFSET] = objective != OBJECTIVE_MULTICLASS && chance(random, 0.2) ? 'd' : '-';
    roles[ROLE_GROUP] = objective == OBJECTIVE_LAMBDARANK ? 'k' : '-';
    roles[ROLE_HOLD_OUT] = has_hold_out ? 'd' : '-';
    roles[ROLE_EVENT] = objective == OBJECTIVE_SURVIVAL ? 'f' : '-';

    Table *table = table_create(rows, letters, roles);
    table->offset_is_exposure =
        roles[ROLE_OFFSET] != '-' && objective_takes_exposure(objective) && rows % 2;
    draw_origins(random, table);

    const double copy_rate = chance(random, 0.3) ? 0.5 : 0.0;
    const int64_t bytes = table->row_bytes;
    for (int32_t row = 0; row < rows; row++) {
        if (row > 3 && chance(random, copy_rate))
            memcpy(table->bytes + row * bytes, table->bytes + below(random, row) * bytes,
                   (size_t)bytes);
        else
            fill_row(random, table, shapes, objective, row);
    }
    return table;
}

static void draw_constraints(uint64_t *random, RandomJob *job)
{
    const bool monotone =
        job->header.parameters.objective != OBJECTIVE_MULTICLASS && chance(random, 0.25);

    job->header.has_interactions = chance(random, 0.2);
    for (int32_t i = 0; i < job->table->columns; i++) {
        if (monotone && job->table->fields[i].type != FIELD_KEY)
            job->table->constraints[i].monotone = below(random, 3) - 1;
        if (job->header.has_interactions)
            job->table->constraints[i].interaction_groups = (uint64_t)below(random, 4);
    }
}

#define SOMETIMES(parameter, value) ((parameter) = chance(random, 0.25) ? (value) : (parameter))

static void draw_parameters(uint64_t *random, Parameters *p, JobSize size)
{
    static const int32_t bins[] = {2, 16, 256, 700};

    p->seed = below(random, 1000);
    p->max_depth = size.depth - below(random, size.depth / 2 + 1);
    p->learning_rate = 0.3;
    p->min_samples_leaf = below(random, 6);
    SOMETIMES(p->max_leaves, 2 + below(random, 1 << p->max_depth));
    SOMETIMES(p->max_bin, bins[below(random, 4)]);
    SOMETIMES(p->random_thresholds, 1 + below(random, 4));
    SOMETIMES(p->min_child_weight, 0.0);
    SOMETIMES(p->min_split_gain, 0.1);
    SOMETIMES(p->reg_lambda, 0.0);
    SOMETIMES(p->reg_alpha, 0.2);
    SOMETIMES(p->colsample_bytree, 0.7);
    SOMETIMES(p->colsample_bynode, 0.6);
    SOMETIMES(p->dart_drop_rate, 0.6);
    SOMETIMES(p->sampling, SAMPLING_GOSS);
    if (p->sampling != SAMPLING_GOSS)
        SOMETIMES(p->subsample, 0.6);
    if (chance(random, 0.6))
        return;

    static const int32_t hold_outs[] = {HOLD_OUT_FRACTION, HOLD_OUT_BY, HOLD_OUT_LATEST};
    p->hold_out = hold_outs[below(random, 3)];
    p->hold_out_fraction = 0.3;
    SOMETIMES(p->early_stopping_rounds, 1);
    do
        p->metric = below(random, METRIC_COUNT);
    while (!metric_suits((Metric)p->metric, (Objective)p->objective));
}

static void draw_outcomes(uint64_t *random, RandomJob *job)
{
    const Objective objective = (Objective)job->header.parameters.objective;
    Outcomes *outcomes = &job->header.outcomes;

    if (job->table->offset_is_exposure)
        job->header.parameters.metric = UNSET;
    if (chance(random, 0.7))
        return;
    outcomes->learns_spread = objective_predicts_numbers(objective);
    job->header.balance_classes = objective_has_classes(objective);
    outcomes->calibrates = job->header.balance_classes && chance(random, 0.5);
    outcomes->rule = objective == OBJECTIVE_BINARY ? THRESHOLD_F1 : THRESHOLD_NONE;
}

RandomJob random_job_create(int32_t number, JobSize size)
{
    uint64_t random = (uint64_t)number;
    const Objective objective = (Objective)(number % OBJECTIVE_COUNT);
    RandomJob job = {.header = job_for(objective, size.rounds)};
    Parameters *parameters = &job.header.parameters;

    parameters->grower = number / OBJECTIVE_COUNT % GROWER_COUNT;
    draw_parameters(&random, parameters, size);
    job.table = draw_table(&random, objective, size, parameters->hold_out > HOLD_OUT_FRACTION);
    draw_constraints(&random, &job);
    draw_outcomes(&random, &job);
    if (chance(&random, 0.15))
        job.earlier = table_train(job.table, job.header);
    job.reference = table_train_from(job.table, job.header, job.earlier, NULL);
    return job;
}

RandomJob held_out_job_create(int32_t number, JobSize size)
{
    uint64_t random = hash_pair(2, (uint64_t)number);
    const Objective objective = (Objective)(number % OBJECTIVE_COUNT);
    RandomJob job = {.header = job_for(objective, size.rounds)};
    Parameters *parameters = &job.header.parameters;

    parameters->grower = number / OBJECTIVE_COUNT % GROWER_COUNT;
    draw_parameters(&random, parameters, size);
    parameters->hold_out = HOLD_OUT_COLUMN;
    parameters->dart_drop_rate = UNSET;
    job.header.balance_classes = objective_has_classes(objective) && chance(&random, 0.5);
    job.table = draw_table(&random, objective, size, true);
    if (job.table->offset_is_exposure)
        parameters->metric = UNSET;

    const int32_t field = table_role(job.table, ROLE_HOLD_OUT);
    for (int32_t row = 0; row < job.table->rows; row++)
        table_set(job.table, row, field, fmod(table_get(job.table, row, field), 4) == 1);
    job.reference = table_train(job.table, job.header);
    return job;
}

RandomJob automatic_job_create(int32_t number, JobSize size)
{
    uint64_t random = hash_pair(1, (uint64_t)number);
    const Objective objective = (Objective)(number % OBJECTIVE_COUNT);
    const bool is_inferred = objective == OBJECTIVE_REGRESSION || objective == OBJECTIVE_BINARY ||
                             objective == OBJECTIVE_LAMBDARANK;
    RandomJob job = {.header = job_for(is_inferred ? UNSET : (int32_t)objective, UNSET)};

    if (size.rounds > 0) {
        job.header.parameters.learning_rate = 0.8;
        job.header.parameters.early_stopping_rounds = size.rounds;
    }
    job.table = draw_table(&random, objective, size, false);
    job.reference = table_train(job.table, job.header);
    return job;
}

RandomJob searched_job_create(int32_t number, JobSize size)
{
    uint64_t random = hash_pair(2, (uint64_t)number);
    const Objective objective = (Objective)(number % OBJECTIVE_COUNT);
    RandomJob job = {.header = job_for(objective, size.rounds > 0 ? size.rounds : UNSET)};

    job.header.parameters.effort = EFFORT_BEST;
    job.header.parameters.max_depth = size.depth > 0 ? size.depth : UNSET;
    job.header.parameters.learning_rate = 0.4;
    job.header.search = (SearchPlan){.trials = 2 + number % 3 * 2, .folds = 2};
    while ((job.table = draw_table(&random, objective, size, false))->columns < size.columns)
        table_destroy(job.table);
    job.reference = table_train(job.table, job.header);
    return job;
}

RandomJob worded_job_create(int32_t number, JobSize size)
{
    static const Objective objectives[] = {OBJECTIVE_REGRESSION, OBJECTIVE_MULTICLASS,
                                           OBJECTIVE_BINARY, OBJECTIVE_POISSON};
    const Objective objective = objectives[number % 4];
    uint64_t random = hash_pair(3, (uint64_t)number);
    RandomJob job = {.table = table_create(size.rows, "wsd", "d"),
                     .header = job_for(objective, size.rounds)};

    job.header.parameters.grower = number % GROWER_COUNT;
    draw_parameters(&random, &job.header.parameters, size);
    if (job.header.parameters.hold_out > HOLD_OUT_FRACTION)
        job.header.parameters.hold_out = HOLD_OUT_FRACTION;
    for (int32_t row = 0; row < size.rows; row++) {
        double signal = noise(&random) * 0.2 - 0.3;

        for (int32_t column = 0; column < 2; column++) {
            const double category = chance(&random, 0.1) ? NAN : below(&random, 1 << 20);

            table_set(job.table, row, column, category);
            for (int32_t i = 0; i < TERMS_A_ROW && !isnan(category); i++)
                signal += table_term(category, i) == 3 ? 1.5 : 0.1 * sin(table_term(category, i));
        }
        table_set(job.table, row, 2, uniform(&random));
        table_set(job.table, row, 3, draw_label(&random, objective, signal));
    }
    job.reference = table_train(job.table, job.header);
    return job;
}

bool tests_terms(const Model *model)
{
    for (int32_t i = 0; i < model->column_count; i++)
        for (int32_t j = 0; j < model->columns[i].part_count; j++)
            if (has_vocabulary(model->columns[i].parts[j].kind) &&
                model->columns[i].parts[j].vocabulary->tested_count > 0)
                return true;
    return false;
}

void random_job_destroy(RandomJob *job)
{
    if (job->earlier)
        model_destroy(job->earlier);
    model_destroy(job->reference);
    table_destroy(job->table);
}

bool random_job_agrees(RandomJob *job, Execution execution)
{
    JobHeader header = job->header;

    header.execution = execution;
    table_shuffle(job->table, (uint64_t)execution.shard_count);
    Model *model = table_train_from(job->table, header, job->earlier, NULL);
    const bool same = same_bytes(model, job->reference);

    if (!same)
        printf("# differs: objective %s, grower %d, seed %d, %d rows, %d columns, %d shards\n",
               objective_table[model->objective].name, header.parameters.grower,
               (int)header.parameters.seed, job->table->rows, job->table->columns,
               execution.shard_count);
    model_destroy(model);
    return same;
}
