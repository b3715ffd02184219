/* The parts of bonsai_evaluate that its form for shards has too. */
#ifndef BONSAI_AGGREGATE_H
#define BONSAI_AGGREGATE_H

#include "utils/jsonb.h"

#include "judge/evaluation.h"

/* Judges the row that follows the model among the arguments. Neither is NULL. */
Answer aggregate_examine(FunctionCallInfo fcinfo, int model_argument, const Yardstick **yardstick);

/* An evaluation that lasts as long as the aggregate's group. */
Evaluation *aggregate_begin_group(FunctionCallInfo fcinfo, const Yardstick *yardstick);

/* The yardstick, and then what evaluation_store writes. */
bytea *aggregate_store(Evaluation *evaluation);

/* Reads the bytes where they are. */
StringInfo aggregate_open_message(const bytea *bytes);

void aggregate_send_yardstick(StringInfo message, const Yardstick *yardstick);

/* It is checked, since it may have come through SQL. */
Yardstick *aggregate_receive_yardstick(StringInfo message);

void aggregate_require_sound(bool is_sound);

/* The evaluation is NULL for a group without rows. */
Jsonb *aggregate_result(Evaluation *evaluation);

#endif
