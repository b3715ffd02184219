#include "postgres.h"

#include "utils/memutils.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "predict/model_cache.h"
#include "predict/revised_model.h"

/* As an argument of bonsai_evaluate such a function is called for each row. */
typedef struct LastCall {
    ModelHandle *handle;
    MemoryContext context;
    uint64 serial;
    const char *key;
    bytea *result;
} LastCall;

bytea *model_to_bytea(const Model *model)
{
    const size_t size = VARHDRSZ + model_stored_size(model);
    bytea *stored = palloc(size);

    SET_VARSIZE(stored, size);
    model_store(model, (uint8_t *)VARDATA(stored));
    return stored;
}

bytea *revised_model(FunctionCallInfo fcinfo, const char *key, Reviser revise, const void *change)
{
    LastCall *last = fcinfo->flinfo->fn_extra;

    if (last == NULL) {
        last = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof *last);
        last->handle = model_handle_for_argument(fcinfo, 0);
        last->context = AllocSetContextCreate(fcinfo->flinfo->fn_mcxt, "bonsai revised model",
                                              ALLOCSET_SMALL_SIZES);
        fcinfo->flinfo->fn_extra = last;
    }

    CachedModel *cached = model_handle_get(last->handle, PG_GETARG_DATUM(0));
    if (last->serial == cached_model_serial(cached) && strcmp(key, last->key) == 0)
        return last->result;
    *last = (LastCall){.handle = last->handle, .context = last->context};
    MemoryContextReset(last->context);

    MemoryContext outer = MemoryContextSwitchTo(last->context);
    Model model = *cached_model_expand(cached);
    revise(&model, change);
    last->key = pstrdup(key);
    last->result = model_to_bytea(&model);
    last->serial = cached_model_serial(cached);
    MemoryContextSwitchTo(outer);
    return last->result;
}
