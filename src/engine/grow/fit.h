/* One run of boosting. */
#ifndef BONSAI_FIT_H
#define BONSAI_FIT_H

#include "engine/data/dataset.h"
#include "engine/grow/baseline.h"
#include "engine/grow/grower.h"
#include "engine/grow/recipe.h"
#include "engine/progress.h"

typedef struct Fit {
    Baseline baseline;
    GrownTree *trees; /* one for each output, round after round */
    int32_t tree_count;
    double *history[SIDE_COUNT]; /* the metric after each round */
    int32_t rounds;              /* that were measured */
    int32_t best_rounds;         /* by the held-out metric; all of them without one */
    double first_loss;           /* on the training rows, before any tree */
} Fit;

/* Boosts for n_estimators rounds, or until the rows of `mask` stop improving. */
Fit *fit_create(Dataset *data, const Recipe *recipe, const uint8_t *mask, Progress *progress);
void fit_destroy(Fit *fit);

static inline bool metric_improves(Metric metric, double score, double best)
{
    return metric_table[metric].higher_is_better ? score > best : score < best;
}

#endif
