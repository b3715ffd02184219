/*
 * A job from its first row to its model. This is all that the engine's main program and tests use.
 */
#ifndef BONSAI_ENGINE_TRAIN_TRAINER_H
#define BONSAI_ENGINE_TRAIN_TRAINER_H

#include "engine/data/dataset.h"
#include "engine/protocol/progress.h"

typedef struct Trainer Trainer;

/* Opens the devices. The job, and its model, must outlive the trainer. */
Trainer *trainer_create(const Job *job, Progress *progress);
void trainer_destroy(Trainer *trainer);

/* Pins the buffers that rows will come in, if a GPU will read them, until trainer_destroy. */
void trainer_pin(Trainer *trainer, void *buffers, int32_t count, int64_t bytes_each);

/* The rows may be reordered, and must then be left alone until trainer_drain returns. */
void trainer_add_rows(Trainer *trainer, uint8_t *rows, int32_t count);
void trainer_drain(Trainer *trainer);

void trainer_add_text(Trainer *trainer, int32_t field, uint64_t key, const char *text,
                      int32_t length);

/* After the last row: does all that is the same for any device, short of making the bins. */
void trainer_prepare(Trainer *trainer);

/* Moves a prepared job from one shard on the CPU to one shard anywhere. */
void trainer_move(Trainer *trainer, const Execution *execution);

/* Prepares the rows if that has not been done, and fills in the job's model. */
void trainer_train(Trainer *trainer);

/* In place of trainer_train, for a job that asks for it. */
FoldScores trainer_cross_validate(Trainer *trainer);

/* A bit for each GPU that the job runs on. */
uint64_t trainer_gpus(const Trainer *trainer);

/* Times, memory and traffic as a JSON object, which the caller releases. */
char *trainer_report(const Trainer *trainer);

#endif
