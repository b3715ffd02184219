/* A model in this backend's cache, and what is derived from it. model_cache.h finds one. */
#ifndef BONSAI_PREDICT_CACHED_MODEL_H
#define BONSAI_PREDICT_CACHED_MODEL_H

#include "model/scorer.h"

/* A verified model that has at least one output. */
typedef struct CachedModel CachedModel;

/* For _PG_init. */
void model_cache_define_setting(void);

/*
 * An outline (see model.h), unless the model came from model_cache_get or has been expanded. The
 * address is the same either way, for as long as the model is cached.
 */
const Model *cached_model(const CachedModel *cached);

/* Makes it the whole model, at least until its handle moves on. */
const Model *cached_model_expand(CachedModel *cached);

Scorer *cached_model_scorer(const CachedModel *cached);

/*
 * Differs between any two models that this backend has parsed, even at the same address. It also
 * changes when attachments are dropped, so pointers to them are good while it stays the same.
 */
uint64 cached_model_serial(const CachedModel *cached);

/*
 * Things that are derived from a model on first use. If memory is short, they are dropped while no
 * handle holds the model.
 */
typedef enum Attachment {
    ATTACHMENT_PREDICTOR,
    ATTACHMENT_EXPLAINER,
    ATTACHMENT_PART_EXPLAINER,
    ATTACHMENT_BLOCK_SCORER,
    ATTACHMENT_COUNT
} Attachment;

/*
 * Runs in a memory context of its own. It adds to *malloced what it takes from elsewhere. The
 * predictor's builder may get an outline, and the others get the whole model. Only the explainers
 * may go on using the nodes.
 */
typedef void *(*AttachmentBuilder)(const Model *model, size_t *malloced);

void *cached_model_attachment(CachedModel *cached, Attachment which, AttachmentBuilder build);

#endif
