/*
 * Sends the rows of split leaves to their children, and lists those of the smaller children.
 *
 * It is a counting sort in two passes. In the first, each thread relabels the rows of its range
 * that move, and counts them by child. The counts give each thread its place in each child's list,
 * and the second pass writes the rows there, in their stored order.
 */
#include "engine/cpu/cpu.h"

#include "engine/objective/gradient.h"
#include "engine/support/thread_pool.h"
#include "engine/support/threads.h"

/* A route in a form that needs no branch: an unsplit leaf has one that moves no bin. */
typedef struct FlatRoute {
    const uint8_t *column;
    uint8_t moves[BIN_LIMIT];
} FlatRoute;

typedef struct Router {
    const ShardView *shard;
    const uint32_t *gradients;
    FlatRoute *flat_routes; /* [leaf] */
    int32_t *moved;         /* [row]; each part fills its own range from the start */
    int32_t *places; /* [part][stride]: a count for each entry, then where the next row goes */
    int64_t stride;  /* leaves room, after the entries, for the length of the part's list */
    int32_t first_new_leaf;
} Router;

VECTORISED static void flatten_routes(const Router *router)
{
    for (int32_t leaf = 0; leaf < router->first_new_leaf; leaf++) {
        const Route *route = &router->shard->tree.routes[leaf];
        FlatRoute *flat = &router->flat_routes[leaf];

        memset(flat->moves, 0, sizeof flat->moves);
        flat->column = feature_column_bins(router->shard, 0);
        if (route->head.entry < 0)
            continue;
        flat->column = feature_column_bins(router->shard, route->head.feature);
        for (int word = 0; word < BIN_WORDS; word++)
            for (int bit = 0; bit < 32; bit++)
                flat->moves[32 * word + bit] = route->moving_bins[word] >> bit & 1;
    }
}

/* Relabels the rows that move, and notes those of them that are in the sample. */
static void move_rows(void *context, Span span)
{
    const Router router = *(const Router *)context;
    int32_t *counts = router.places + span.part * router.stride;
    uint16_t *leaf_of_row = router.shard->tree.leaf_of_row;
    const Route *routes = router.shard->tree.routes;
    int32_t *moved = router.moved + span.first;
    int64_t moved_count = 0;
    int32_t listed_count = 0;

    for (int64_t row = span.first; row < span.end; row++) {
        const FlatRoute *flat = &router.flat_routes[leaf_of_row[row]];
        moved[moved_count] = (int32_t)row;
        moved_count += flat->moves[flat->column[row]];
    }
    for (int64_t i = 0; i < moved_count; i++) {
        const int32_t row = moved[i];
        const int32_t entry = routes[leaf_of_row[row]].head.entry;
        const bool listed = router.gradients[row] != GRADIENT_SKIPPED;

        leaf_of_row[row] = (uint16_t)(router.first_new_leaf + entry);
        moved[listed_count] = row;
        listed_count += listed;
        counts[entry] += listed;
    }
    counts[router.shard->tree.plan->split_count] = listed_count;
}

static void place_lists(const Router *router, int parts, int32_t *lengths)
{
    for (int32_t entry = 0; entry < router->shard->tree.plan->split_count; entry++) {
        lengths[entry] = 0;
        for (int part = 0; part < parts; part++) {
            int32_t *place = &router->places[part * router->stride + entry];
            const int32_t count = *place;
            *place = router->shard->tree.batch[entry].list_start + lengths[entry];
            lengths[entry] += count;
        }
    }
}

static void list_rows(void *context, Span span)
{
    const Router router = *(const Router *)context;
    int32_t *places = router.places + span.part * router.stride;
    const int32_t count = places[router.shard->tree.plan->split_count];
    const int32_t *rows = router.moved + span.first;
    const uint16_t *leaf_of_row = router.shard->tree.leaf_of_row;
    ListedRow *listed = router.shard->tree.listed;

    for (int32_t i = 0; i < count; i++) {
        const int32_t row = rows[i];
        listed[places[leaf_of_row[row] - router.first_new_leaf]++] =
            (ListedRow){row, router.gradients[row]};
    }
}

void cpu_route_rows(Device *device, const Lanes *lanes, GrowStep step)
{
    const ShardView *shard = &lanes->first;
    const Plan *plan = shard->tree.plan;

    if (step.index == 0)
        memset(shard->tree.leaf_of_row, 0,
               (size_t)shard->data.rows * sizeof *shard->tree.leaf_of_row);
    if (plan->split_count == 0)
        return;

    const int32_t parts = thread_pool_parts(shard->data.rows);
    Router router = {.shard = shard,
                     .gradients = shard->fit.gradients + output_start(shard, shard->tree.output),
                     .stride = ROUND_UP(plan->split_count + 1, 16) + 16,
                     .first_new_leaf = plan->leaf_count - plan->split_count};
    const int64_t place_count = parts * router.stride;

    router.flat_routes =
        thread_scratch(router.first_new_leaf * (int64_t)sizeof(FlatRoute) +
                       (place_count + shard->data.rows) * (int64_t)sizeof(int32_t));
    router.places = (int32_t *)(router.flat_routes + router.first_new_leaf);
    router.moved = router.places + place_count;
    memset(router.places, 0, (size_t)place_count * sizeof(int32_t));
    flatten_routes(&router);

    thread_pool_run(shard->data.rows, parts, move_rows, &router);
    if (plan->build_count > 0) {
        place_lists(&router, parts, step_list_lengths(shard, step.index + 1));
        thread_pool_run(shard->data.rows, parts, list_rows, &router);
    }
}
