/* Scores rows a block at a time, for a caller that can wait for its answers. */
#ifndef BONSAI_EVALUATE_ANSWER_QUEUE_H
#define BONSAI_EVALUATE_ANSWER_QUEUE_H

#include "evaluate/row_evaluator.h"

typedef struct AnswerQueue AnswerQueue;

/* The answer always has scores, and its row has no fields. `target` is what came with the row. */
typedef void (*AnswerVisitor)(Answer answer, void *target, void *state);

/* It lives in CurrentMemoryContext, and the model must stay cached while it is used. */
AnswerQueue *answer_queue_create(CachedModel *cached, AnswerVisitor visit, void *state);

/* Rows are visited in their order, in this call or a later one. The offset must not be missing. */
void answer_queue_add(AnswerQueue *queue, const Row *row, void *target);

/* Visits the rows that are still waiting. */
void answer_queue_flush(AnswerQueue *queue);

#endif
