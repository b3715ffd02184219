/* A trial's outcome in words. */
#ifndef BONSAI_REGISTRY_VERDICT_H
#define BONSAI_REGISTRY_VERDICT_H

#include "registry/trial.h"

const char *verdict_reason(const Trial *trial);

/* For bonsai_runs; NULL if nothing was compared. */
const char *verdict_basis_name(ComparisonBasis basis);

#endif
