/*
 * The first rows are scored one by one, as they come. Once there have been so many that a layout
 * would have paid for itself, the block scorer takes over. So a small source never waits for a
 * layout, and a large one loses at most the time of building one.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "evaluate/answer_queue.h"
#include "model/block_scorer.h"

struct AnswerQueue {
    CachedModel *cached;
    AnswerVisitor visit;
    void *state;
    int64 rows_before_blocks;

    /* NULL until blocks are used. */
    BlockScorer *scorer;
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
    queue->rows_before_blocks = block_scorer_rows_to_pay(cached_model(cached));
    return queue;
}

static void destroy_blocks(void *object)
{
    AnswerQueue *queue = object;

    row_block_destroy(queue->block);
    block_scorer_destroy(queue->scorer);
}

static void begin_blocks(AnswerQueue *queue)
{
    const Model *model = cached_model(queue->cached);
    MemoryContext outer = MemoryContextSwitchTo(GetMemoryChunkContext(queue));

    queue->scores = palloc(sizeof(double) * BLOCK_ROWS * model->output_count);
    queue->fields = palloc0(sizeof(FieldValue) * model->field_count);
    destroy_with_context(destroy_blocks, queue);
    MemoryContextSwitchTo(outer);

    if ((queue->scorer = block_scorer_create(model)) == NULL ||
        !block_scorer_lay_out(queue->scorer, check_for_interrupts) ||
        (queue->block = row_block_create(queue->scorer)) == NULL)
        report_model_status(MODEL_NO_MEMORY);
}

static void visit_alone(const AnswerQueue *queue, Row row, void *target)
{
    const double *scores = predictor_raw_scores(queue->cached, &row);

    row.fields = NULL;
    queue->visit((Answer){cached_model(queue->cached), &row, scores}, target, queue->state);
}

void answer_queue_add(AnswerQueue *queue, const Row *row, void *target)
{
    if (queue->rows_before_blocks > 0) {
        queue->rows_before_blocks--;
        visit_alone(queue, *row, target);
        return;
    }
    if (queue->block == NULL)
        begin_blocks(queue);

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
        double *scores = queue->scores + (size_t)i * model->output_count;

        for (int32 output = 0; output < model->output_count; output++)
            scores[output] += queue->rows[i].offset;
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
