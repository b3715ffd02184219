/* All that a report takes from its source, gathered in one scan and in bounded memory. */
#ifndef BONSAI_EVALUATE_REPORT_SOURCE_SUMMARY_H
#define BONSAI_EVALUATE_REPORT_SOURCE_SUMMARY_H

#include "evaluate/drift.h"
#include "evaluate/evaluation.h"

/* A uniform random sample of the items offered to it. */
typedef struct Reservoir {
    int64 offered;
    int32 count;
    int32 capacity;
    size_t item_size;
    void *items;
} Reservoir;

typedef struct Outcome {
    double prediction;
    double label;
    double weight;
} Outcome;

typedef struct SourceSummary {
    const char *source_name; /* UTF-8 */
    Drift *drift;
    Reservoir rows; /* of the model's fields */

    Evaluation *evaluation; /* NULL if the source has no label that the model can name */
    Curve *confidence;      /* multiclass: the likeliest class's probability, positive if right */
    Reservoir outcomes;     /* for models without classes */
} SourceSummary;

SourceSummary *summarize_source(CachedModel *cached, Oid relation);

#endif
