/*
 * Quick fits on a sample, which say how hard a kind of hold-out is and which features help on it.
 */
#ifndef BONSAI_ENGINE_DIAGNOSE_PROBE_H
#define BONSAI_ENGINE_DIAGNOSE_PROBE_H

#include "engine/diagnose/survey.h"

typedef enum ProbeKind {
    PROBE_GROUPS, /* holds out the groups of the dataset's split */
    PROBE_LATEST  /* holds out the latest of its times */
} ProbeKind;

typedef struct Prober Prober;

/*
 * NULL if the rows are too few to tell anything. In a wide table it keeps the fields that say most
 * of the label, and those that are `wanted`.
 */
Prober *prober_create(const Dataset *data, const Survey *survey, ProbeKind kind,
                      const bool *wanted);
void prober_destroy(Prober *prober);

/* Losses on the same held-out rows. */
typedef struct Difficulty {
    double familiar; /* of a fit that saw other rows of their groups, or of their time */
    double unseen;   /* of one that did not */
    double constant;
} Difficulty;

/* `set_aside` has a flag for each field, here and below. */
Difficulty probe_difficulty(const Prober *prober, const bool *set_aside);

/* The share by which two probes' losses may differ by chance, roughly. */
double probe_noise(const Prober *prober);

/* The loss on held-out rows without those fields. */
double probe_loss(const Prober *prober, const bool *set_aside);

/* Fields that stand or fall together: each field's suspect, from 1, or 0 if it is not one. */
typedef struct Suspects {
    int32_t *of_field;
    int32_t count;
} Suspects;

/*
 * Sets aside each suspect that does not lower the loss by `margin`, a share of it. Returns the
 * loss.
 */
double probe_suspects(const Prober *prober, Suspects suspects, double margin, bool *set_aside);

#endif
