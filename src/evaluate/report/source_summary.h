/* All that a report takes from its source, gathered in one scan and in bounded memory. */
#ifndef BONSAI_EVALUATE_REPORT_SOURCE_SUMMARY_H
#define BONSAI_EVALUATE_REPORT_SOURCE_SUMMARY_H

#include "evaluate/drift.h"
#include "evaluate/metrics.h"
#include "evaluate/reservoir.h"

/* With an exposure, these are for one unit of it, and the weight includes it. */
typedef struct Outcome {
    double prediction;
    double label;
    double weight;
    double score;
    bool is_event;
} Outcome;

typedef struct SourceSummary {
    const char *source_name; /* UTF-8 */
    Drift *drift;
    Reservoir rows; /* of the model's fields */

    Evaluation *evaluation; /* NULL if the source has no label that the model can name */
    Curve *confidence;      /* multiclass: the likeliest class's probability, positive if right */
    Reservoir outcomes;     /* for models without classes */
    Metrics metrics;
    Metrics baselines; /* of a constant, on the same rows */
} SourceSummary;

SourceSummary *summarize_source(CachedModel *cached, Oid relation);

/* From the lowest prediction up. */
void sort_outcomes(Reservoir *outcomes);

#endif
