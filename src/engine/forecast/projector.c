/* Each thread makes rows of lags a block at a time, scores them and forgets them. */
#include "engine/forecast/projector.h"

#include "engine/forecast/lags.h"
#include "engine/forecast/learner.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"
#include "model/block_scorer.h"

typedef struct Projector {
    Outlook outlook;
    RowBlock *block; /* NULL without trees */
    ProjectionTaker *take;
    void *context;

    /* The block's rows. */
    int32_t count;
    Projected waiting[BLOCK_ROWS];
    double units[BLOCK_ROWS];
} Projector;

static void need_memory(bool is_there)
{
    if (!is_there)
        fail(FAILURE_MEMORY, NULL, "there is no memory to score the forecasts");
}

static void score_block(Projector *projector)
{
    double corrections[BLOCK_ROWS];

    if (projector->count == 0)
        return;
    row_block_score(projector->block, projector->count, corrections, NULL);
    for (int32_t i = 0; i < projector->count; i++) {
        Projected *projected = &projector->waiting[i];
        double *forecast = &projected->methods[METHOD_TREES];

        *forecast += corrections[i] * projector->units[i];
        if (projected->is_non_negative)
            *forecast = GREATER(*forecast, 0.0);
        projector->take(projector->context, projected);
    }
    projector->count = 0;
}

static void project_origin(Projector *projector, Origin origin, int64_t index)
{
    Outlook *outlook = &projector->outlook;
    LagRow row;

    outlook_move(outlook, origin);

    const bool is_corrected = projector->block && outlook->unit > 0.0;
    if (is_corrected)
        lags_of_origin(outlook, &row);
    for (int32_t ahead = 1; ahead <= outlook->history->panel->plan->horizon; ahead++) {
        const StepForecasts forecasts = outlook_forecasts(outlook, origin.step + ahead);
        Projected *projected = &projector->waiting[projector->count];

        *projected = (Projected){.origin = index,
                                 .ahead = ahead,
                                 .is_non_negative = outlook->is_non_negative,
                                 .naive = forecasts.naive,
                                 .spread = forecasts.spread,
                                 .naive_error = outlook->naive_error};
        memcpy(projected->methods, forecasts.methods, sizeof forecasts.methods);
        if (!is_corrected) {
            projector->take(projector->context, projected);
            continue;
        }
        lags_of_step(outlook, &forecasts, &row);
        row_block_set_row(projector->block, projector->count, row.fields);
        projector->units[projector->count++] = outlook->unit;
        if (projector->count == BLOCK_ROWS)
            score_block(projector);
    }
}

bool project_origins(const History *history, const Origin *origins, int64_t count,
                     ProjectionTaker *take, void *context)
{
    Model *model = count > 0 ? learn_corrections(history) : NULL;
    BlockScorer *scorer = model ? block_scorer_create(model) : NULL;
    const bool has_trees = model != NULL;

    need_memory(!model || (scorer && block_scorer_lay_out(scorer, NULL)));
#pragma omp parallel num_threads(threads_for(count * history->panel->plan->horizon * 1000))
    {
        Projector *projector = ALLOCATE(Projector, 1);

        projector->outlook = outlook_create(history);
        projector->block = scorer ? row_block_create(scorer) : NULL;
        projector->take = take;
        projector->context = context;
        need_memory(!scorer || projector->block);
#pragma omp for schedule(dynamic, 4)
        for (int64_t i = 0; i < count; i++)
            project_origin(projector, origins[i], i);
        score_block(projector);
        if (projector->block)
            row_block_destroy(projector->block);
        outlook_destroy(&projector->outlook);
        memory_release(projector);
    }
    if (has_trees) {
        block_scorer_destroy(scorer);
        model_destroy(model);
    }
    return has_trees;
}
