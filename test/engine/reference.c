#include "reference.h"

#include "engine/support/memory.h"

#define MISSING_BIT (1U << REFERENCE_VALUES)

/* Sets are tried among the first few values only, since there are so many. */
#define SET_VALUES 5

#define MOST_LEAVES 64

static double weight_of(const Table *table, int32_t row)
{
    const int32_t field = table_role(table, ROLE_WEIGHT);
    return table->fields[field].type == FIELD_ABSENT ? 1.0 : table_get(table, row, field);
}

static void find_gradients(Reference *reference)
{
    const bool binary = reference->parameters.objective == OBJECTIVE_BINARY;

    for (int32_t row = 0; row < reference->table->rows; row++) {
        const double weight = weight_of(reference->table, row);
        const double score = reference->scores[row];
        const double prediction = binary ? 1 / (1 + exp(-score)) : score;
        reference->gradients[row] = weight * (prediction - table_label(reference->table, row));
        reference->hessians[row] = weight * (binary ? prediction * (1 - prediction) : 1.0);
    }
}

Reference reference_create(const Table *table, Parameters parameters)
{
    Reference reference = {table, parameters, ALLOCATE(double, table->rows),
                           ALLOCATE(double, table->rows), ALLOCATE(double, table->rows)};
    double labels = 0.0;
    double weights = 0.0;

    for (int32_t row = 0; row < table->rows; row++) {
        labels += weight_of(table, row) * table_label(table, row);
        weights += weight_of(table, row);
    }
    for (int32_t row = 0; row < table->rows; row++)
        reference.scores[row] = parameters.objective == OBJECTIVE_BINARY
                                    ? log(labels / (weights - labels))
                                    : labels / weights;
    find_gradients(&reference);
    return reference;
}

void reference_destroy(Reference *reference)
{
    memory_release(reference->scores);
    memory_release(reference->gradients);
    memory_release(reference->hessians);
}

RowSet all_rows(const Table *table)
{
    const RowSet all = {ALLOCATE(int32_t, table->rows), table->rows};
    for (int32_t row = 0; row < table->rows; row++)
        all.rows[row] = row;
    return all;
}

static bool goes_left(const Table *table, int32_t row, int32_t column, uint32_t left)
{
    const double value = table_get(table, row, column);
    return left & (isnan(value) ? MISSING_BIT : 1U << (int)value);
}

RowSet left_rows(const Table *table, RowSet rows, ReferenceSplit split)
{
    RowSet left = {rows.rows, 0};

    for (int32_t i = 0; i < rows.count; i++) {
        const int32_t row = rows.rows[i];
        if (goes_left(table, row, split.column, split.left)) {
            rows.rows[i] = rows.rows[left.count];
            rows.rows[left.count++] = row;
        }
    }
    return left;
}

static double shrunk(const Parameters *parameters, double gradient)
{
    return copysign(fmax(fabs(gradient) - parameters->reg_alpha, 0.0), gradient);
}

double reference_value(const Reference *reference, RowSet rows)
{
    const Parameters *parameters = &reference->parameters;
    double gradient = 0.0;
    double hessian = 0.0;

    for (int32_t i = 0; i < rows.count; i++) {
        gradient += reference->gradients[rows.rows[i]];
        hessian += reference->hessians[rows.rows[i]];
    }
    return -shrunk(parameters, gradient) / (hessian + parameters->reg_lambda) *
           parameters->learning_rate;
}

double reference_gain(const Reference *reference, RowSet rows, int32_t column, uint32_t left)
{
    const Parameters *p = &reference->parameters;
    double gradients[2] = {0};
    double hessians[2] = {0};
    int32_t counts[2] = {0};

    for (int32_t i = 0; i < rows.count; i++) {
        const int side = goes_left(reference->table, rows.rows[i], column, left);
        gradients[side] += reference->gradients[rows.rows[i]];
        hessians[side] += reference->hessians[rows.rows[i]];
        counts[side]++;
    }

    double gain = -pow(shrunk(p, gradients[0] + gradients[1]), 2) /
                  (hessians[0] + hessians[1] + p->reg_lambda);
    for (int side = 0; side < 2; side++) {
        if (counts[side] < p->min_samples_leaf || hessians[side] < p->min_child_weight)
            return 0.0;
        gain += pow(shrunk(p, gradients[side]), 2) / (hessians[side] + p->reg_lambda);
    }
    return gain > p->min_split_gain ? gain : 0.0;
}

/* One split for all of some leaves. */
typedef struct Search {
    const Reference *reference;
    const RowSet *leaves;
    int32_t count;
    ReferenceSplit best;
} Search;

static void try_split(Search *search, int32_t column, uint32_t left)
{
    double gain = 0.0;

    for (int32_t i = 0; i < search->count; i++)
        gain += reference_gain(search->reference, search->leaves[i], column, left);
    if (gain > search->best.gain)
        search->best = (ReferenceSplit){column, left, gain};
}

ReferenceSplit reference_best_split(const Reference *reference, const RowSet *leaves, int32_t count)
{
    Search search = {.reference = reference, .leaves = leaves, .count = count};

    for (int32_t column = 0; column < reference->table->columns; column++) {
        const bool is_set = reference->table->fields[column].type == FIELD_KEY;
        for (uint32_t i = 1; i <= (is_set ? (1U << SET_VALUES) - 1 : REFERENCE_VALUES); i++) {
            const uint32_t left = is_set ? i : (1U << i) - 1;
            try_split(&search, column, left);
            try_split(&search, column, left | MISSING_BIT);
        }
    }
    return search.best;
}

/* Splits every leaf that gains by it; a leafwise tree, only the one that gains most. */
static int32_t split_leaves(const Reference *reference, RowSet *leaves, int32_t count)
{
    const Grower grower = (Grower)reference->parameters.grower;
    ReferenceSplit splits[MOST_LEAVES];
    double most = 0.0;
    int32_t grown = count;

    for (int32_t i = 0; i < count; i++) {
        splits[i] = grower != GROWER_OBLIVIOUS ? reference_best_split(reference, &leaves[i], 1)
                    : i == 0                   ? reference_best_split(reference, leaves, count)
                                               : splits[0];
        splits[i].gain = reference_gain(reference, leaves[i], splits[i].column, splits[i].left);
        most = fmax(most, splits[i].gain);
    }
    for (int32_t i = 0; i < count; i++) {
        if (splits[i].gain == 0.0 || (grower == GROWER_LEAFWISE && splits[i].gain < most))
            continue;
        const RowSet left = left_rows(reference->table, leaves[i], splits[i]);
        leaves[grown++] = (RowSet){left.rows + left.count, leaves[i].count - left.count};
        leaves[i] = left;
    }
    return grown;
}

void reference_boost(Reference *reference)
{
    const Parameters *p = &reference->parameters;
    const int32_t steps = p->grower == GROWER_LEAFWISE ? p->max_leaves - 1 : p->max_depth;
    const RowSet all = all_rows(reference->table);

    for (int32_t round = 0; round < p->n_estimators; round++) {
        RowSet leaves[MOST_LEAVES] = {all};
        int32_t count = 1;

        for (int32_t step = 0; step < steps; step++)
            count = split_leaves(reference, leaves, count);
        for (const RowSet *leaf = leaves; leaf < leaves + count; leaf++) {
            const double value = reference_value(reference, *leaf);
            for (int32_t i = 0; i < leaf->count; i++)
                reference->scores[leaf->rows[i]] += value;
        }
        find_gradients(reference);
    }
    memory_release(all.rows);
}
