/* From the scores of a contest to its outcome, and the reason in words. */
#ifndef BONSAI_REGISTRY_VERDICT_H
#define BONSAI_REGISTRY_VERDICT_H

#include "registry/contest.h"

/* Sets the contest's `promoted` and `reason`. */
void verdict_decide(Contest *contest, const Incumbent *incumbent, double tolerance);

/* For bonsai_runs; NULL if nothing was compared. */
const char *comparison_name(Comparison comparison);

#endif
