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

#include "engine/cpu/crew.h"
#include "engine/math/gradient.h"
#include "engine/math/split.h"
#include "engine/support/threads.h"

#define BLOCK_ROWS 1024
#define PREFETCH_ROWS 24
#define TILES (CPU_STRIP / CPU_TILE)
#define LOCKS 256

/* Under this many rows, widening narrow cells costs more than they save. */
#define DIRECT_ROWS 512
#define LEAST_RUN_ROWS 4096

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
    const Shard *shard;
    int32_t output;
    int32_t entry;
    const ListedRow *list; /* NULL at the root, where every row is visited */
    int32_t first;
    int32_t end;
    int32_t first_feature;
    int32_t feature_count;
    atomic_flag *lock; /* for this leaf's strip */
} Task;

static void lock(atomic_flag *flag)
{
    while (atomic_flag_test_and_set_explicit(flag, memory_order_acquire))
        sched_yield();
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
                       task->shard->gradients[output_start(task->shard, task->output) + index]};
}

PORTABLE const uint8_t *task_strip(const Task *task, int32_t row)
{
    return task->shard->bins.rows + (int64_t)row * task->shard->row_stride + task->first_feature;
}

/* Adds rows straight to the 64-bit cells. */
PORTABLE void add_directly(const Task *task, int words, const ListedRow *rows, int32_t count)
{
    const Shard *shard = task->shard;
    const int32_t feature_count = task->feature_count;
    int64_t *cells[CPU_STRIP];

    for (int32_t i = 0; i < feature_count; i++)
        cells[i] = shard->fresh +
                   feature_words(shard, task->entry, &shard->features[task->first_feature + i]);

    for (int32_t tile = 0; tile < feature_count; tile += CPU_TILE)
        for (int32_t r = 0; r < count; r++) {
            const Sums sums = row_sums(shard, task->output, rows[r].row, rows[r].gradient);
            const uint8_t *bins = task_strip(task, rows[r].row);
            for (int32_t i = tile; i < LESSER(tile + CPU_TILE, feature_count); i++) {
                int64_t *cell = cells[i] + (int64_t)bins[i] * words;
                cell[WORD_GRADIENT] += sums.gradient;
                cell[WORD_COUNT] += 1;
                if (words == 3)
                    cell[WORD_HESSIAN] += sums.hessian;
            }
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
        if (row.gradient == GRADIENT_WIDE) {
            lock(task->lock);
            add_directly(task, words, &row, 1);
            unlock(task->lock);
        }
    }
    memset(space->rows + count, 0, PREFETCH_ROWS * sizeof(ListedRow));

    const uint8_t *strips = task_strip(task, 0);
    const int64_t stride = task->shard->row_stride;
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

PORTABLE void count_row(Workspace *space, int words, int64_t tile, int32_t width, int64_t i)
{
    const uint8_t *bins = space->bins[tile][i];

    if (words == 2) {
        const uint64_t pair = space->addends.pairs[i];
        for (int32_t feature = 0; feature < width; feature++)
            space->cells.pairs[tile * CPU_TILE + feature][bins[feature]] += pair;
    } else {
        const NarrowCell triple = space->addends.triples[i];
        for (int32_t feature = 0; feature < width; feature++)
            space->cells.triples[tile * CPU_TILE + feature][bins[feature]] += triple;
    }
}

/* Counting needs no memory traffic, so meanwhile it fetches rows from `upcoming` on. */
PORTABLE void count_tile(const Task *task, Workspace *space, int words, int32_t tile, int32_t width,
                         int32_t count, int32_t *upcoming)
{
    int64_t i = 0;

    for (; i + TILES <= count; i += TILES) {
        if (*upcoming < task->end)
            __builtin_prefetch(task_strip(task, task_row(task, (*upcoming)++).row), 0, 2);
        UNROLLED
        for (int64_t j = 0; j < TILES; j++)
            count_row(space, words, tile, width, i + j);
    }
    for (; i < count; i++)
        count_row(space, words, tile, width, i);
}

PORTABLE void widen(const Task *task, int words, const Workspace *space)
{
    for (int32_t i = 0; i < task->feature_count; i++) {
        const BinnedFeature *feature = &task->shard->features[task->first_feature + i];
        const int32_t bins = feature->bins;
        int64_t *cell = task->shard->fresh + feature_words(task->shard, task->entry, feature);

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
}

PORTABLE void run_task_with(const Task *task, int words, Workspace *space)
{
    if (task->list && task->end - task->first < DIRECT_ROWS) {
        lock(task->lock);
        add_directly(task, words, task->list + task->first, task->end - task->first);
        unlock(task->lock);
        return;
    }

    for (int32_t i = 0; i < task->feature_count; i++) {
        const size_t bins = (size_t)task->shard->features[task->first_feature + i].bins;
        if (words == 2)
            memset(space->cells.pairs[i], 0, bins * sizeof(uint64_t));
        else
            memset(space->cells.triples[i], 0, bins * sizeof(NarrowCell));
    }
    for (int32_t first = task->first; first < task->end; first += BLOCK_ROWS) {
        const int32_t count = gather_block(task, words, space, first);
        int32_t upcoming = first + BLOCK_ROWS;
        int32_t tile = 0;
        for (; tile < task->feature_count / CPU_TILE; tile++)
            count_tile(task, space, words, tile, CPU_TILE, count, &upcoming);
        if (task->feature_count % CPU_TILE)
            count_tile(task, space, words, tile, task->feature_count % CPU_TILE, count, &upcoming);
    }
    lock(task->lock);
    widen(task, words, space);
    unlock(task->lock);
}

VECTORISED static void run_task(Task task, Workspace *space)
{
    if (task.shard->cell_words == 2)
        run_task_with(&task, 2, space);
    else
        run_task_with(&task, 3, space);
}

/* A step's tasks: each leaf's rows are cut into runs, and each run meets each strip. */
typedef struct Tasks {
    const Shard *shard;
    int32_t output;
    bool is_root;
    const int32_t *lengths;
    int32_t strips;
    Workspace *spaces; /* one a thread */
    atomic_flag locks[LOCKS];
    int32_t runs_before[MAX_LEAVES / 2 + 1];
} Tasks;

static void run_tasks(void *context, Span span)
{
    Tasks *tasks = context;
    const Shard *shard = tasks->shard;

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
            .list = tasks->is_root ? NULL : shard->listed + shard->batch[entry].list_start,
            .first = (int32_t)part_start(tasks->lengths[entry], run, runs),
            .end = (int32_t)part_start(tasks->lengths[entry], run + 1, runs),
            .first_feature = strip * CPU_STRIP,
            .feature_count = LESSER(CPU_STRIP, shard->feature_count - strip * CPU_STRIP),
            .lock = &tasks->locks[(entry * tasks->strips + strip) % LOCKS],
        };
        run_task(task, &tasks->spaces[span.thread]);
    }
}

void cpu_build_histograms(Device *device, const Shard *shard, int32_t output, Step step)
{
    const bool is_root = step.index == 0;
    const int32_t entries = is_root ? 1 : shard->plan->build_count;
    Tasks tasks = {.shard = shard,
                   .output = output,
                   .is_root = is_root,
                   .lengths = is_root ? &shard->rows : step_list_lengths(shard, step.index),
                   .strips = CEIL_DIV(shard->feature_count, CPU_STRIP),
                   .spaces = cpu_scratch(device, crew_size() * (int64_t)sizeof(Workspace))};

    int64_t rows = 0;
    for (int32_t entry = 0; entry < entries; entry++)
        rows += tasks.lengths[entry];

    /* Runs short enough to share out evenly, and long enough to pay for widening. */
    const int32_t parts = crew_parts(rows * shard->feature_count);
    const int64_t run =
        LESSER(GREATER(CEIL_DIV(rows * tasks.strips, parts), LEAST_RUN_ROWS), NARROW_ROWS);
    for (int32_t entry = 0; entry < entries; entry++)
        tasks.runs_before[entry + 1] =
            tasks.runs_before[entry] + (int32_t)CEIL_DIV(tasks.lengths[entry], run);

    const int32_t count = tasks.runs_before[entries] * tasks.strips;
    crew_run(count, parts == 1 ? 1 : count, run_tasks, &tasks);
}
