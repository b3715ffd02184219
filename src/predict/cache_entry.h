/* Between the files of the model cache. */
#ifndef BONSAI_PREDICT_CACHE_ENTRY_H
#define BONSAI_PREDICT_CACHE_ENTRY_H

#include "access/detoast.h"
#include "datatype/timestamp.h"
#include "lib/ilist.h"

#include "model/format.h"
#include "predict/cached_model.h"

struct CachedModel {
    MemoryContext context;
    uint64 identity; /* never changes, unlike the serial */
    uint64 serial;
    int holders;

    /* The stored model. If its bytes are not kept, they can be fetched again from `source`. */
    char header[MODEL_HEADER_BYTES];
    size_t length;
    char *bytes;
    char source[TOAST_POINTER_SIZE];

    Model *model;
    Scorer *scorer;
    Model *whole;    /* lends `model` its nodes and texts; or NULL */
    bool *is_tested; /* the outline's */

    void *attachments[ATTACHMENT_COUNT];
    size_t attachments_malloced;

    /* For choosing what to drop. */
    dlist_node by_use;
    dlist_node by_use_of_extras;
    bool has_extras;
    bool is_guest;
    uint64 last_use;
    size_t memory;
    TimestampTz measured_in;
};

/* What bonsai_model_cache reports. */
typedef struct CacheTotals {
    int64 models;
    int64 memory;
    int64 fetches;
    int64 comparisons;
    int64 parses;
} CacheTotals;

extern CacheTotals cache_totals;

/*
 * Parses a model and adds it to the cache, in place of any with the same header. `source` is a
 * TOAST pointer to the bytes, or NULL to keep a copy of them.
 */
CachedModel *cached_model_create(const char *bytes, size_t length, const struct varlena *source,
                                 bool expands);

/* The newest cached model that begins with these MODEL_HEADER_BYTES, or NULL. */
CachedModel *cached_model_with_header(const char *header);

/* For a handle that takes the model, and that lets go of it. The second cannot fail. */
void cached_model_hold(CachedModel *cached);
void cached_model_release(CachedModel *cached, TimestampTz statement);

#endif
