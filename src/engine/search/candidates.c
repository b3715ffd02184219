/*
 * Trees find a ratio or a cross only by many small steps, so those of the columns that matter most
 * are offered ready-made. This list is generous; screening.c cuts it down.
 */
#include "engine/search/candidates.h"

#include "engine/support/memory.h"
#include "engine/support/sort.h"

#define MOST_PAIRED_FIELDS 24
#define MOST_ARITHMETIC 160

#define MOST_GROUPING_FIELDS 4
#define MOST_AVERAGED_FIELDS 4
#define LEAST_GROUPS 5

/* Numbers whose spreads are further apart than this are hardly in the same unit. */
#define LIKE_SPREADS 8.0

/* So that a field which the plain fits never used can still be drawn. */
#define LEAST_IMPORTANCE 1e-4

void add_gains(const Dataset *data, const Fit *fit, double *gains)
{
    for (int32_t t = 0; t < fit_model_trees(data, fit); t++)
        for (int32_t i = 0; i < fit->trees[t].node_count; i++)
            if (fit->trees[t].nodes[i].left != 0)
                gains[fit->trees[t].nodes[i].split.feature] += fit->trees[t].nodes[i].split.gain;
}

static void rank_sources(const Dataset *data, const double *gains, Sources *sources)
{
    double *of_field = ALLOCATE(double, data->job->header.field_count);
    uint64_t *keys = ALLOCATE(uint64_t, data->job->header.field_count);
    int32_t *order = ALLOCATE(int32_t, sources->count);
    SourceField *ranked = ALLOCATE(SourceField, sources->count);
    double total = 0x1p-500;

    for (int32_t i = 0; i < data->feature_count; i++) {
        of_field[data->model->features[data->meanings[i].model_feature].inputs[0]] += gains[i];
        total += gains[i];
    }
    for (int32_t i = 0; i < sources->count; i++) {
        SourceField *source = &sources->fields[i];
        const double share = of_field[source->field] / total;

        source->importance = share > LEAST_IMPORTANCE ? share : LEAST_IMPORTANCE;
        keys[i] = falling_key(source->importance);
        order[i] = i;
    }
    sort_keys(keys, order, sources->count);
    for (int32_t i = 0; i < sources->count; i++)
        ranked[i] = sources->fields[order[i]];
    memory_release(sources->fields);
    sources->fields = ranked;
    memory_release(order);
    memory_release(keys);
    memory_release(of_field);
}

static bool is_amount(const SourceField *source)
{
    return !source->is_key && !source->is_calendar_part && source->distinct > 2;
}

static void add_arithmetic(Candidates *candidates, const Sources *sources, FeatureKind kind,
                           const SourceField *a, const SourceField *b)
{
    candidates->recipes[candidates->count++] =
        (Recipe){.kind = RECIPE_ARITHMETIC,
                 .feature = feature_of_sources(kind, (const SourceField *[]){a, b}, 2),
                 .numbers = {sources->values[a->field], sources->values[b->field]}};
}

static void add_pair(Candidates *candidates, const Sources *sources, const SourceField *a,
                     const SourceField *b)
{
    if (a->is_instant && b->is_instant)
        add_arithmetic(candidates, sources, FEATURE_DIFFERENCE, a, b);
    if (a->is_instant || b->is_instant)
        return;

    const bool b_divides = b->zero_share <= a->zero_share;
    add_arithmetic(candidates, sources, FEATURE_RATIO, b_divides ? a : b, b_divides ? b : a);
    add_arithmetic(candidates, sources, FEATURE_PRODUCT, a, b);
    if (a->spread <= LIKE_SPREADS * b->spread && b->spread <= LIKE_SPREADS * a->spread) {
        add_arithmetic(candidates, sources, FEATURE_SUM, a, b);
        add_arithmetic(candidates, sources, FEATURE_DIFFERENCE, a, b);
    }
}

/* Pairs go by the product of their importances, after the times between instants: those often tell
 * much where neither instant does. */
static void add_pairs(Candidates *candidates, const Sources *sources)
{
    const SourceField *amounts[MOST_PAIRED_FIELDS];
    uint64_t keys[MOST_PAIRED_FIELDS * MOST_PAIRED_FIELDS];
    int32_t pairs[MOST_PAIRED_FIELDS * MOST_PAIRED_FIELDS];
    int32_t count = 0;
    int32_t pair_count = 0;

    for (int32_t i = 0; i < sources->count && count < MOST_PAIRED_FIELDS; i++)
        if (is_amount(&sources->fields[i]))
            amounts[count++] = &sources->fields[i];
    for (int32_t a = 0; a < count; a++) {
        for (int32_t b = a + 1; b < count; b++) {
            keys[pair_count] = falling_key(amounts[a]->importance * amounts[b]->importance +
                                           (amounts[a]->is_instant && amounts[b]->is_instant));
            pairs[pair_count++] = a * MOST_PAIRED_FIELDS + b;
        }
    }
    sort_keys(keys, pairs, pair_count);
    for (int32_t i = 0; i < pair_count && candidates->count < MOST_ARITHMETIC; i++)
        add_pair(candidates, sources, amounts[pairs[i] / MOST_PAIRED_FIELDS],
                 amounts[pairs[i] % MOST_PAIRED_FIELDS]);
}

static void add_groups_of(Candidates *candidates, const Dataset *data, const Sources *sources,
                          const SourceField *category)
{
    const Combinations *groups = candidates->groups[candidates->group_count++] =
        combinations_create(data, feature_of_sources(FEATURE_CROSS, &category, 1), sources->values);

    for (int32_t i = 0, added = 0; i < sources->count && added < MOST_AVERAGED_FIELDS; i++) {
        const SourceField *number = &sources->fields[i];
        Recipe recipe = {
            RECIPE_GROUP_MEAN, groups->cross, {NULL, sources->values[number->field]}, groups, 0};

        if (!is_amount(number) || number->is_instant)
            continue;
        candidates->recipes[candidates->count++] = recipe;
        recipe.feature =
            feature_of_sources(FEATURE_DEVIATION, (const SourceField *[]){category, number}, 2);
        candidates->recipes[candidates->count++] = recipe;
        added++;
    }
}

static void add_crosses(Candidates *candidates, const Dataset *data, const Sources *sources,
                        const Residuals *residuals)
{
    const int32_t outputs = data->model->output_count;
    ModelFeature crosses[MOST_CROSSES];
    const int32_t count = propose_crosses(
        sources, residuals, draw_seed(data->job->header.parameters.seed, DRAW_SEARCH), crosses);
    Combinations **groups = candidates->groups + candidates->group_count;

#pragma omp parallel for schedule(dynamic)
    for (int32_t i = 0; i < count; i++)
        groups[i] = combinations_create(data, crosses[i], sources->values);
    candidates->group_count += count;

    /* Among many classes, each cross gets the means of two. */
    for (int32_t i = 0; i < count; i++) {
        for (int32_t j = 0; j < LESSER(outputs, 2); j++)
            candidates->recipes[candidates->count++] =
                (Recipe){RECIPE_LABEL_MEAN, crosses[i], {NULL}, groups[i], (2 * i + j) % outputs};
        if (outputs == 1)
            candidates->recipes[candidates->count++] =
                (Recipe){RECIPE_FREQUENCY, crosses[i], {NULL}, groups[i], 0};
    }
}

_Static_assert(MOST_ARITHMETIC + 3 + 2 * MOST_GROUPING_FIELDS * MOST_AVERAGED_FIELDS +
                       2 * MOST_CROSSES <=
                   MOST_SLOTS,
               "screening needs a slot for each candidate");

Candidates *candidates_create(const Dataset *data, Sources *sources, const double *gains,
                              const Residuals *residuals)
{
    Candidates *candidates = ALLOCATE(Candidates, 1);

    rank_sources(data, gains, sources);
    add_pairs(candidates, sources);
    for (int32_t i = 0; i < sources->count && candidates->group_count < MOST_GROUPING_FIELDS; i++)
        if (sources->fields[i].is_key && sources->fields[i].distinct >= LEAST_GROUPS)
            add_groups_of(candidates, data, sources, &sources->fields[i]);
    add_crosses(candidates, data, sources, residuals);
    candidates->count = LESSER(candidates->count, data->spare_slots);
    return candidates;
}

void candidates_destroy(Candidates *candidates)
{
    for (int32_t i = 0; i < candidates->group_count; i++)
        combinations_destroy(candidates->groups[i]);
    memory_release(candidates);
}
