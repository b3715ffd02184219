/* What training notices about the rows: kept in the model, and told to the caller. */
#ifndef BONSAI_ENGINE_DIAGNOSE_FINDINGS_H
#define BONSAI_ENGINE_DIAGNOSE_FINDINGS_H

#include "model/model.h"

typedef struct Findings {
    Model *model;
    Finding *items;
    bool *asks_to_act; /* for each: it is a warning, and not a clause of the notice */
    int32_t count;
} Findings;

typedef enum Urgency {
    FOR_INFORMATION,
    ASKS_TO_ACT
} Urgency;

/* The message starts in lower case and has no full stop. The column and the remedy may be NULL. */
void findings_add(Findings *findings, Urgency urgency, const char *kind, const char *column,
                  const char *message, const char *remedy);

/* A text that lasts as long as the model. */
const char *findings_text(const Findings *findings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A name as a JSON string, so that a remedy's option can be pasted. */
const char *findings_json(const Findings *findings, const char *name);

void findings_release(Findings *findings);

#endif
