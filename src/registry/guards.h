/* Tells a broken load from growth, seasons and chance. */
#ifndef BONSAI_REGISTRY_GUARDS_H
#define BONSAI_REGISTRY_GUARDS_H

#include "registry/survey.h"

/* Says what looks broken since the earlier survey, and what to do about it; NULL if nothing does.
 */
const char *guards_find_fault(const Survey *now, const Survey *earlier, double tolerance);

/* Whether the earlier rows had copies that are gone, so that its held-out rows had been seen. */
bool guards_copies_were_removed(const Survey *now, const Survey *earlier);

#endif
