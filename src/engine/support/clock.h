#ifndef BONSAI_ENGINE_SUPPORT_CLOCK_H
#define BONSAI_ENGINE_SUPPORT_CLOCK_H

#include <time.h>

/* Seconds, for reports: no result may depend on it, but for the trials of a time limit. */
static inline double clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
