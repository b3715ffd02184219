/* Finds out how new rows will differ from these, and what a model must not learn from. */
#ifndef BONSAI_ENGINE_DIAGNOSE_DIAGNOSE_H
#define BONSAI_ENGINE_DIAGNOSE_DIAGNOSE_H

#include "engine/data/dataset.h"
#include "engine/diagnose/findings.h"

/* For a random "validation", which is drawn before the diagnosis and must keep copies together. */
void group_copies_early(Dataset *data, Findings *findings);

/*
 * Fills in the dataset's split and set_aside, from its training rows alone. It needs the raw rows.
 */
void diagnose(Dataset *data, Findings *findings);

#endif
