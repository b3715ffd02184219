/* Trainings take turns: on each GPU, and under bonsai.max_jobs. */
#ifndef BONSAI_QUEUE_H
#define BONSAI_QUEUE_H

typedef struct Turn {
    uint64 gpus; /* a bit for each */
    int job_limit;
    int job_number; /* which of the job_limit places is held */
} Turn;

/* Takes all that the turn needs, or nothing. An aborted transaction gives it back. */
bool turn_try(Turn *turn);
void turn_wait(Turn *turn);
void turn_end(const Turn *turn);

/* The trainings that hold a GPU or wait for it. */
int gpu_queue_length(int id);

#endif
