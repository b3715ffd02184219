/* One run's work: a challenger is trained, its source is checked, and the models are compared. */
#ifndef BONSAI_REGISTRY_TRIAL_H
#define BONSAI_REGISTRY_TRIAL_H

#include "registry/comparison.h"

typedef struct Trial {
    Comparison comparison;
    const char *column_changes; /* clauses for the reason; may be empty */
    Survey *survey;
    const char *fault;          /* what the guards found; or NULL */
    ReferenceKind passed_under; /* if they found nothing */
    bool promoted;

    /* The version to store. */
    Datum model;
    double boundary; /* as in Incumbent */
} Trial;

/* Locks the source, and reads it under one snapshot throughout. */
Trial *trial_run(Request *request, const Incumbent *incumbent);

#endif
