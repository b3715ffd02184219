/*
 * A document reaches the engine as a category does: its row has a key, and its leaves come apart.
 * *Unfolding* makes each part of such a column a column in its own right, in the job, the model and
 * the rows. The rest of training then needs to know nothing of documents, and the finished model is
 * folded again.
 */
#ifndef BONSAI_ENGINE_PARTS_UNFOLD_H
#define BONSAI_ENGINE_PARTS_UNFOLD_H

#include "engine/diagnose/findings.h"
#include "engine/parts/expand.h"

typedef struct Unfolding Unfolding;

/*
 * A model that is continued has its parts; otherwise they are found from the dataset's sample.
 * Returns NULL if no column changes. Else `job` gets new fields and constraints, which last until
 * unfolding_destroy, and the sample must be drawn again.
 */
Unfolding *unfold(Dataset *data, Job *job, Findings *findings);
void unfolding_destroy(Unfolding *unfolding);

/* The unfolded job's fields. */
Field *unfolded_fields(Unfolding *unfolding);

/* Gives the model the job's own columns back, less those that have no parts. */
void fold_model(const Unfolding *unfolding, Model *model, int64_t training_rows);

#endif
