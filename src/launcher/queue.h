/* Makes trainings wait: for each GPU, and for a place under bonsai.max_jobs. */
#ifndef BONSAI_LAUNCHER_QUEUE_H
#define BONSAI_LAUNCHER_QUEUE_H

typedef struct JobLock {
    uint64 gpus;    /* bit i is set for GPU i */
    int job_limit;  /* bonsai.max_jobs; 0 if no place is needed */
    int job_number; /* which of the job_limit places is held */
} JobLock;

/*
 * job_lock_try takes all the GPUs and a place, or else nothing. Aborting the transaction releases
 * them.
 */
bool job_lock_try(JobLock *lock);
void job_lock_wait(JobLock *lock);
void job_lock_release(const JobLock *lock);

/* The trainings that hold a GPU or wait for it. */
int gpu_queue_length(int id);

#endif
