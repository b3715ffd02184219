/*
 * A recipe gives each row a number, which is then cut and binned like any other. What depends on
 * the rows is learnt from the fit's training rows alone, and what depends on their labels goes by
 * blocks, for the reasons in statistics.c.
 */
#include "engine/data/generated.h"

#include "engine/data/cuts.h"
#include "engine/support/exact_sum.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"
#include "model/feature.h"

#define MOST_COMBINATIONS 32768

/* Enough to place a slot's few cuts. */
#define CUT_ROWS 4096

/* Most combinations have a handful of rows, so their means start from less than a category's do. */
#define COMBINATION_PRIOR_ROWS 1.5

/* A larger number counts as missing in a group's mean, which is stored as a float. */
#define LARGEST_AVERAGED 1e30

/* How many runs of equal keys have at least `least` of them. */
static int32_t count_runs(const uint64_t *sorted, int64_t count, int64_t least)
{
    int32_t runs = 0;

    for (int64_t i = 0; i + least <= count; i++)
        runs += (i == 0 || sorted[i - 1] != sorted[i]) && sorted[i + least - 1] == sorted[i];
    return runs;
}

Combinations *combinations_create(const Dataset *data, ModelFeature cross,
                                  FieldValue *const *values)
{
    Combinations *found = ALLOCATE(Combinations, 1);
    uint64_t *keys = ALLOCATE(uint64_t, data->rows);
    uint64_t *sorted = ALLOCATE(uint64_t, data->rows);
    int64_t count = 0;
    int64_t least = LEAST_COMBINATION_ROWS;

    for (int64_t row = 0; row < data->rows; row++) {
        FieldValue inputs[MAX_FEATURE_INPUTS] = {0};

        for (int32_t i = 0; i < cross.input_count; i++)
            inputs[i] = values[cross.inputs[i]][row];
        keys[row] = combined_key(&cross, inputs);
        if (trains(data->validation, row))
            sorted[count++] = keys[row];
    }
    sort_keys(sorted, NULL, count);
    while (count_runs(sorted, count, least) > MOST_COMBINATIONS)
        least += CEIL_DIV(least, 2);

    *found = (Combinations){cross, 0, ALLOCATE(uint64_t, count_runs(sorted, count, least)),
                            ALLOCATE(int32_t, data->rows)};
    for (int64_t i = 0; i + least <= count; i++)
        if ((i == 0 || sorted[i - 1] != sorted[i]) && sorted[i + least - 1] == sorted[i])
            found->keys[found->count++] = sorted[i];

    const Dictionary dictionary = {found->count, found->keys, NULL};
    for (int64_t row = 0; row < data->rows; row++)
        found->codes[row] = dictionary_code(&dictionary, keys[row]);
    memory_release(sorted);
    memory_release(keys);
    return found;
}

void combinations_destroy(Combinations *combinations)
{
    memory_release(combinations->keys);
    memory_release(combinations->codes);
    memory_release(combinations);
}

void add_spare_slots(Dataset *data)
{
    data->spare_slots = LESSER(MOST_SLOTS, MAX_BINNED_FEATURES - data->feature_count);

    const int32_t end = data->feature_count + data->spare_slots;
    RESERVE(data->features, end);
    RESERVE(data->meanings, end);
    for (int32_t i = data->feature_count; i < end; i++) {
        const BinnedFeature previous = data->features[i - 1];

        data->meanings[i] = (BinMeaning){.model_feature = -1, .categories = -1};
        data->features[i] =
            (BinnedFeature){.bins = MEAN_BINS + 1,
                            .first_cell = previous.first_cell + ROUND_UP(previous.bins, 4),
                            .column = previous.column + 1,
                            .draw = previous.draw + 1};
    }
}

Dataset with_slots(const Dataset *data, int32_t count)
{
    Dataset wider = *data;

    INVARIANT(data->slot_count == 0 && count <= data->spare_slots);
    wider.feature_count += count;
    wider.slot_count = count;
    wider.spare_slots -= count;
    return wider;
}

/* Makes the learner's list of the rows by block. The last block has those that do not train. */
static void list_blocks(StatisticLearner *learner)
{
    const int64_t rows = learner->data->rows;
    int32_t next[MOST_BLOCKS + 1];

    if (learner->rows_by_block)
        return;
    learner->rows_by_block = ALLOCATE(int32_t, rows);
    for (int64_t row = 0; row < rows; row++)
        learner->block_starts[learner->blocks[row] + 1]++;
    for (int block = 0; block <= MOST_BLOCKS; block++) {
        next[block] = learner->block_starts[block];
        learner->block_starts[block + 1] += learner->block_starts[block];
    }
    for (int32_t row = 0; row < rows; row++)
        learner->rows_by_block[next[learner->blocks[row]]++] = row;
}

#define FOR_BLOCK_ROWS(row, learner, block)                                              \
    for (const int32_t *row = (learner)->rows_by_block + (learner)->block_starts[block]; \
         (row) < (learner)->rows_by_block + (learner)->block_starts[(block) + 1]; (row)++)

/* Each of these three fills in `numbers` for the training rows, and `of_code` for all others. */
static void learn_label_means(const StatisticLearner *learner, const Recipe *recipe,
                              double *numbers, double *of_code)
{
    const Combinations *groups = recipe->groups;
    Total *totals = ALLOCATE(Total, groups->count + 1);
    Total all = {0};

    for (int64_t row = 0; row < learner->data->rows; row++)
        add_to_total(learner, recipe->output, row, &all);

    const double prior = mean_of_total(learner, all);
    for (int block = 0; block < MOST_BLOCKS; block++) {
        FOR_BLOCK_ROWS(row, learner, block)
        numbers[*row] =
            smoothed_mean(learner, totals[groups->codes[*row]], prior, COMBINATION_PRIOR_ROWS);
        FOR_BLOCK_ROWS(row, learner, block)
        add_to_total(learner, recipe->output, *row, &totals[groups->codes[*row]]);
        totals[groups->count] = (Total){0};
    }
    for (int32_t code = 0; code <= groups->count; code++)
        of_code[code] = smoothed_mean(learner, totals[code], prior, COMBINATION_PRIOR_ROWS);
    memory_release(totals);
}

/* A new row is not among those that are counted, so a training row's own block is not either. */
static void learn_frequencies(const StatisticLearner *learner, const Recipe *recipe,
                              double *numbers, double *of_code)
{
    const Combinations *groups = recipe->groups;

    for (int64_t row = 0; row < learner->data->rows; row++)
        of_code[groups->codes[row]] += trains(learner->mask, row);
    for (int block = 0; block < MOST_BLOCKS; block++) {
        FOR_BLOCK_ROWS(row, learner, block)
        of_code[groups->codes[*row]]--;
        FOR_BLOCK_ROWS(row, learner, block)
        numbers[*row] = groups->codes[*row] < groups->count ? of_code[groups->codes[*row]] : 0;
        FOR_BLOCK_ROWS(row, learner, block)
        of_code[groups->codes[*row]]++;
    }
    of_code[groups->count] = 0.0;
}

static void learn_group_means(const StatisticLearner *learner, const Recipe *recipe,
                              double *numbers, double *of_code)
{
    const Combinations *groups = recipe->groups;
    const FieldValue *averaged = recipe->numbers[1];
    const int64_t rows = learner->data->rows;
    Total *totals = ALLOCATE(Total, groups->count + 1);
    Total all = {0};
    double largest = 0.0;

    for (int64_t row = 0; row < rows; row++)
        if (trains(learner->mask, row) && fabs(averaged[row].number) <= LARGEST_AVERAGED)
            largest = GREATER(largest, fabs(averaged[row].number));

    const double scale = scale_within(largest, 61 - bits_to_count(rows));
    for (int64_t row = 0; row < rows; row++) {
        if (trains(learner->mask, row) && fabs(averaged[row].number) <= LARGEST_AVERAGED) {
            const int64_t term = (int64_t)(averaged[row].number * scale);
            Total *total = &totals[groups->codes[row]];

            *total = (Total){total->target + term, total->weight + 1};
            all = (Total){all.target + term, all.weight + 1};
        }
    }

    const double prior = (double)all.target / scale / (double)GREATER(all.weight, 1);
    totals[groups->count] = (Total){0};
    for (int32_t code = 0; code <= groups->count; code++)
        of_code[code] =
            (float)(((double)totals[code].target / scale + prior * COMBINATION_PRIOR_ROWS) /
                    ((double)totals[code].weight + COMBINATION_PRIOR_ROWS));
    for (int64_t row = 0; row < rows; row++)
        numbers[row] = of_code[groups->codes[row]];
    memory_release(totals);
}

static void learn_keyed(StatisticLearner *learner, const Recipe *recipe, double *numbers,
                        Statistic *statistic)
{
    const Dataset *data = learner->data;
    const Combinations *groups = recipe->groups;
    double *of_code = statistic->values = ALLOCATE(double, groups->count + 1);

    list_blocks(learner);
    if (recipe->kind == RECIPE_LABEL_MEAN)
        learn_label_means(learner, recipe, numbers, of_code);
    else if (recipe->kind == RECIPE_FREQUENCY)
        learn_frequencies(learner, recipe, numbers, of_code);
    else
        learn_group_means(learner, recipe, numbers, of_code);

    int64_t *counts = count_codes(data, groups->codes, groups->count + 1, learner->mask);
    for (int32_t code = 0; code < groups->count; code++)
        if (counts[code] < LEAST_COMBINATION_ROWS)
            of_code[code] = of_code[groups->count];
    memory_release(counts);

    FOR_BLOCK_ROWS(row, learner, MOST_BLOCKS)
    numbers[*row] = of_code[groups->codes[*row]];
    for (int64_t row = 0; recipe->feature.kind == FEATURE_DEVIATION && row < data->rows; row++)
        numbers[row] = keyed_feature_value(FEATURE_DEVIATION, numbers[row],
                                           (FieldValue[]){{0}, recipe->numbers[1][row]});
}

static void cut_numbers(const StatisticLearner *learner, const double *numbers, BinRule *rule)
{
    const Dataset *data = learner->data;
    uint64_t *sorted = ALLOCATE(uint64_t, CUT_ROWS);
    double cuts[BIN_LIMIT];
    int32_t count = 0;

    for (int32_t i = 0; i < data->sample_count && count < CUT_ROWS; i++) {
        const int32_t row = data->sample[data->shuffled[i]];

        if (trains(learner->mask, row) && !isnan(numbers[row]))
            sorted[count++] = ordered_bits(double_bits(numbers[row] + 0.0));
    }
    sort_keys(sorted, NULL, count);
    set_cuts(rule, cuts, find_cuts(sorted, count, MEAN_BINS, cuts));
    memory_release(sorted);
}

uint8_t *learn_recipe(StatisticLearner *learner, const Recipe *recipe, Statistic *statistic)
{
    const int64_t rows = learner->data->rows;
    uint8_t *bins = ALLOCATE(uint8_t, rows);
    if (!recipe)
        return bins;

    double *numbers = ALLOCATE(double, rows);
    if (recipe->groups)
        learn_keyed(learner, recipe, numbers, statistic);
    for (int64_t row = 0; !recipe->groups && row < rows; row++)
        numbers[row] =
            numeric_feature_value(recipe->feature.kind, (double[]){recipe->numbers[0][row].number,
                                                                   recipe->numbers[1][row].number});
    cut_numbers(learner, numbers, &statistic->rule);

#pragma omp parallel for num_threads(threads_for(rows * 4))
    for (int64_t row = 0; row < rows; row++)
        bins[row] = bin_of(statistic->rule.cuts, numbers[row]);
    memory_release(numbers);
    return bins;
}
