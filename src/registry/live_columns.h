/*
 * A challenger has the live version's columns, in their order and with their constraints. A column
 * that someone adds to the source has not been vetted: it may be written only after the outcome.
 */
#ifndef BONSAI_REGISTRY_LIVE_COLUMNS_H
#define BONSAI_REGISTRY_LIVE_COLUMNS_H

#include "registry/incumbent.h"

/* Fills in the options that name features, as far as the challenger will have those. */
void live_columns_inherit_constraints(Request *request, const Incumbent *incumbent);

/* Makes the options choose the columns, unless they have "features". There may be no live version.
 */
void live_columns_choose(Options *options, const Request *request, const Incumbent *incumbent,
                         const Rule *rule);

/* Tells the caller of columns that are new or gone. Returns the same for the run's reason. */
const char *live_columns_report(const Request *request, const Incumbent *incumbent,
                                const Rule *rule);

#endif
