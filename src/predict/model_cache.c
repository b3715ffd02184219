/*
 * A query passes the model to a scoring function again for every row. Each backend therefore keeps
 * the models that it has parsed, and the work here is to recognise one when it comes back.
 *
 * Fetching a model of a few megabytes takes a thousand times as long as scoring a row, and
 * comparing it a hundred times. So a value is recognised in the cheapest way that is sound:
 *
 * - A TOAST pointer that has been verified names the same bytes for the rest of the statement. In a
 *   later one, its first stored bytes are read again, since the identifier may have been reused.
 * - A value in memory is taken for the last one if it has the same address, length and first bytes
 *   within one statement. The address alone would not do: a plpgsql loop reuses it.
 * - Anything else is compared in full with the cached model that has its header. The hash is not
 *   relied on for that, as it does not resist forgery and roles may share a backend.
 *
 * A model that came by a TOAST pointer is cached without its bytes. If its header then turns up in
 * another value, there is nothing to compare with, so that value is parsed and its bytes are kept.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "nodes/primnodes.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"

#include "common/lookup_names.h"
#include "predict/cache_entry.h"
#include "predict/model_cache.h"

/* Enough to hold a model's header, and so its hash, even when the value is compressed. */
#define PREFIX_BYTES 64
StaticAssertDecl(PREFIX_BYTES >= VARHDRSZ + MODEL_HEADER_BYTES, "the prefix must include the hash");

/* A smaller value is compared in full each time, which costs less than scoring a row. */
#define ALWAYS_COMPARED_BYTES 8192

/* How many more pointers than models are remembered. */
#define SPARE_POINTERS 4096

typedef struct PointerEntry {
    struct varatt_external pointer;
    char prefix[PREFIX_BYTES];
    char header[MODEL_HEADER_BYTES];
    uint64 identity;
    TimestampTz checked_in;
} PointerEntry;

struct ModelHandle {
    MemoryContextCallback on_reset;
    MemoryContext context;
    size_t trusted_length; /* a value this long or longer is known by its address */
    bool expands;          /* so that a new model is fetched once, not twice */
    CachedModel *cached;

    /* The last value as it was passed: all of it, or its start if it is a large one. */
    TimestampTz seen_in;
    const void *address;
    size_t length;
    size_t copy_capacity;
    char *copy;
};

static HTAB *by_pointer;

/* Identifies the statement. A procedure can commit within one, which must count as a new one. */
static TimestampTz current_statement(void)
{
    return Max(GetCurrentStatementStartTimestamp(), GetCurrentTransactionStartTimestamp());
}

static CachedModel *find_by_content(struct varlena *value, bool expands)
{
    struct varlena *plain = pg_detoast_datum_packed(value);
    const char *bytes = VARDATA_ANY(plain);
    const size_t length = VARSIZE_ANY_EXHDR(plain);
    CachedModel *cached = length >= MODEL_HEADER_BYTES ? cached_model_with_header(bytes) : NULL;
    const bool compares = cached != NULL && cached->bytes != NULL;
    const bool keeps_bytes = cached != NULL || !VARATT_IS_EXTERNAL_ONDISK(value);

    cache_totals.fetches += plain != value;
    cache_totals.comparisons += compares;
    if (!compares || cached->length != length || memcmp(cached->bytes, bytes, length) != 0)
        cached = cached_model_create(bytes, length, keeps_bytes ? NULL : value, expands);
    if (plain != value)
        pfree(plain);
    return cached;
}

/*
 * Reads the first bytes as they are stored, by passing the pointer off as an uncompressed one. To
 * decompress even a slice of an lz4 value, PostgreSQL would fetch all of it.
 */
static void fetch_prefix(struct varatt_external pointer, char *prefix)
{
    char uncompressed[TOAST_POINTER_SIZE];

    pointer.va_extinfo = VARATT_EXTERNAL_GET_EXTSIZE(pointer);
    pointer.va_rawsize = (int32)(pointer.va_extinfo + VARHDRSZ);
    SET_VARTAG_EXTERNAL(uncompressed, VARTAG_ONDISK);
    memcpy(VARDATA_EXTERNAL(uncompressed), &pointer, sizeof pointer);

    struct varlena *slice = detoast_attr_slice((struct varlena *)uncompressed, 0, PREFIX_BYTES);
    memset(prefix, 0, PREFIX_BYTES);
    memcpy(prefix, VARDATA(slice), VARSIZE(slice) - VARHDRSZ);
    pfree(slice);
}

/* NULL if the model that the pointer was verified for has left the cache. */
static CachedModel *verified_model(const PointerEntry *entry)
{
    CachedModel *cached = cached_model_with_header(entry->header);

    return cached != NULL && cached->identity == entry->identity ? cached : NULL;
}

/* Keeps only the pointers that are the one way to a model. */
static void forget_pointers(void)
{
    HASH_SEQ_STATUS scan;
    const PointerEntry *entry;

    hash_seq_init(&scan, by_pointer);
    while ((entry = hash_seq_search(&scan)) != NULL) {
        const CachedModel *cached = verified_model(entry);

        if (cached == NULL || cached->bytes != NULL)
            hash_search(by_pointer, &entry->pointer, HASH_REMOVE, NULL);
    }
}

static CachedModel *find_by_pointer(struct varlena *value, bool expands)
{
    PointerEntry fresh = {.checked_in = current_statement()};

    if (by_pointer == NULL) {
        HASHCTL control = {.keysize = sizeof fresh.pointer, .entrysize = sizeof fresh};

        by_pointer = hash_create("bonsai stored models", 16, &control, HASH_ELEM | HASH_BLOBS);
    }
    VARATT_EXTERNAL_GET_POINTER(fresh.pointer, value);

    PointerEntry *known = hash_search(by_pointer, &fresh.pointer, HASH_FIND, NULL);
    CachedModel *cached = known != NULL ? verified_model(known) : NULL;
    if (cached != NULL && known->checked_in == fresh.checked_in)
        return cached;

    fetch_prefix(fresh.pointer, fresh.prefix);
    if (cached != NULL && memcmp(known->prefix, fresh.prefix, PREFIX_BYTES) == 0) {
        known->checked_in = fresh.checked_in;
        return cached;
    }

    cached = find_by_content(value, expands);
    fresh.identity = cached->identity;
    memcpy(fresh.header, cached->header, MODEL_HEADER_BYTES);
    if (hash_get_num_entries(by_pointer) >= cache_totals.models + SPARE_POINTERS)
        forget_pointers();
    *(PointerEntry *)hash_search(by_pointer, &fresh.pointer, HASH_ENTER, NULL) = fresh;
    return cached;
}

static void release_model(void *argument)
{
    ModelHandle *handle = argument;

    if (handle->cached != NULL)
        cached_model_release(handle->cached, handle->seen_in);
    handle->cached = NULL;
}

/* The handle lets go of its model when `context` is reset or deleted. */
static ModelHandle *model_handle_create(MemoryContext context)
{
    ModelHandle *handle = MemoryContextAllocZero(context, sizeof *handle);

    handle->context = context;
    handle->trusted_length = ALWAYS_COMPARED_BYTES;
    handle->on_reset = (MemoryContextCallback){.func = release_model, .arg = handle};
    MemoryContextRegisterResetCallback(context, &handle->on_reset);
    return handle;
}

/*
 * Whether each value is made afresh, quite likely at the address of the last. Only the registry's
 * functions hand out the same bytes again.
 */
static bool is_computed(const Node *expression, Oid caller)
{
    if (IsA(expression, FuncExpr)) {
        const Oid function = ((const FuncExpr *)expression)->funcid;

        return get_func_namespace(function) != get_func_namespace(caller) ||
               !is_registry_lookup(get_func_name(function));
    }
    return IsA(expression, OpExpr);
}

ModelHandle *model_handle_for_argument(FunctionCallInfo fcinfo, int argument)
{
    ModelHandle *handle = model_handle_create(fcinfo->flinfo->fn_mcxt);
    const FuncExpr *call = (const FuncExpr *)fcinfo->flinfo->fn_expr;

    if (call == NULL || !IsA(call, FuncExpr) || argument >= list_length(call->args))
        return handle;
    if (IsA(list_nth(call->args, argument), Const))
        handle->trusted_length = 0;
    else if (is_computed(list_nth(call->args, argument), call->funcid))
        handle->trusted_length = SIZE_MAX;
    return handle;
}

/* What the handle keeps of a value, to know it again. */
static size_t remembered_length(const struct varlena *value)
{
    return VARATT_IS_EXTENDED(value) ? VARSIZE_ANY(value) : Min(VARSIZE(value), PREFIX_BYTES);
}

static bool is_last_value(const ModelHandle *handle, const struct varlena *value)
{
    if (handle->cached == NULL || handle->length != VARSIZE_ANY(value) ||
        handle->seen_in != current_statement() ||
        memcmp(handle->copy, value, Min(handle->length, PREFIX_BYTES)) != 0)
        return false;
    if (VARATT_IS_EXTERNAL(value))
        return VARATT_IS_EXTERNAL_ONDISK(value);
    if (handle->address == value && handle->length >= handle->trusted_length)
        return true;
    return VARATT_IS_EXTENDED(value) && memcmp(handle->copy, value, handle->length) == 0;
}

CachedModel *model_handle_get(ModelHandle *handle, Datum value)
{
    struct varlena *passed = (struct varlena *)DatumGetPointer(value);

    if (is_last_value(handle, passed)) {
        handle->address = passed;
        return handle->cached;
    }
    release_model(handle);

    const size_t remembered = remembered_length(passed);
    if (remembered > handle->copy_capacity) {
        handle->copy = handle->copy != NULL ? repalloc(handle->copy, remembered)
                                            : MemoryContextAlloc(handle->context, remembered);
        handle->copy_capacity = remembered;
    }
    memcpy(handle->copy, passed, remembered);
    handle->address = passed;
    handle->length = VARSIZE_ANY(passed);
    handle->seen_in = current_statement();
    handle->cached = VARATT_IS_EXTERNAL_ONDISK(passed) ? find_by_pointer(passed, handle->expands)
                                                       : find_by_content(passed, handle->expands);
    cached_model_hold(handle->cached);
    return handle->cached;
}

CachedModel *model_cache_get(Datum value)
{
    ModelHandle *handle = model_handle_create(CurrentMemoryContext);

    handle->expands = true;
    cached_model_expand(model_handle_get(handle, value));
    return handle->cached;
}

CachedModel *model_cache_get_outline(Datum value)
{
    return model_handle_get(model_handle_create(CurrentMemoryContext), value);
}
