/* Which fits a job makes, and which of them its model is the average of. */
#ifndef BONSAI_ENSEMBLE_H
#define BONSAI_ENSEMBLE_H

#include "engine/grow/fit.h"

#define MAX_PARTS 16

typedef struct Part {
    Fit *fit;
    int32_t rounds;
    double share;
} Part;

typedef struct Ensemble {
    Recipe recipe; /* of the part with the largest share */
    int32_t part_count;
    Part parts[MAX_PARTS];
    int64_t rows; /* that some part was trained on */

    Validation validation;
    int32_t rounds;
    double *history[SIDE_COUNT];
} Ensemble;

/* `mask` is the hold-out that the caller asked for, or NULL. */
Ensemble *ensemble_create(Dataset *data, const Recipe *recipe, const uint8_t *mask,
                          Progress *progress);
void ensemble_destroy(Ensemble *ensemble);

#endif
