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

/* NaN if there is none of that name. */
double metric_named(const Metrics *metrics, const char *name);

/* One class against the rest, in weights. */
typedef struct ClassOutcome {
    double actual;
    double predicted;
    double correct;
} ClassOutcome;

ClassOutcome evaluation_class_outcome(const Evaluation *evaluation, int32 class_index);

/* What training's class weights multiply the class's rows by. */
double evaluation_class_factor(const Evaluation *evaluation, int32 class_index);

#endif
