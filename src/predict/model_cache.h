/* This backend's parsed models, so that a model passed for each row is fetched and parsed once. */
#ifndef BONSAI_PREDICT_MODEL_CACHE_H
#define BONSAI_PREDICT_MODEL_CACHE_H

#include "fmgr.h"

#include "model/model.h"

/* A verified model that has at least one output. */
typedef struct CachedModel CachedModel;

/* One place that is given models, such as an argument. It keeps the last one from being evicted. */
typedef struct ModelHandle ModelHandle;

/* For _PG_init. */
void model_cache_define_setting(void);

/* It lasts, and holds its model, as long as the FmgrInfo. */
ModelHandle *model_handle_for_argument(FunctionCallInfo fcinfo, int argument);

/*
 * `value` is a bytea that has not been detoasted. The result is valid until the next call on this
 * handle. A model that cannot be used is an error.
 */
CachedModel *model_handle_get(ModelHandle *handle, Datum value);

/* For a function that is called once a model: the result lasts as long as CurrentMemoryContext. */
CachedModel *model_cache_get(Datum value);

const Model *cached_model(const CachedModel *cached);

/* Differs between any two models that this backend has parsed, even at the same address. */
uint64 cached_model_serial(const CachedModel *cached);

/* Things that are derived from a model on first use, and evicted with it. */
typedef enum Attachment {
    ATTACHMENT_PREDICTOR,
    ATTACHMENT_EXPLAINER,
    ATTACHMENT_COUNT
} Attachment;

/* Runs in a memory context of its own. It adds to *malloced what it takes from elsewhere. */
typedef void *(*AttachmentBuilder)(const Model *model, size_t *malloced);

void *cached_model_attachment(CachedModel *cached, Attachment which, AttachmentBuilder build);

/* Calls destroy(object) when CurrentMemoryContext is reset or deleted. */
void destroy_with_context(void (*destroy)(void *), void *object);

/* CHECK_FOR_INTERRUPTS, as a function for code that knows nothing of PostgreSQL to call. */
void check_for_interrupts(void);

/* Raises the error that explains a status other than MODEL_OK. */
void report_model_status(ModelStatus status) __attribute__((noreturn));

#endif
