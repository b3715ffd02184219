/*
 * The histogram kernel, where most of the time goes.
 *
 * One block on each multiprocessor counts a *strip* of WIDTH features in shared memory, in 32-bit
 * cells, the only kind with a native atomic add. Cells lie [word][bin][feature], so a cell's bank
 * depends on its feature and not on its bin. A lane loads eight bytes of a row, and the rows that
 * share a warp take their bytes in different orders: with 32 features or more, the lanes then add
 * to 32 different banks, whatever the data. Before a cell can overflow, the block adds its cells to
 * the leaf's 64-bit histogram and clears them.
 *
 * Leaves differ greatly in size, and only the device knows their sizes. So the step's work is laid
 * end to end, strip by strip and leaf by leaf, and each block takes an equal stretch of it.
 */
#include "engine/objective/gradient.h"
#include "engine/tree/split.h"
#include "launch.cuh"

constexpr int THREADS = 1024;
constexpr int ROWS_IN_FLIGHT = 4;

/* The features of a row that one lane counts. */
constexpr int PART = 8;

/* A flush takes about as long as counting this many rows. */
constexpr int64_t FLUSH_ROWS = 1024;

/* Fewer rows than this go straight to the 64-bit cells. */
constexpr int32_t DIRECT_ROWS = 48;

/* A stretch of one leaf's rows, and one strip. */
struct Stretch {
    const ShardView *shard;
    const Bins *bins; /* the shared ones or the fit's, whichever hold the strip */
    int32_t output;
    int32_t entry;
    int32_t strip;
    const uint32_t *gradients;
    const ListedRow *list; /* null at the root, where every row is visited */
    int32_t first;
    int32_t end;
};

/* Past its end a stretch repeats its last row, so that no load needs a branch. */
template <bool ROOT>
static __device__ __forceinline__ ListedRow stretch_row(const Stretch &stretch, int32_t index)
{
    const uint32_t at = LESSER(index, stretch.end - 1);
    if (ROOT)
        return {(int32_t)at, __ldg(stretch.gradients + at)};

    const uint2 listed = __ldg((const uint2 *)(stretch.list + at));
    return {(int32_t)listed.x, listed.y};
}

/* The first of this lane's features, within a strip. */
template <int WIDTH> static __device__ __forceinline__ unsigned own_part()
{
    return threadIdx.x % (WIDTH / PART) * PART;
}

/* Adds a part of a row to the 64-bit cells. */
static __device__ __forceinline__ void add_directly(const Stretch &stretch, int32_t first,
                                                    ListedRow row)
{
    const ShardView *shard = stretch.shard;
    const Sums sums = row_sums(shard, stretch.output, row.row, row.gradient);
    const uint8_t *bins = stretch.bins->rows + (int64_t)row.row * stretch.bins->row_stride;

    ROLLED
    for (int32_t feature = first; feature < LESSER(first + PART, shard->data.feature_count);
         feature++) {
        int64_t *cell =
            shard->tree.fresh +
            feature_words(shard, stretch.entry, &shard->data.features[feature]) +
            (int64_t)bins[feature - stretch.bins->first_in_row] * shard->data.cell_words;
        shared_add(&cell[WORD_GRADIENT], sums.gradient);
        shared_add(&cell[WORD_COUNT], 1);
        if (shard->data.cell_words == 3)
            shared_add(&cell[WORD_HESSIAN], sums.hessian);
    }
}

/* Adds the wide rows among this lane's `count` that start at `index`, or all of them. */
template <int WIDTH, bool ROOT>
static __device__ __forceinline__ void add_rows_directly(const Stretch &stretch, int32_t index,
                                                         int count, bool all)
{
    ROLLED
    for (; count > 0 && index < stretch.end; count--, index += THREADS / (WIDTH / PART)) {
        const ListedRow row = stretch_row<ROOT>(stretch, index);
        if (all ? row.gradient != GRADIENT_SKIPPED : row.gradient == GRADIENT_WIDE)
            add_directly(stretch, stretch.strip * WIDTH + (int32_t)own_part<WIDTH>(), row);
    }
}

/* A row that is not narrow adds zeros. */
template <int WIDTH, int WORDS>
static __device__ __forceinline__ void count_part(uint2 bins, uint32_t packed)
{
    constexpr int PLANE = BIN_LIMIT * WIDTH;
    const unsigned twist = threadIdx.x / (WARP / PART) % PART;
    const uint32_t twisted[2] = {__byte_perm(bins.x, bins.y, 0x3210 ^ twist * 0x1111),
                                 __byte_perm(bins.x, bins.y, 0x7654 ^ twist * 0x1111)};
    const bool narrow = is_narrow(packed);
    const int32_t gradient = narrow ? narrow_gradient(packed) : 0;
    const int32_t hessian = narrow ? (int32_t)narrow_hessian(packed) : 0;

    UNROLLED
    for (unsigned i = 0; i < PART; i++) {
        const uint32_t bin = __byte_perm(twisted[i / 4], 0, 0x4440 + i % 4);
        /* Reckoned in bytes, a cell's address takes one instruction. */
        const uint32_t offset = bin * (WIDTH * 4) + (own_part<WIDTH>() + (i ^ twist)) * 4;
        int32_t *cell = (int32_t *)((char *)dynamic_shared + offset);

        atomicAdd(cell + WORD_GRADIENT * PLANE, gradient);
        atomicAdd(cell + WORD_COUNT * PLANE, (int32_t)narrow);
        if (WORDS == 3)
            atomicAdd(cell + WORD_HESSIAN * PLANE, hessian);
    }
}

/* The list is read a turn ahead of the bins, so that a turn waits for memory only once. */
template <int WIDTH, int WORDS, bool ROOT>
static __device__ __forceinline__ void count_rows(const Stretch &stretch)
{
    constexpr int LANES = WIDTH / PART;
    constexpr int ROWS = THREADS / LANES;
    constexpr int TURN = ROWS * ROWS_IN_FLIGHT;
    const RowBins parts = {stretch.bins->rows +
                               (stretch.strip * WIDTH - stretch.bins->first_in_row) +
                               own_part<WIDTH>(),
                           (uint32_t)stretch.bins->row_stride};
    int32_t index = stretch.first + (int)(threadIdx.x / LANES);
    ListedRow next[ROWS_IN_FLIGHT];

    UNROLLED
    for (int i = 0; i < ROWS_IN_FLIGHT; i++)
        next[i] = stretch_row<ROOT>(stretch, index + i * ROWS);
    for (; index < stretch.end; index += TURN) {
        uint2 bins[ROWS_IN_FLIGHT];
        uint32_t packed[ROWS_IN_FLIGHT];
        bool any_wide = false;

        UNROLLED
        for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
            bins[i] = __ldg((const uint2 *)row_bins_at(parts, next[i].row));
            packed[i] = next[i].gradient;
        }
        UNROLLED
        for (int i = 0; i < ROWS_IN_FLIGHT; i++)
            next[i] = stretch_row<ROOT>(stretch, index + TURN + i * ROWS);
        UNROLLED
        for (int i = 0; i < ROWS_IN_FLIGHT; i++) {
            any_wide |= packed[i] == GRADIENT_WIDE;
            count_part<WIDTH, WORDS>(bins[i],
                                     index + i * ROWS < stretch.end ? packed[i] : GRADIENT_SKIPPED);
        }
        if (any_wide)
            add_rows_directly<WIDTH, ROOT>(stretch, index, ROWS_IN_FLIGHT, false);
    }
}

/*
 * Four lanes fill a 32-byte sector of one feature's histogram. The cells of the padding that ends
 * the last strip are never cleared, and never read: a block meets the strips in order.
 */
template <int WIDTH, int WORDS> static __device__ __forceinline__ void flush(const Stretch &stretch)
{
    const ShardView *shard = stretch.shard;
    const int slot = (int)threadIdx.x / 4 % WIDTH;
    const int32_t feature = stretch.strip * WIDTH + slot;
    if (feature >= shard->data.feature_count)
        return;

    const BinnedFeature *binned = &shard->data.features[feature];
    const int words = binned->bins * WORDS;
    int64_t *histogram = shard->tree.fresh + feature_words(shard, stretch.entry, binned);

    for (int word = (int)(threadIdx.x / (4 * WIDTH) * 4 + threadIdx.x % 4); word < words;
         word += THREADS / WIDTH) {
        int32_t *cell = dynamic_shared + (word % WORDS * BIN_LIMIT + word / WORDS) * WIDTH + slot;
        const int32_t sum = *cell;
        if (sum == 0)
            continue;
        *cell = 0;
        shared_add(&histogram[word],
                   word % WORDS == WORD_GRADIENT ? (int64_t)sum : (int64_t)(uint32_t)sum);
    }
}

template <int WIDTH, int WORDS, bool ROOT>
static __device__ __forceinline__ void count_stretch(Stretch stretch)
{
    const int32_t first = stretch.first;
    const int32_t length = stretch.end - first;
    if (length < DIRECT_ROWS) {
        /* Leaves start at different warps, which then wait for memory side by side. */
        const unsigned thread = (threadIdx.x + (unsigned)stretch.entry * 5 * WARP) % THREADS;
        add_rows_directly<WIDTH, ROOT>(stretch, first + (int)thread / (WIDTH / PART), 1, true);
        return;
    }

    const int32_t run = CEIL_DIV(length, CEIL_DIV(length, NARROW_ROWS));
    for (int32_t done = 0; done < length; done += run) {
        stretch.first = first + done;
        stretch.end = first + LESSER(done + run, length);
        count_rows<WIDTH, WORDS, ROOT>(stretch);
        __syncthreads();
        flush<WIDTH, WORDS>(stretch);
        __syncthreads();
    }
}

/* A leaf's share of the work: its rows, after an allowance for its flush. */
static __device__ __forceinline__ int32_t allowance(int32_t rows)
{
    return LESSER(rows, (int32_t)FLUSH_ROWS / 16) * 16;
}

/* With one lane and shared bins, every address is a constant, which leaves the loop its registers.
 */
template <int WIDTH, int WORDS, bool ROOT, bool PLAIN>
static __global__ void __launch_bounds__(THREADS, 1)
    build_histograms(ARGUMENT Lanes lanes, bool of_fit, int32_t step)
{
    const ShardView shard = PLAIN ? lanes.first : own_lane(lanes);
    const Bins bins = !PLAIN && of_fit ? shard.fit.bins : shard.data.bins;
    const int32_t output = shard.tree.output;
    const int32_t entries = ROOT ? !shard.fit.control->has_stopped : shard.tree.plan->build_count;
    const int32_t *lengths = step_list_lengths(&shard, step);
    const int lane = (int)threadIdx.x % WARP;

    /* Routing will count the next step's rows from zero. */
    for (int32_t entry = (int32_t)threadIdx.x; blockIdx.x == 0 && entry < shard.tree.max_batch;
         entry += THREADS)
        step_list_lengths(&shard, step + 1)[entry] = 0;

    int64_t strip_work = 0;
    for (int32_t entry = lane; entry < entries; entry += WARP) {
        const int32_t rows = ROOT ? shard.data.rows : lengths[entry];
        strip_work += (int64_t)rows + allowance(rows);
    }
    for (int distance = 1; distance < WARP; distance *= 2)
        strip_work += __shfl_xor_sync(ALL_LANES, strip_work, distance);

    const int64_t work = strip_work * (bins.row_stride / WIDTH);
    const int64_t share = GREATER(CEIL_DIV(work, gridDim.x), 2 * FLUSH_ROWS);
    const int64_t begin = share * blockIdx.x;
    const int64_t end = LESSER(begin + share, work);
    if (begin >= end)
        return;

    for (int cell = (int)threadIdx.x; cell < WORDS * BIN_LIMIT * WIDTH; cell += THREADS)
        dynamic_shared[cell] = 0;
    __syncthreads();

    int32_t strip = (int32_t)(begin / strip_work);
    int32_t entry = 0;
    int64_t at = strip * strip_work;

    for (strip += bins.first_in_row / WIDTH; at < end;) {
        const int32_t rows = ROOT ? shard.data.rows : lengths[entry];
        at += allowance(rows);
        if (at + rows > begin && at < end)
            count_stretch<WIDTH, WORDS, ROOT>(
                {&shard, &bins, output, entry, strip,
                 shard.fit.gradients + output_start(&shard, output),
                 ROOT ? nullptr : shard.tree.listed + shard.tree.batch[entry].list_start,
                 (int32_t)GREATER(begin - at, 0), (int32_t)LESSER(end - at, rows)});
        at += rows;
        if (++entry == entries) {
            entry = 0;
            strip++;
        }
    }
}

static size_t cell_bytes(int32_t width, int32_t cell_words)
{
    return sizeof(int32_t) * cell_words * BIN_LIMIT * width;
}

/* Wider strips read memory more efficiently, so they win unless they bring much more padding. */
StripShape gpu_strip_shape(Device *device, int32_t feature_count, int32_t cell_words)
{
    const size_t room = device->shared_bytes;
    if (cell_bytes(64, cell_words) <= room &&
        8 * ROUND_UP(feature_count, 64) <= 9 * ROUND_UP(feature_count, 32))
        return {64, 64};
    return cell_bytes(32, cell_words) <= room && feature_count > 16 ? StripShape{32, 32}
                                                                    : StripShape{16, 16};
}

template <int WIDTH, bool PLAIN> static auto histogram_kernel(int32_t cell_words, bool root)
{
    if (cell_words == 2)
        return root ? build_histograms<WIDTH, 2, true, PLAIN>
                    : build_histograms<WIDTH, 2, false, PLAIN>;
    return root ? build_histograms<WIDTH, 3, true, PLAIN>
                : build_histograms<WIDTH, 3, false, PLAIN>;
}

static void build_part(Device *device, const Lanes *lanes, bool of_fit, GrowStep step)
{
    const BinnedData *data = &lanes->first.data;
    const int32_t width = data->strip.width;
    const bool is_plain = !of_fit && lane_count(lanes) == 1 && lanes->fits[0] == 0;
    const auto pick =
        width == 64   ? (is_plain ? histogram_kernel<64, true> : histogram_kernel<64, false>)
        : width == 32 ? (is_plain ? histogram_kernel<32, true> : histogram_kernel<32, false>)
                      : histogram_kernel<16, false>;
    const LaunchShape shape = {
        dim3(blocks_a_lane(device, lanes, INT32_MAX, 1), 1, lane_count(lanes)), THREADS,
        cell_bytes(width, data->cell_words)};

    launch(device, pick(data->cell_words, step.index == 0), shape, *lanes, of_fit, step.index);
}

void gpu_build_histograms(Device *device, const Lanes *lanes, GrowStep step)
{
    if (lanes->first.data.bins.row_features > 0)
        build_part(device, lanes, false, step);
    if (lanes->first.fit.bins.row_features > 0)
        build_part(device, lanes, true, step);
}

/* A thread writes 32 bytes of a row, a whole sector, or all of a row that is shorter. */
static __global__ void transpose_bins(ARGUMENT ShardView shard, ARGUMENT Bins bins)
{
    const int32_t first = (int32_t)blockIdx.y * 32;

    FOR_EACH (row, shard.data.rows)
        for (int32_t at = first; at < LESSER(first + 32, bins.row_stride); at += 16) {
            uint32_t words[4] = {};
            UNROLLED
            for (int i = 0; i < 16; i++)
                if (at + i < bins.row_features)
                    words[i / 4] |=
                        (uint32_t)feature_column_bins(&shard, bins.first_in_row + at + i)[row]
                        << (i % 4 * 8);
            *(uint4 *)(bins.rows + row * bins.row_stride + at) = {words[0], words[1], words[2],
                                                                  words[3]};
        }
}

void gpu_transpose_bins(Device *device, const ShardView *shard, const Bins *bins)
{
    LaunchShape shape = spread(device, shard->data.rows);
    shape.blocks.y = CEIL_DIV(bins->row_stride, 32);
    launch(device, transpose_bins, shape, *shard, *bins);
}

static __global__ void add_words(int64_t *total, const int64_t *part, int64_t words)
{
    FOR_EACH (word, words)
        total[word] += part[word];
}

void gpu_add_words(Device *device, int64_t *total, const int64_t *part, int64_t words)
{
    launch(device, add_words, spread(device, words), total, part, words);
}
