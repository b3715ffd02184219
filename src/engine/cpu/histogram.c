/*
 * Histograms on the CPU.
 *
 * A task is a run of one leaf's rows and one strip of features. It gathers the strip for a block of
 * rows, then counts the block a tile of eight features at a time, so that the cells being added to
 * stay in the first-level cache. Cells are narrow: one add takes a row's gradient, count and
 * hessian together. They are widened into the leaf's histogram when the task ends.
 */
#include "engine/cpu/cpu.h"

#include <sched.h>
#include <stdatomic.h>

#include "engine/cpu/prefixes.h"
#include "engine/objective/gradient.h"
#include "engine/support/thread_pool.h"
#include "engine/support/threads.h"

#define BLOCK_ROWS 1024
#define PREFETCH_ROWS 24
#define TILES (CPU_STRIP / CPU_TILE)
#define CACHE_LINE 64

/* A fetch stalls until its page is found, and the processor can look for several at once. */
#define BURST_ROWS 4

/*
 * A leaf's histogram is locked a section at a time, so that threads follow each other through it.
 */
#define SECTION_FEATURES 32
#define LOCKS 256

/* Under this many rows, widening narrow cells costs more than they save. */
#define DIRECT_ROWS 256
#define LEAST_RUN_ROWS 2048

/* Gradient, count, hessian and a spare. Without a hessian, the first two share a uint64_t. */
typedef uint32_t NarrowCell __attribute__((vector_size(16)));

typedef struct Workspace {
    union {
        uint64_t pairs[CPU_STRIP][BIN_LIMIT];
        NarrowCell triples[CPU_STRIP][BIN_LIMIT];
    } cells;
    union {
        uint64_t pairs[BLOCK_ROWS];
        NarrowCell triples[BLOCK_ROWS];
    } addends;
    uint8_t bins[TILES][BLOCK_ROWS + 8][CPU_TILE]; /* the extra line staggers the tiles in cache */
    ListedRow rows[BLOCK_ROWS + PREFETCH_ROWS];
} Workspace;

typedef struct Task {
    const ShardView *shard;
    int32_t output;
    int32_t entry;
    const ListedRow *list; /* NULL at the root, where every row is visited */
    int32_t first;
    int32_t end;
    int32_t first_feature;
    int32_t feature_count;
    atomic_flag *locks;
} Task;

/* Locks the section that starts at this feature of the task's strip. */
static atomic_flag *lock_section(const Task *task, int32_t first)
{
    const int32_t sections = CEIL_DIV(task->shard->data.feature_count, SECTION_FEATURES);
    const int32_t section = (task->first_feature + first) / SECTION_FEATURES;
    atomic_flag *flag = &task->locks[(task->entry * sections + section) % LOCKS];

    while (atomic_flag_test_and_set_explicit(flag, memory_order_acquire))
        sched_yield();
    return flag;
}

static void unlock(atomic_flag *flag)
{
    atomic_flag_clear_explicit(flag, memory_order_release);
}

PORTABLE ListedRow task_row(const Task *task, int32_t index)
{
    if (task->list)
        return task->list[index];
    return (ListedRow){index,
                       task->shard->fit.gradients[output_start(task->shard, task->output) + index]};
}

PORTABLE const uint8_t *task_strip(const Task *task, int32_t row)
{
    return row_bins_at(feature_row_bins(task->shard, task->first_feature), (uint32_t)row);
}

PORTABLE void add_tile_directly(const Task *task, int words, int32_t first, const ListedRow *rows,
                                int32_t count)
{
    const ShardView *shard = task->shard;
    const BinnedFeature *features = shard->data.features + task->first_feature + first;
    const int32_t width = LESSER(task->feature_count - first, CPU_TILE);
    int64_t *cells[CPU_TILE];

    for (int32_t i = 0; i < width; i++)
        cells[i] = shard->tree.fresh + feature_words(shard, task->entry, &features[i]);
    for (int32_t r = 0; r < count; r++) {
        const Sums sums = row_sums(shard, task->output, rows[r].row, rows[r].gradient);
        const uint8_t *bins = task_strip(task, rows[r].row) + first;
        for (int32_t i = 0; i < width; i++) {
            int64_t *cell = cells[i] + (int64_t)bins[i] * words;
            cell[WORD_GRADIENT] += sums.gradient;
            cell[WORD_COUNT] += 1;
            if (words == 3)
                cell[WORD_HESSIAN] += sums.hessian;
        }
    }
}

/* Adds rows straight to the 64-bit cells. */
PORTABLE void add_directly(const Task *task, int words, const ListedRow *rows, int32_t count)
{
    for (int32_t section = 0; section < task->feature_count; section += SECTION_FEATURES) {
        const int32_t end = LESSER(section + SECTION_FEATURES, task->feature_count);
        atomic_flag *flag = lock_section(task, section);
        for (int32_t first = section; first < end; first += CPU_TILE)
            add_tile_directly(task, words, first, rows, count);
        unlock(flag);
    }
}

/* Puts the block's narrow rows in the workspace and returns their number; adds the wide ones. */
PORTABLE int32_t gather_block(const Task *task, int words, Workspace *space, int32_t first)
{
    const int32_t end = LESSER(first + BLOCK_ROWS, task->end);
    const int32_t tiles = CEIL_DIV(task->feature_count, CPU_TILE);
    int32_t count = 0;

    for (int32_t i = first; i < end; i++) {
        const ListedRow row = task_row(task, i);
        space->rows[count] = row;
        count += is_narrow(row.gradient);
        if (row.gradient == GRADIENT_WIDE)
            add_directly(task, words, &row, 1);
    }
    memset(space->rows + count, 0, PREFETCH_ROWS * sizeof(ListedRow));

    const uint8_t *strips = task_strip(task, 0);
    const int64_t stride = feature_row_bins(task->shard, task->first_feature).stride;
    for (int32_t i = 0; i < count; i++) {
        const uint8_t *ahead = strips + space->rows[i + PREFETCH_ROWS].row * stride;
        const uint8_t *strip = strips + space->rows[i].row * stride;
        const uint32_t packed = space->rows[i].gradient;
        const uint32_t gradient = (uint32_t)narrow_gradient(packed);

        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + (int64_t)tiles * CPU_TILE - 1);
        UNROLLED
        for (int64_t tile = 0; tile < TILES; tile++)
            if (tile < tiles)
                memcpy(space->bins[tile][i], strip + tile * CPU_TILE, CPU_TILE);
        if (words == 2)
            space->addends.pairs[i] = (uint64_t)gradient << 32 | 1;
        else
            space->addends.triples[i] = (NarrowCell){gradient, 1, narrow_hessian(packed), 0};
    }
    return count;
}

PORTABLE void count_rows(Workspace *space, int words, int64_t tile, int32_t width, int64_t first,
                         int64_t end)
{
    uint64_t(*pairs)[BIN_LIMIT] = space->cells.pairs + tile * CPU_TILE;
    NarrowCell(*triples)[BIN_LIMIT] = space->cells.triples + tile * CPU_TILE;

#pragma GCC unroll 4
    for (int64_t i = first; i < end; i++) {
        const uint8_t *bins = space->bins[tile][i];
        if (words == 2) {
            const uint64_t pair = space->addends.pairs[i];
            for (int32_t feature = 0; feature < width; feature++)
                pairs[feature][bins[feature]] += pair;
        } else {
            const NarrowCell triple = space->addends.triples[i];
            for (int32_t feature = 0; feature < width; feature++)
                triples[feature][bins[feature]] += triple;
        }
    }
}

/*
 * Counting needs no memory traffic, so meanwhile it fetches the next block, which starts at `next`.
 * Each tile fetches its share.
 */
PORTABLE void count_tile(const Task *task, Workspace *space, int words, int32_t tile, int32_t width,
                         int32_t count, int32_t next)
{
    const int32_t tiles = CEIL_DIV(task->feature_count, CPU_TILE);
    const int32_t turn = tiles * BURST_ROWS;
    const int32_t second_line = task->feature_count > CACHE_LINE ? CACHE_LINE : 0;
    const uint8_t *strips = task_strip(task, 0);
    const int64_t stride = feature_row_bins(task->shard, task->first_feature).stride;
    int64_t upcoming = next + (int64_t)tile * (count / turn) * BURST_ROWS;
    int64_t i = 0;

    for (; i + turn <= count && upcoming + BURST_ROWS <= task->end; i += turn) {
        for (int burst = 0; burst < BURST_ROWS; burst++, upcoming++) {
            const uint8_t *strip = strips + task_row(task, (int32_t)upcoming).row * stride;
            __builtin_prefetch(strip, 0, 2);
            __builtin_prefetch(strip + second_line, 0, 2);
        }
        count_rows(space, words, tile, width, i, i + turn);
    }
    count_rows(space, words, tile, width, i, count);
}

PORTABLE void widen_feature(const Task *task, int words, const Workspace *space, int32_t i)
{
    const BinnedFeature *feature = &task->shard->data.features[task->first_feature + i];
    const int32_t bins = feature->bins;
    int64_t *cell = task->shard->tree.fresh + feature_words(task->shard, task->entry, feature);

    for (int32_t bin = 0; bin < bins; bin++, cell += words) {
        if (words == 2) {
            cell[WORD_GRADIENT] += (int64_t)space->cells.pairs[i][bin] >> 32;
            cell[WORD_COUNT] += (uint32_t)space->cells.pairs[i][bin];
        } else {
            cell[WORD_GRADIENT] += (int32_t)space->cells.triples[i][bin][WORD_GRADIENT];
            cell[WORD_COUNT] += space->cells.triples[i][bin][WORD_COUNT];
            cell[WORD_HESSIAN] += space->cells.triples[i][bin][WORD_HESSIAN];
        }
    }
}

PORTABLE void widen(const Task *task, int words, const Workspace *space)
{
    for (int32_t section = 0; section < task->feature_count; section += SECTION_FEATURES) {
        const int32_t end = LESSER(section + SECTION_FEATURES, task->feature_count);
        atomic_flag *flag = lock_section(task, section);
        for (int32_t i = section; i < end; i++)
            widen_feature(task, words, space, i);
        unlock(flag);
    }
}

PORTABLE void run_task_with(const Task *task, int words, Workspace *space)
{
    if (task->list && task->end - task->first < DIRECT_ROWS) {
        add_directly(task, words, task->list + task->first, task->end - task->first);
        return;
    }

    for (int32_t i = 0; i < task->feature_count; i++) {
        const size_t bins = (size_t)task->shard->data.features[task->first_feature + i].bins;
        if (words == 2)
            memset(space->cells.pairs[i], 0, bins * sizeof(uint64_t));
        else
            memset(space->cells.triples[i], 0, bins * sizeof(NarrowCell));
    }
    for (int32_t first = task->first; first < task->end; first += BLOCK_ROWS) {
        const int32_t count = gather_block(task, words, space, first);
        const int32_t next = first + LESSER(BLOCK_ROWS, task->end - first);
        int32_t tile = 0;
        for (; tile < task->feature_count / CPU_TILE; tile++)
            count_tile(task, space, words, tile, CPU_TILE, count, next);
        if (task->feature_count % CPU_TILE)
            count_tile(task, space, words, tile, task->feature_count % CPU_TILE, count, next);
    }
    widen(task, words, space);
}

VECTORISED static void run_task(Task task, Workspace *space)
{
    if (task.shard->data.cell_words == 2)
        run_task_with(&task, 2, space);
    else
        run_task_with(&task, 3, space);
}

/* A step's tasks: each leaf's rows are cut into runs, and each run meets each strip. */
typedef struct Tasks {
    const ShardView *shard;
    int32_t output;
    bool is_root;
    const int32_t *lengths;
    int32_t strips;
    atomic_flag locks[LOCKS];
    int32_t runs_before[MAX_LEAVES / 2 + 1];
} Tasks;

static void run_tasks(void *context, Span span)
{
    Tasks *tasks = context;
    const ShardView *shard = tasks->shard;

    for (int32_t index = span.first, entry = 0; index < span.end; index++) {
        const int32_t strip = index % tasks->strips;
        while (tasks->runs_before[entry + 1] <= index / tasks->strips)
            entry++;

        const int32_t runs = tasks->runs_before[entry + 1] - tasks->runs_before[entry];
        const int32_t run = index / tasks->strips - tasks->runs_before[entry];
        const Task task = {
            .shard = shard,
            .output = tasks->output,
            .entry = entry,
            .list =
                tasks->is_root ? NULL : shard->tree.listed + shard->tree.batch[entry].list_start,
            .first = (int32_t)part_start(tasks->lengths[entry], run, runs),
            .end = (int32_t)part_start(tasks->lengths[entry], run + 1, runs),
            .first_feature = strip * CPU_STRIP,
            .feature_count = LESSER(CPU_STRIP, shard->data.feature_count - strip * CPU_STRIP),
            .locks = tasks->locks,
        };
        run_task(task, thread_scratch(sizeof(Workspace)));
    }
}

void cpu_build_histograms(Device *device, const Lanes *lanes, GrowStep step)
{
    const ShardView *shard = &lanes->first;
    const bool is_root = step.index == 0;
    const int32_t entries = is_root ? 1 : shard->tree.plan->build_count;
    Tasks tasks = {.shard = shard,
                   .output = shard->tree.output,
                   .is_root = is_root,
                   .lengths = is_root ? &shard->data.rows : step_list_lengths(shard, step.index),
                   .strips = CEIL_DIV(shard->data.feature_count, CPU_STRIP)};

    int64_t rows = 0;
    for (int32_t entry = 0; entry < entries; entry++)
        rows += is_counted_late(shard, step, entry) ? 0 : tasks.lengths[entry];

    /* Runs short enough to share out evenly, and long enough to pay for widening. */
    const int32_t parts = thread_pool_parts(rows * shard->data.feature_count);
    const int64_t run =
        LESSER(GREATER(CEIL_DIV(rows * tasks.strips, parts), LEAST_RUN_ROWS), NARROW_ROWS);
    for (int32_t entry = 0; entry < entries; entry++)
        tasks.runs_before[entry + 1] =
            tasks.runs_before[entry] + (is_counted_late(shard, step, entry)
                                            ? 0
                                            : (int32_t)CEIL_DIV(tasks.lengths[entry], run));

    const int32_t count = tasks.runs_before[entries] * tasks.strips;
    thread_pool_run(count, parts == 1 ? 1 : LESSER(count, MOST_PARTS), run_tasks, &tasks);
}
