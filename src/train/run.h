/* One training, from its place in the queue to its model. */
#ifndef BONSAI_TRAIN_RUN_H
#define BONSAI_TRAIN_RUN_H

#include "portability/instr_time.h"

#include "train/job_message.h"

/*
 * `base` is the model that is being continued, or NULL. `began` is when the SQL call did. Returns
 * the model, or FoldScores if the options ask for a cross-validation.
 */
bytea *run_training(Options *options, const Model *base, instr_time began);

/* Reads what the engine answers, up to its report. */
typedef void ReplyReader(EngineLink *engine, void *context);

/* The same steps for any job, of which only the options, layout, base and forecast are read. */
void run_job(JobRequest job, ReplyReader *read_reply, void *context, instr_time began);

#endif
