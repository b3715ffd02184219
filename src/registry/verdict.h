/* From the scores of a comparison to its outcome, and the reason in words. */
#ifndef BONSAI_REGISTRY_VERDICT_H
#define BONSAI_REGISTRY_VERDICT_H

#include "registry/comparison.h"

/* Sets the comparison's `promoted` and `reason`. */
void verdict_decide(Comparison *comparison, const Incumbent *incumbent, double tolerance);

/* For bonsai_runs; NULL if nothing was compared. */
const char *comparison_basis_name(ComparisonBasis basis);

#endif
