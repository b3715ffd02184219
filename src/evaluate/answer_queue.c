/*
 * The first rows are scored one by one, as they come. The block scorer takes over once the cached
 * model has a layout, so a small source never waits for one to be built.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/settings.h"
#include "evaluate/answer_queue.h"

struct AnswerQueue {
    CachedModel *cached;
    AnswerVisitor visit;
    void *state;

    /* NULL until blocks are used. */
    const BlockScorer *scorer;
    RowBlock *block;
    double *scores;
    FieldValue *fields;

    int32 count;
    Row rows[BLOCK_ROWS];
    void *targets[BLOCK_ROWS];
};

AnswerQueue *answer_queue_create(CachedModel *cached, AnswerVisitor visit, void *state)
{
    AnswerQueue *queue = palloc0(sizeof *queue);

    queue->cached = cached;
    queue->visit = visit;
    queue->state = state;
    return queue;
}

static void destroy_block(void *block)
{
    row_block_destroy(block);
}

/* False while blocks would not yet pay. */
static bool begin_blocks(AnswerQueue *queue)
{
    const Model *model = cached_model(queue->cached);

    if (!batch_scoring || (queue->scorer = predictor_block_scorer(queue->cached, 1)) == NULL)
        return false;

    MemoryContext outer = MemoryContextSwitchTo(GetMemoryChunkContext(queue));
    queue->scores = palloc(sizeof(double) * BLOCK_ROWS * model->output_count);
    queue->fields = palloc0(sizeof(FieldValue) * model->field_count);
    if ((queue->block = row_block_create(queue->scorer)) == NULL)
        report_model_status(MODEL_NO_MEMORY);
    destroy_with_context(destroy_block, queue->block);
    MemoryContextSwitchTo(outer);
    return true;
}

static void visit_alone(const AnswerQueue *queue, Row row, void *target)
{
    const double *scores = predictor_raw_scores(queue->cached, &row);

    row.fields = NULL;
    queue->visit((Answer){cached_model(queue->cached), &row, scores}, target, queue->state);
}

void answer_queue_add(AnswerQueue *queue, const Row *row, void *target)
{
    if (queue->block == NULL && !begin_blocks(queue)) {
        visit_alone(queue, *row, target);
        return;
    }
    row_block_set_row(queue->block, queue->count, row->fields);
    queue->rows[queue->count] = *row;
    queue->rows[queue->count].fields = NULL;
    queue->targets[queue->count++] = target;
    if (queue->count == BLOCK_ROWS)
        answer_queue_flush(queue);
}

static void visit_together(const AnswerQueue *queue, int32 count)
{
    const Model *model = cached_model(queue->cached);

    row_block_score(queue->block, count, queue->scores, check_for_interrupts);
    for (int32 i = 0; i < count; i++) {
        const double *scores = predictor_add_offset(
            queue->cached, queue->scores + (size_t)i * model->output_count, queue->rows[i].offset);

        queue->visit((Answer){model, &queue->rows[i], scores}, queue->targets[i], queue->state);
    }
}

void answer_queue_flush(AnswerQueue *queue)
{
    const int32 count = queue->count;

    queue->count = 0;
    if (count > 0 && count >= block_scorer_least_rows(queue->scorer)) {
        visit_together(queue, count);
        return;
    }
    for (int32 i = 0; i < count; i++) {
        Row row = queue->rows[i];

        row_block_get_row(queue->block, i, queue->fields);
        row.fields = queue->fields;
        visit_alone(queue, row, queue->targets[i]);
    }
}
