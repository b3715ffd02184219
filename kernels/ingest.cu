/*
 * From raw rows to bins. A thread takes a row and walks along it: the first-level cache serves its
 * next fields, and the lanes of a warp search the same feature's cuts together.
 */
#include "launch.cuh"

static __global__ void hash_rows(RawRows rows, const Field *fields, int32_t field_count,
                                 uint64_t *hashes)
{
    FOR_EACH (row, rows.count)
        hashes[row] = row_hash(raw_row(rows, row), fields, field_count);
}

void gpu_hash_rows(Device *device, RawRows rows, const Field *fields, int32_t field_count,
                   uint64_t *hashes)
{
    launch(device, hash_rows, spread(device, rows.count, 4), rows, fields, field_count, hashes);
}

static __global__ void read_field(RawRows rows, Field field, uint64_t *bits)
{
    FOR_EACH (row, rows.count)
        bits[row] = field_bits(raw_row(rows, row), field);
}

void gpu_read_field(Device *device, RawRows rows, Field field, uint64_t *bits)
{
    launch(device, read_field, spread(device, rows.count), rows, field, bits);
}

static __global__ void gather_rows(RawRows rows, const int32_t *picks, RawRows picked)
{
    const int64_t words = rows.row_bytes / 4;
    FOR_EACH (word, picked.count * words)
        ((uint32_t *)picked.bytes)[word] =
            ((const uint32_t *)raw_row(rows, picks[word / words]))[word % words];
}

void gpu_gather_rows(Device *device, RawRows rows, const int32_t *picks, RawRows picked)
{
    launch(device, gather_rows, spread(device, (int64_t)picked.count * rows.row_bytes / 4), rows,
           picks, picked);
}

static __global__ void find_distinct(RawRows rows, ARGUMENT DistinctTable distinct)
{
    FOR_EACH (row, rows.count)
        for (int32_t field = 0; field < distinct.field_count; field++)
            distinct_insert(&distinct, field, rows, row);
}

void gpu_find_distinct(Device *device, RawRows rows, DistinctTable distinct)
{
    launch(device, find_distinct, spread(device, rows.count, 4), rows, distinct);
}

/*
 * Long rows are shared out in runs of features, since a page holds too few of them to fill a card.
 */
constexpr int32_t RULES_A_THREAD = 32;

static __global__ void bin_rows(RawRows rows, const BinRule *__restrict__ rules, int32_t rule_count,
                                uint8_t *__restrict__ columns, int64_t stride)
{
    const int64_t first = (int64_t)blockIdx.y * RULES_A_THREAD;
    const int64_t end = LESSER(first + RULES_A_THREAD, rule_count);

    FOR_EACH (row, rows.count)
        for (int64_t rule = first; rule < end; rule++)
            columns[rule * stride + row] =
                bin_of(rules[rule].cuts, rule_value(&rules[rule], raw_row(rows, row)));
}

void gpu_bin_rows(Device *device, RawRows rows, const BinRule *rules, int32_t rule_count,
                  uint8_t *columns, int64_t stride)
{
    LaunchShape shape = spread(device, rows.count);
    shape.blocks.y = CEIL_DIV(rule_count, RULES_A_THREAD);
    if (rule_count > 0)
        launch(device, bin_rows, shape, rows, rules, rule_count, columns, stride);
}
