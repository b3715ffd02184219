/*
 * A table that was joined from several repeats a customer's or a product's columns in each of its
 * rows, often without the key. The combination of those columns then stands for the key, though no
 * few of them do. It shows without any label: far more pairs of rows are equal in all of these
 * *clustered* fields than would be if the fields were independent.
 *
 * A cluster is grown from each field, by adding the field that raises that excess most.
 */
#include "engine/search/clusters.h"

#include "engine/support/memory.h"
#include "math/exp_log.h"
#include "model/feature.h"

#define MOST_SAMPLED_ROWS 8192

/* One place is left for a field that the cluster is crossed with. */
#define MOST_CLUSTERED_FIELDS (MAX_FEATURE_INPUTS - 1)

/* Fewer equal pairs than this are too few to count on. */
#define LEAST_PAIRS 500.0

/* Logarithms of the excess: what each field must bring, and what the cluster must have beyond. */
#define FIELD_PRICE 0.1
#define LEAST_MERIT 2.0

typedef struct Sample {
    int32_t rows;
    int32_t field_count;
    uint64_t *keys[MOST_CROSSED_FIELDS];    /* [field][row] */
    double log_shares[MOST_CROSSED_FIELDS]; /* of the pairs of rows that are equal in a field */
    double log_pairs;
} Sample;

typedef struct Cluster {
    FieldSet set;
    double merit;
} Cluster;

typedef struct Tally {
    uint64_t key;
    int64_t rows;
} Tally;

/* Of rows that are equal in `so_far` and in the field. `tallies` is scratch space. */
static double count_pairs(const Sample *sample, const uint64_t *so_far, int32_t field,
                          Tally *tallies)
{
    const uint64_t mask = 2 * MOST_SAMPLED_ROWS - 1;
    int64_t pairs = 0;

    memset(tallies, 0, (mask + 1) * sizeof *tallies);
    for (int32_t row = 0; row < sample->rows; row++) {
        const uint64_t key = so_far[row] + sample->keys[field][row];
        uint64_t slot = key & mask;

        while (tallies[slot].rows > 0 && tallies[slot].key != key)
            slot = (slot + 1) & mask;
        tallies[slot].key = key;
        pairs += tallies[slot].rows++;
    }
    return (double)pairs;
}

static Cluster grow_cluster(const Sample *sample, int32_t first)
{
    Tally *tallies = ALLOCATE(Tally, 2 * MOST_SAMPLED_ROWS);
    uint64_t *so_far = ALLOCATE(uint64_t, sample->rows);
    double by_chance = sample->log_pairs;
    FieldSet set = 0;
    Cluster best = {0, LEAST_MERIT};

    for (int32_t size = 2, next = first; size <= MOST_CLUSTERED_FIELDS && next >= 0; size++) {
        double greatest = -INFINITY;

        set |= 1U << next;
        by_chance += sample->log_shares[next];
        for (int32_t row = 0; row < sample->rows; row++)
            so_far[row] += sample->keys[next][row];
        next = -1;
        for (int32_t field = 0; field < sample->field_count; field++) {
            const double pairs = set >> field & 1 ? 0 : count_pairs(sample, so_far, field, tallies);
            if (pairs < LEAST_PAIRS)
                continue;

            const double excess = portable_log(pairs) - by_chance - sample->log_shares[field];
            if (excess > greatest) {
                greatest = excess;
                next = field;
            }
        }
        if (next >= 0 && greatest - FIELD_PRICE * size > best.merit)
            best = (Cluster){set | 1U << next, greatest - FIELD_PRICE * size};
    }
    memory_release(so_far);
    memory_release(tallies);
    return best;
}

/* A row's keys differ from field to field, so their sum names its combination of values. */
static Sample take_sample(const CrossedFields *fields, const int32_t *rows, int32_t row_count)
{
    Sample sample = {.rows = row_count,
                     .field_count = fields->count,
                     .log_pairs = portable_log(row_count * (row_count - 1.0) / 2 + 1)};
    Tally *tallies = ALLOCATE(Tally, 2 * MOST_SAMPLED_ROWS);
    uint64_t *zeros = ALLOCATE(uint64_t, row_count);

    for (int32_t i = 0; i < fields->count; i++) {
        const ModelFeature alone = feature_of_sources(FEATURE_CROSS, &fields->items[i], 1);
        const FieldValue *values = fields->sources->values[fields->items[i]->field];

        sample.keys[i] = ALLOCATE(uint64_t, row_count);
        for (int32_t row = 0; row < row_count; row++)
            sample.keys[i][row] = hash_pair(combined_key(&alone, &values[rows[row]]), (uint64_t)i);
        sample.log_shares[i] =
            portable_log(count_pairs(&sample, zeros, i, tallies) + 1) - sample.log_pairs;
    }
    memory_release(zeros);
    memory_release(tallies);
    return sample;
}

int32_t find_clusters(const CrossedFields *fields, const int32_t *rows, int32_t row_count,
                      FieldSet *clusters)
{
    const Sample sample = take_sample(fields, rows, LESSER(row_count, MOST_SAMPLED_ROWS));
    Cluster grown[MOST_CROSSED_FIELDS];
    int32_t count = 0;

#pragma omp parallel for schedule(dynamic)
    for (int32_t i = 0; i < fields->count; i++)
        grown[i] = grow_cluster(&sample, i);
    for (FieldSet taken = 0; count < MOST_CLUSTERS; taken |= clusters[count++]) {
        Cluster best = {0, LEAST_MERIT};

        for (int32_t i = 0; i < fields->count; i++)
            if (!(grown[i].set & taken) && grown[i].merit > best.merit)
                best = grown[i];
        if (best.set == 0)
            break;
        clusters[count] = best.set;
    }
    for (int32_t i = 0; i < fields->count; i++)
        memory_release(sample.keys[i]);
    return count;
}
