/*
 * The mean label of each category, without leaking a row's label into its own feature.
 *
 * Training rows are dealt at random into a sequence of blocks, and a row sees only the blocks
 * before its own. Leaving out just the row, or its fold, would not do: the mean of the rest then
 * moves against the row's label, and trees find that. Held-out rows and the model see every block.
 * Copies of a row, and the rows of one entity, share a block, since they share their label too.
 *
 * A fit's statistics are what they would be if it had never seen the rows that it holds out. So it
 * counts the categories afresh, and pools those that are rare among its own rows.
 */
#include "engine/data/statistics.h"

#include <limits.h>

#include "engine/data/cuts.h"
#include "engine/support/exact_sum.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"
#include "model/feature.h"

/* Fewer blocks for large dictionaries keep the table of sums small. */
#define LEAST_BLOCKS 8
#define TABLE_CELLS (1 << 20)

static double training_weight(const void *context, int64_t row)
{
    const StatisticLearner *learner = context;
    return trains(learner->mask, row) ? row_weight(learner->data, row) : 0.0;
}

static double training_row(const void *context, int64_t row)
{
    return training_weight(context, row) > 0.0;
}

static double target_size(const void *context, int64_t row)
{
    const Dataset *data = ((const StatisticLearner *)context)->data;
    return training_weight(context, row) *
           (data->model->output_count > 1 ? 1.0 : fabs(data->labels[row]));
}

void statistic_release(Statistic *statistic)
{
    memory_release(statistic->values);
    memory_release(statistic->weights);
    memory_release(statistic->rarities);
    memory_release(statistic->terms);
}

const uint64_t *statistic_units(const Dataset *data)
{
    /* A key that is kept would learn nothing if all of its rows shared a block. */
    const uint64_t *groups = data->split.keeps_key ? data->split.copies : data->split.groups;

    return groups ? groups : data->identities;
}

StatisticLearner *statistic_learner_create(const Dataset *data, const uint8_t *mask, uint64_t seed)
{
    const uint64_t *units = statistic_units(data);
    StatisticLearner *learner = ALLOCATE(StatisticLearner, 1);

    *learner =
        (StatisticLearner){.data = data, .mask = mask, .blocks = ALLOCATE(uint8_t, data->rows)};

    const double weight = exact_sum(training_weight, learner, data->rows);
    learner->weight_scale = scale_within(weight, 61);
    learner->target_scale = scale_within(exact_sum(target_size, learner, data->rows), 61);
    learner->mean_weight = weight / GREATER(exact_sum(training_row, learner, data->rows), 1.0);

#pragma omp parallel for num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        learner->blocks[row] =
            trains(mask, row) ? hash_pair(seed, units[row]) % MOST_BLOCKS : MOST_BLOCKS;
    return learner;
}

void statistic_learner_destroy(StatisticLearner *learner)
{
    memory_release(learner->pooled);
    memory_release(learner->counts);
    memory_release(learner->blocks);
    memory_release(learner->rows_by_block);
    memory_release(learner);
}

/* A cell for each code and block, and one more block for the held-out rows. */
typedef struct Table {
    const Categories *categories;
    const int32_t *pooled;
    const uint8_t *blocks;
    int block_shift;
    int64_t width;
    int64_t cells;
} Table;

static inline int64_t cell_of(Table table, int64_t row)
{
    return table.pooled[table.categories->codes[row]] * table.width +
           (table.blocks[row] >> table.block_shift);
}

static Total *sum_cells(const StatisticLearner *learner, Table table, int32_t output)
{
    const Dataset *data = learner->data;
    const int parts = (int)LESSER(threads_for(data->rows), data->rows / (2 * table.cells) + 1);
    Total *totals = ALLOCATE(Total, parts * table.cells);

#pragma omp parallel num_threads(threads_for(data->rows))
    {
#pragma omp for
        for (int part = 0; part < parts; part++) {
            const int64_t end = part_start(data->rows, part + 1, parts);
            for (int64_t row = part_start(data->rows, part, parts); row < end; row++) {
                add_to_total(learner, output, row,
                             &totals[part * table.cells + cell_of(table, row)]);
            }
        }
#pragma omp for
        for (int64_t cell = 0; cell < table.cells; cell++)
            for (int part = 1; part < parts; part++) {
                totals[cell].weight += totals[part * table.cells + cell].weight;
                totals[cell].target += totals[part * table.cells + cell].target;
            }
    }
    return totals;
}

/* Each cell's mean over the blocks before it; NaN for the missing code. */
static double *running_means(const StatisticLearner *learner, Table table, const Total *totals)
{
    double *means = ALLOCATE(double, table.cells);
    Total all = {0};

    for (int64_t cell = 0; cell < table.cells; cell++)
        all = (Total){all.target + totals[cell].target, all.weight + totals[cell].weight};

    const double prior = mean_of_total(learner, all);

#pragma omp parallel for num_threads(threads_for(table.cells * 4))
    for (int64_t code = 0; code <= table.categories->code_count; code++) {
        Total before = {0};
        for (int64_t cell = code * table.width; cell < (code + 1) * table.width; cell++) {
            means[cell] = code == table.categories->code_count
                              ? NAN
                              : smoothed_mean(learner, before, prior, CATEGORY_PRIOR_ROWS);
            before.target += totals[cell].target;
            before.weight += totals[cell].weight;
        }
    }
    return means;
}

/* `values` has one for each cell. */
static void cut_statistic(const StatisticLearner *learner, Table table, const double *values,
                          int32_t bins, BinRule *rule)
{
    const Dataset *data = learner->data;
    uint64_t *sorted = ALLOCATE(uint64_t, data->sample_count);
    double cuts[BIN_LIMIT];
    int32_t count = 0;

    for (int32_t i = 0; i < data->sample_count; i++) {
        const double value = values[cell_of(table, data->sample[i])];
        if (!isnan(value) && trains(learner->mask, data->sample[i]))
            sorted[count++] = ordered_bits(double_bits(value + 0.0));
    }
    sort_keys(sorted, NULL, count);
    count = find_cuts(sorted, count, bins, cuts);
    memory_release(sorted);
    set_cuts(rule, cuts, count);
}

static Table table_for(const StatisticLearner *learner, const Categories *categories)
{
    Table table = {.categories = categories, .pooled = learner->pooled, .blocks = learner->blocks};
    const int64_t codes = categories->code_count + 1;

    while (MOST_BLOCKS >> table.block_shift > LEAST_BLOCKS &&
           codes * (MOST_BLOCKS >> table.block_shift) > TABLE_CELLS)
        table.block_shift++;
    table.width = (MOST_BLOCKS >> table.block_shift) + 1;
    table.cells = codes * table.width;
    return table;
}

static uint8_t *learn_mean(const StatisticLearner *learner, const Categories *categories,
                           int32_t output, Statistic *statistic)
{
    const Dataset *data = learner->data;
    const Table table = table_for(learner, categories);
    BinRule *rule = &statistic->rule;
    Total *totals = sum_cells(learner, table, output);
    double *means = running_means(learner, table, totals);
    uint8_t *cell_bins = ALLOCATE(uint8_t, table.cells);
    uint8_t *bins = ALLOCATE(uint8_t, data->rows);

    cut_statistic(learner, table, means, MEAN_BINS, rule);
    for (int32_t code = 0; code < categories->code_count; code++)
        statistic->values[code] = means[(table.pooled[code] + 1) * table.width - 1];

#pragma omp parallel num_threads(threads_for(data->rows))
    {
#pragma omp for
        for (int64_t cell = 0; cell < table.cells; cell++)
            cell_bins[cell] = bin_of(rule->cuts, means[cell]);
#pragma omp for
        for (int64_t row = 0; row < data->rows; row++)
            bins[row] = cell_bins[cell_of(table, row)];
    }
    memory_release(cell_bins);
    memory_release(means);
    memory_release(totals);
    return bins;
}

static uint8_t *learn_frequency(const StatisticLearner *learner, Statistic *statistic)
{
    const Categories *categories = learner->categories;
    const int32_t rare = categories->code_count - 1;
    const Table one_block = {categories, learner->pooled, learner->blocks, CHAR_BIT, 1, rare + 2};
    const ModelFeature feature = {.kind = FEATURE_STATISTIC, .statistics = statistic->values};
    uint8_t *bin_of_code = ALLOCATE(uint8_t, categories->code_count + 1);

    for (int32_t code = 0; code <= rare; code++)
        statistic->values[code] =
            learner->pooled[code] == rare ? 1.0 : (double)learner->counts[code];
    statistic->values[categories->code_count] = NAN;
    cut_statistic(learner, one_block, statistic->values, FREQUENCY_BINS, &statistic->rule);
    for (int32_t code = 0; code <= rare; code++)
        bin_of_code[code] = bin_of(statistic->rule.cuts, coded_feature_value(&feature, code));

    uint8_t *bins = bins_by_code(learner->data, categories, bin_of_code);
    memory_release(bin_of_code);
    return bins;
}

static void count_column(StatisticLearner *learner, const Categories *categories)
{
    const int32_t codes = categories->code_count + 1;

    memory_release(learner->counts);
    learner->categories = categories;
    learner->counts = count_codes(learner->data, categories->codes, codes, learner->mask);
    RESERVE(learner->pooled, codes);
    for (int32_t code = 0; code < codes; code++)
        learner->pooled[code] =
            learner->counts[code] < LEAST_CATEGORY_ROWS && code < categories->code_count
                ? categories->code_count - 1
                : code;
}

uint8_t *learn_statistic(StatisticLearner *learner, int32_t feature, Statistic *statistic)
{
    const Dataset *data = learner->data;
    const Categories *categories = &data->categories[data->meanings[feature].categories];

    if (learner->categories != categories)
        count_column(learner, categories);
    statistic->values = ALLOCATE(double, categories->code_count + 1);
    return feature == categories->frequency_feature
               ? learn_frequency(learner, statistic)
               : learn_mean(learner, categories, feature - categories->first_mean, statistic);
}
