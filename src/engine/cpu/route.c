/* Sends the rows of split leaves to their children, and lists those of the smaller children. */
#include "engine/cpu/cpu.h"

#include "engine/math/gradient.h"
#include "engine/support/threads.h"

/* A route in a form that needs no branch: an unsplit leaf has one that moves no bin. */
typedef struct Turn {
    const uint8_t *column;
    uint8_t moves[BIN_LIMIT];
} Turn;

typedef struct Router {
    const Shard *shard;
    const uint32_t *gradients;
    Turn *turns;     /* [leaf] */
    int32_t *moved;  /* [row]; each part fills its own range from the start */
    int32_t *places; /* [part][stride]: a count for each entry, then where the next row goes */
    int64_t stride;
    int32_t first_new_leaf;
} Router;

static void prepare_turns(const Router *router)
{
    for (int32_t leaf = 0; leaf < router->first_new_leaf; leaf++) {
        const Route *route = &router->shard->routes[leaf];
        Turn *turn = &router->turns[leaf];

        memset(turn->moves, 0, sizeof turn->moves);
        turn->column = router->shard->columns;
        if (route->entry < 0)
            continue;
        turn->column = feature_column(router->shard, route->feature);
        for (int32_t bin = 0; bin < router->shard->features[route->feature].bins; bin++)
            turn->moves[bin] = has_bin(route->moving_bins, (unsigned)bin);
    }
}

/* Relabels the rows that move. Returns how many of them are in the sample, and so to be listed. */
static int32_t move_rows(Router router, int32_t *counts, int32_t first, int32_t end)
{
    uint16_t *leaf_of_row = router.shard->leaf_of_row;
    const Route *routes = router.shard->routes;
    int32_t *moved = router.moved + first;
    int64_t moved_count = 0;
    int32_t listed_count = 0;

    for (int64_t row = first; row < end; row++) {
        const Turn *turn = &router.turns[leaf_of_row[row]];
        moved[moved_count] = (int32_t)row;
        moved_count += turn->moves[turn->column[row]];
    }
    for (int64_t i = 0; i < moved_count; i++) {
        const int32_t row = moved[i];
        const int32_t entry = routes[leaf_of_row[row]].entry;
        const bool listed = router.gradients[row] != GRADIENT_SKIPPED;

        leaf_of_row[row] = (uint16_t)(router.first_new_leaf + entry);
        moved[listed_count] = row;
        listed_count += listed;
        counts[entry] += listed;
    }
    return listed_count;
}

static void place_lists(const Router *router, int parts, int32_t *lengths)
{
    for (int32_t entry = 0; entry < router->shard->plan->split_count; entry++)
        for (int part = 0; part < parts; part++) {
            int32_t *place = &router->places[part * router->stride + entry];
            const int32_t count = *place;
            *place = router->shard->batch[entry].list_start + lengths[entry];
            lengths[entry] += count;
        }
}

static void list_rows(Router router, int32_t *places, const int32_t *rows, int32_t count)
{
    const uint16_t *leaf_of_row = router.shard->leaf_of_row;
    ListedRow *listed = router.shard->listed;

    for (int32_t i = 0; i < count; i++) {
        const int32_t row = rows[i];
        listed[places[leaf_of_row[row] - router.first_new_leaf]++] =
            (ListedRow){row, router.gradients[row]};
    }
}

void cpu_route_rows(Device *device, const Shard *shard, int32_t output, Step step)
{
    const Plan *plan = shard->plan;
    if (plan->split_count == 0)
        return;

    const int threads = threads_for((int64_t)shard->rows * 2);
    Router router = {.shard = shard,
                     .gradients = shard->gradients + (int64_t)output * shard->rows,
                     .stride = ROUND_UP(plan->split_count, 16) + 16,
                     .first_new_leaf = plan->leaf_count - plan->split_count};
    const int64_t place_count = threads * router.stride;

    router.turns = cpu_scratch(device, router.first_new_leaf * (int64_t)sizeof(Turn) +
                                           (place_count + shard->rows) * (int64_t)sizeof(int32_t));
    router.places = (int32_t *)(router.turns + router.first_new_leaf);
    router.moved = router.places + place_count;
    memset(router.places, 0, (size_t)place_count * sizeof(int32_t));
    prepare_turns(&router);

#pragma omp parallel num_threads(threads)
    {
        const int part = omp_get_thread_num();
        const int parts = omp_get_num_threads();
        const int32_t first = (int32_t)part_start(shard->rows, part, parts);
        int32_t *places = router.places + part * router.stride;
        const int32_t count =
            move_rows(router, places, first, (int32_t)part_start(shard->rows, part + 1, parts));

        if (plan->build_count > 0) {
#pragma omp barrier
#pragma omp single
            place_lists(&router, parts, step_list_lengths(shard, step.index + 1));
            list_rows(router, places, router.moved + first, count);
        }
    }
}
