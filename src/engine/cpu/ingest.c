/* From raw rows to bins, on the CPU. */
#include "engine/cpu/cpu.h"

#include "engine/support/threads.h"

/* Rows that stay in the cache while each of their features is visited in turn. */
#define BLOCK_ROWS 256

/* In the steps of threads_for: to reach a row that is not in the cache, and to hash a field. */
#define ROW_WORK INT64_C(20)
#define HASH_WORK INT64_C(3)

void cpu_hash_rows(Device *device, RawRows rows, const Field *fields, int32_t field_count,
                   uint64_t *hashes)
{
#pragma omp parallel for num_threads(threads_for(rows.count *(ROW_WORK + HASH_WORK * field_count)))
    for (int32_t row = 0; row < rows.count; row++)
        hashes[row] = row_hash(raw_row(rows, row), fields, field_count);
}

void cpu_read_field(Device *device, RawRows rows, Field field, uint64_t *bits)
{
#pragma omp parallel for num_threads(threads_for(rows.count *ROW_WORK))
    for (int32_t row = 0; row < rows.count; row++)
        bits[row] = field_bits(raw_row(rows, row), field);
}

void cpu_gather_rows(Device *device, RawRows rows, const int32_t *picks, RawRows picked)
{
#pragma omp parallel for num_threads(threads_for(picked.count *(ROW_WORK + rows.row_bytes / 4)))
    for (int64_t i = 0; i < picked.count; i++)
        memcpy(picked.bytes + i * rows.row_bytes, raw_row(rows, picks[i]), (size_t)rows.row_bytes);
}

void cpu_find_distinct(Device *device, RawRows rows, DistinctTable distinct)
{
#pragma omp parallel for num_threads(threads_for(rows.count *HASH_WORK *distinct.field_count))
    for (int32_t row = 0; row < rows.count; row++)
        for (int32_t field = 0; field < distinct.field_count; field++)
            distinct_insert(&distinct, field, rows, row);
}

/* bin_of, with all the searches taking each step together: alone, each waits for its last load. */
VECTORISED static void bin_block(const double *cuts, const double *numbers, int32_t count,
                                 uint8_t *restrict bins)
{
    int64_t below[BLOCK_ROWS] = {0};

    for (int64_t step = BIN_LIMIT / 2; step > 0; step /= 2)
        for (int32_t i = 0; i < count; i++)
            below[i] += step & -(int64_t)(cuts[below[i] + step - 1] < numbers[i]);
    for (int32_t i = 0; i < count; i++)
        bins[i] = isnan(numbers[i]) ? 0 : (uint8_t)(below[i] + 1);
}

void cpu_bin_rows(Device *device, RawRows rows, const BinRule *rules, int32_t rule_count,
                  uint8_t *columns, int64_t stride)
{
#pragma omp parallel for num_threads(threads_for((int64_t)rows.count *rule_count))
    for (int32_t first = 0; first < rows.count; first += BLOCK_ROWS) {
        const int32_t count = LESSER(BLOCK_ROWS, rows.count - first);
        double numbers[BLOCK_ROWS];

        for (int64_t feature = 0; feature < rule_count; feature++) {
            for (int32_t i = 0; i < count; i++)
                numbers[i] = field_number(raw_row(rows, first + i), rules[feature].field);
            bin_block(rules[feature].cuts, numbers, count, columns + feature * stride + first);
        }
    }
}

void cpu_transpose_bins(Device *device, const ShardView *shard, const Bins *bins)
{
    const int64_t stride = bins->row_stride;

#pragma omp parallel for num_threads(threads_for(shard->data.rows *stride))
    for (int32_t first = 0; first < shard->data.rows; first += BLOCK_ROWS) {
        const int32_t end = LESSER(first + BLOCK_ROWS, shard->data.rows);
        for (int32_t feature = 0; feature < bins->row_features; feature++) {
            const uint8_t *column = feature_column_bins(shard, bins->first_in_row + feature);
            uint8_t *by_row = bins->rows + feature;
            for (int32_t row = first; row < end; row++)
                by_row[row * stride] = column[row];
        }
    }
}
