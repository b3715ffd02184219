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
} Progress;

#endif
