/* Scores rows with a cached model. */
#ifndef BONSAI_PREDICT_PREDICTOR_H
#define BONSAI_PREDICT_PREDICTOR_H

#include "access/tupdesc.h"

#include "model/block_scorer.h"
#include "predict/model_cache.h"
#include "predict/row_reader.h"

/* The model's own reader, which reads only what scoring needs. */
RowReader *predictor_reader(CachedModel *cached);

/*
 * One raw score an output, with the row's offset; NULL if the offset is missing. The caller may
 * change them, as model_apply_link does. They are valid until the model next scores.
 */
double *predictor_raw_scores(CachedModel *cached, const Row *row);

/* The same, from the sums that a block gave for the row. */
double *predictor_add_offset(CachedModel *cached, const double *sums, double offset);

/*
 * To be called for each row that could have been part of a block. NULL until there have been enough
 * of them to pay for laying the model out `patience` times.
 */
const BlockScorer *predictor_block_scorer(CachedModel *cached, int patience);

/* The arguments of a function(model, row), with their state kept in fn_extra. */
CachedModel *scoring_arguments(FunctionCallInfo fcinfo, RowForm *form);

/* For such a function with OUT parameters, once it has its arguments. */
TupleDesc scoring_result_type(FunctionCallInfo fcinfo);

#endif
