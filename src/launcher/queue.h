/* Trainings take turns: on each GPU, and under bonsai.max_jobs. */
#ifndef BONSAI_LAUNCHER_QUEUE_H
#define BONSAI_LAUNCHER_QUEUE_H

typedef struct JobLock {
    uint64 gpus; /* a bit for each */
    int job_limit;
    int job_number; /* which of the job_limit places is held */
} JobLock;

/* Takes all that the lock needs, or nothing. An aborted transaction gives it back. */
bool job_lock_try(JobLock *lock);
void job_lock_wait(JobLock *lock);
void job_lock_release(const JobLock *lock);

/* The trainings that hold a GPU or wait for it. */
int gpu_queue_length(int id);

#endif
