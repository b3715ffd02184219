/* What the registry holds for a name as a run begins. */
#ifndef BONSAI_REGISTRY_INCUMBENT_H
#define BONSAI_REGISTRY_INCUMBENT_H

#include "registry/survey.h"

/* What the guards may hold the source to, in the order in which they try. One is enough. */
typedef enum ReferenceKind {
    REFERENCE_LAST,     /* the last run that found the source sound */
    REFERENCE_DEPLOYED, /* a version that was deployed by hand since, which vouches for its rows */
    REFERENCE_FORMER,   /* the one that such a version overruled, in case that was a mistake */
    REFERENCE_COUNT
} ReferenceKind;

/* Each pointer may be NULL. */
typedef struct Incumbent {
    Jsonb *stored_rule;
    int32 unpromoted_runs; /* rejected or failed since a version last became live */

    int32 version;     /* 0 if none is live, and then the rest is empty */
    ScoredModel *live; /* with its scores from when it was made */
    Survey *survey;    /* of its rows */
    Jsonb *rule;
    double boundary; /* under a rule by `latest`, the least value that it has not learnt from */
    Reference references[REFERENCE_COUNT]; /* those without a survey do not exist */
} Incumbent;

Incumbent incumbent_read(const char *name);

/* Whether the live version was made under the rule, which has a key. */
bool incumbent_has_rule(const Incumbent *incumbent, const Rule *rule, const Source *source);

#endif
