/* What the engine tells the outside while it works. */
#ifndef BONSAI_ENGINE_PROTOCOL_PROGRESS_H
#define BONSAI_ENGINE_PROTOCOL_PROGRESS_H

#include <stdatomic.h>
#include <stdint.h>

typedef enum Phase {
    PHASE_STARTING,
    PHASE_READING,
    PHASE_BINNING,
    PHASE_BOOSTING,
    PHASE_RETURNING,
    PHASE_COUNT
} Phase;

typedef struct Progress {
    _Atomic int32_t phase;
    _Atomic int64_t rows;
    _Atomic int32_t round;           /* finished so far, over all of the job's fits */
    _Atomic int32_t expected_rounds; /* an estimate when the job stops early */
    _Atomic double loss;
    _Atomic int32_t trial; /* of a search: how many have ended */
    _Atomic int32_t trials;
    int32_t later_rounds; /* expected of the stages after the one that is running */
} Progress;

/* Says how many more rounds the running stage should take. */
static inline void expect_rounds(Progress *progress, int64_t rounds)
{
    const int64_t total = progress->round + rounds + progress->later_rounds;

    progress->expected_rounds = total < INT32_MAX ? (int32_t)total : INT32_MAX;
}

#endif
