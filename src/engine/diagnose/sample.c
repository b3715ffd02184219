#include "engine/diagnose/sample.h"

#include "engine/data/identity.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"

/* Fewer random pairs that differ say nothing of how rare it is for others to. */
#define LEAST_DIFFERING_PAIRS 10

#define PREFETCH_ROWS 32

static Sample sample_of(const Dataset *data, const int32_t *rows, const int32_t *order, RawRows raw,
                        int32_t most)
{
    Sample sample = {.data = data, .count = LESSER(raw.count, most)};

    sample.rows = ALLOCATE(int32_t, sample.count);
    sample.raw = ALLOCATE(const uint8_t *, sample.count);
    sample.scale = ((double)data->training_rows - 1.0) / GREATER(sample.count - 1.0, 1.0);
    for (int32_t i = 0; i < sample.count; i++) {
        sample.rows[i] = rows[order[i]];
        sample.raw[i] = raw_row(raw, order[i]);
    }
    return sample;
}

Sample sample_first(const Dataset *data, int32_t most)
{
    return sample_of(data, data->sample, data->shuffled, data->raw_sample, most);
}

/* One group may be much of the table, so past `most` the rows with the least identities stay. */
static int32_t thin_rows(const Dataset *data, int32_t *rows, int32_t count, int32_t most)
{
    if (count <= most)
        return count;

    int32_t *order = shuffle_rows(data, rows, count);
    const uint64_t limit = data->identities[rows[order[most - 1]]];
    int32_t kept = 0;

    for (int32_t i = 0; i < count; i++)
        if (data->identities[rows[i]] <= limit)
            rows[kept++] = rows[i];
    memory_release(order);
    return kept;
}

Sample sample_groups(const Dataset *data, int32_t wanted)
{
    int32_t count;

    if (!data->split.groups ||
        (wanted >= data->training_rows && data->sample_count == data->training_rows))
        return sample_first(data, wanted);

    int32_t *rows = choose_rows(data, data->split.groups, wanted, &count);
    count = thin_rows(data, rows, count, 2 * wanted);

    const RawRows raw = store_gather(data->store, rows, count);
    int32_t *order = shuffle_rows(data, rows, count);
    Sample sample = sample_of(data, rows, order, raw, count);

    sample.owned = raw.bytes;
    memory_release(order);
    memory_release(rows);
    return sample;
}

void sample_release(Sample *sample)
{
    memory_release(sample->rows);
    memory_release((void *)sample->raw);
    memory_release(sample->owned);
}

void sample_drop_repeats(Sample *sample, const uint64_t *groups)
{
    uint64_t *keys = ALLOCATE(uint64_t, sample->count);
    int32_t *order = ALLOCATE(int32_t, sample->count);
    int32_t kept = 0;

    for (int32_t i = 0; i < sample->count; i++) {
        keys[i] = groups[sample->rows[i]];
        order[i] = i;
    }
    sort_keys(keys, order, sample->count);
    for (int32_t i = 1; i < sample->count; i++)
        if (keys[i] == keys[i - 1])
            sample->raw[order[i]] = NULL;
    for (int32_t i = 0; i < sample->count; i++)
        if (sample->raw[i]) {
            sample->rows[kept] = sample->rows[i];
            sample->raw[kept++] = sample->raw[i];
        }
    sample->count = kept;
    memory_release(order);
    memory_release(keys);
}

double *sample_field(const Sample *sample, Field field)
{
    double *values = ALLOCATE(double, sample->count);

    for (int32_t i = 0; i < sample->count; i++) {
        const uint64_t bits = field_bits(sample->raw[i], field);

        __builtin_prefetch(sample->raw[LESSER(i + PREFETCH_ROWS, sample->count - 1)] +
                           field.offset);
        if (field.type != FIELD_KEY)
            values[i] = bits_double(bits);
        else
            values[i] = bits == CATEGORY_MISSING ? NAN : hash_fraction(hash_mix(bits));
    }
    return values;
}

double *sample_values(const Sample *sample, const double *by_row)
{
    double *values = ALLOCATE(double, sample->count);

    for (int32_t i = 0; i < sample->count; i++)
        values[i] = by_row[sample->rows[i]];
    return values;
}

Ordered order_by(const double *values, int32_t count)
{
    uint64_t *keys = ALLOCATE(uint64_t, count);
    int32_t *order = ALLOCATE(int32_t, count);
    int32_t found = 0;

    for (int32_t i = 0; i < count; i++)
        if (!isnan(values[i])) {
            keys[found] = ordered_bits(double_bits(values[i]));
            order[found++] = i;
        }
    sort_keys(keys, order, found);
    for (int32_t i = 0; i < found; i++)
        keys[i] = double_bits(ordered_number(keys[i]));
    return (Ordered){(double *)keys, order, found};
}

void ordered_release(Ordered ordered)
{
    memory_release(ordered.values);
    memory_release(ordered.indexes);
}

Pairs pairs_create(int32_t most)
{
    return (Pairs){.items = memory_allocate(most, sizeof(int32_t[2]))};
}

Pairs equal_pairs(Ordered ordered, int32_t most_rows)
{
    Pairs pairs = pairs_create(ordered.present);

    for (int32_t first = 0, end; first < ordered.present; first = end) {
        end = run_end(ordered, first);
        for (int32_t i = first + 1; end - first <= most_rows && i < end; i++)
            pairs_add(&pairs, ordered.indexes[i - 1], ordered.indexes[i]);
    }
    return pairs;
}

/* Sizes differ by their absolute difference, which a few extreme values do not rule. */
static double distance_between(double a, double b, Distance distance)
{
    if (distance == BY_EQUALITY)
        return double_bits(a) != double_bits(b);
    return isfinite(a - b) ? fabs(a - b) : 0.0;
}

double likeness(Pairs pairs, const double *values, Distance distance)
{
    double paired = 0.0;
    double by_chance = 0.0;
    int32_t differing = 0;

    for (int32_t i = 0; i < pairs.count; i++) {
        const double own = values[pairs.items[i][0]];
        const uint64_t other = (hash_mix(i + 1) >> 32) * (uint64_t)pairs.count >> 32;
        const double apart = distance_between(own, values[pairs.items[other][1]], distance);

        paired += distance_between(own, values[pairs.items[i][1]], distance);
        by_chance += apart;
        differing += apart > 0.0;
    }
    if (differing < LEAST_DIFFERING_PAIRS || isinf(by_chance))
        return 0.0;

    const double ratio = paired / by_chance;
    return 1.0 - (distance == BY_SIZE ? ratio * ratio : ratio);
}
