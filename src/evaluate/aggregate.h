/* What bonsai_evaluate shares with its two-step form for Citus, in answers.c. */
#ifndef BONSAI_EVALUATE_AGGREGATE_H
#define BONSAI_EVALUATE_AGGREGATE_H

#include "utils/jsonb.h"

#include "evaluate/evaluation.h"

/* Scores the row that follows the model among the arguments. Neither is NULL. */
Answer aggregate_score_row(FunctionCallInfo fcinfo, int model_argument, const EvalSpec **spec);

/* An evaluation that lasts as long as the aggregate's group. */
Evaluation *aggregate_begin_group(FunctionCallInfo fcinfo, const EvalSpec *spec);

/* The spec, and then what evaluation_store writes. */
bytea *aggregate_store(Evaluation *evaluation);

/* Reads the bytes where they are. */
StringInfo aggregate_open_message(const bytea *bytes);

void aggregate_send_spec(StringInfo message, const EvalSpec *spec);

/* Checks the spec, since it may have come through SQL. */
EvalSpec *aggregate_receive_spec(StringInfo message);

void aggregate_require_sound(bool is_sound);

/* The evaluation is NULL for a group without rows. */
Jsonb *aggregate_result(Evaluation *evaluation);

#endif
