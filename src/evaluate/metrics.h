/* The metrics of an evaluation. */
#ifndef BONSAI_EVALUATE_METRICS_H
#define BONSAI_EVALUATE_METRICS_H

#include "evaluate/evaluation.h"

#define MOST_METRICS 12

typedef struct Metrics {
    int count;
    struct {
        const char *name;
        double value; /* not finite if it is undefined */
    } items[MOST_METRICS];
} Metrics;

/* Those that suit the objective, the most telling first. Nothing can be added after. */
Metrics evaluation_metrics(Evaluation *evaluation);

/* One class against the rest, in weights. */
typedef struct ClassOutcome {
    double actual;
    double predicted;
    double correct;
} ClassOutcome;

ClassOutcome evaluation_class_outcome(const Evaluation *evaluation, int32 class_index);

#endif
