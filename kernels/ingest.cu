/* From raw rows to bins. */
#include "launch.cuh"

/* A thread takes a row and walks along it, so the first-level cache serves its next fields. */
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

static __global__ void number_equal_rows(ARGUMENT EqualRows table)
{
    FOR_EACH (row, table.rows)
        number_equal_row(&table, row);
}

void gpu_number_equal_rows(Device *device, EqualRows table)
{
    launch(device, number_equal_rows, spread(device, table.rows), table);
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
 * A block bins a few features, a tile of rows at a time. Neighbouring threads take neighbouring
 * features, which usually lie together in a row. Each feature's cuts have two banks of shared
 * memory to themselves, so the searches never get in each other's way. The tile is then written out
 * by column.
 */
constexpr int TILE_RULES = 16;
constexpr int TILE_ROWS = BLOCK;

static __global__ void bin_rows(RawRows rows, const BinRule *__restrict__ rules, int32_t rule_count,
                                uint8_t *__restrict__ columns, int64_t stride)
{
    __shared__ double cuts[BIN_LIMIT - 1][TILE_RULES];
    __shared__ uint8_t tile[TILE_RULES][TILE_ROWS + 4];

    const int64_t first_rule = (int64_t)blockIdx.y * TILE_RULES;
    const int width = (int)LESSER(rule_count - first_rule, TILE_RULES);
    const int own = (int)threadIdx.x % TILE_RULES;
    const BinRule *given = &rules[first_rule + LESSER(own, width - 1)];
    const Field field = given->field;

    for (int cut = (int)threadIdx.x / TILE_RULES; cut < BIN_LIMIT - 1; cut += BLOCK / TILE_RULES)
        cuts[cut][own] = given->cuts[cut];

    for (int64_t first = (int64_t)blockIdx.x * TILE_ROWS; first < rows.count;
         first += (int64_t)gridDim.x * TILE_ROWS) {
        const int height = (int)LESSER(rows.count - first, TILE_ROWS);

        __syncthreads();
        for (int row = (int)threadIdx.x / TILE_RULES; row < height; row += BLOCK / TILE_RULES)
            tile[own][row] = bin_among(&cuts[0][own], TILE_RULES,
                                       field_number(raw_row(rows, first + row), field));
        __syncthreads();
        for (int i = 0; i < width && (int)threadIdx.x < height; i++)
            columns[(first_rule + i) * stride + first + threadIdx.x] = tile[i][threadIdx.x];
    }
}

void gpu_bin_rows(Device *device, RawRows rows, const BinRule *rules, int32_t rule_count,
                  uint8_t *columns, int64_t stride)
{
    if (rule_count == 0)
        return;

    /* A block has many tiles, since its cuts are larger than a tile's rows. */
    const int32_t strips = CEIL_DIV(rule_count, TILE_RULES);
    LaunchShape shape = spread(device, rows.count, CEIL_DIV(24, strips));

    shape.blocks.y = strips;
    launch(device, bin_rows, shape, rows, rules, rule_count, columns, stride);
}
