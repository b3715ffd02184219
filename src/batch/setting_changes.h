/* A stable function may depend on a setting, so it can be run ahead only if none will change. */
#ifndef BONSAI_BATCH_SETTING_CHANGES_H
#define BONSAI_BATCH_SETTING_CHANGES_H

#include "nodes/plannodes.h"

/* Whether a plan node, apart from its children, runs volatile code between two of its rows. */
bool plan_may_change_settings(const PlannedStmt *statement, const Plan *plan);

#endif
