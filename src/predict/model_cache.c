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
 * Entries that no handle holds are evicted, least recently used first, when a new one needs room.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/xact.h"
#include "funcapi.h"
#include "lib/ilist.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/primnodes.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "model/format.h"
#include "predict/model_cache.h"

/* Enough to hold a model's header, and so its hash, even when the value is compressed. */
#define PREFIX_BYTES 64
StaticAssertDecl(PREFIX_BYTES >= VARHDRSZ + MODEL_HEADER_BYTES, "the prefix must include the hash");

/* A smaller value is compared in full each time, which costs less than scoring a row. */
#define ALWAYS_COMPARED_BYTES 8192

#define MOST_POINTERS 4096

/* Kept however large they are, so that comparing two models row by row parses each only once. */
#define FEWEST_MODELS 2

struct CachedModel {
    dlist_node by_use;
    MemoryContext context;
    uint64 serial;
    int holders;
    size_t memory;
    size_t length;
    char *bytes;
    Model *model;
    void *attachments[ATTACHMENT_COUNT];
};

typedef struct HeaderEntry {
    char header[MODEL_HEADER_BYTES];
    CachedModel *cached;
} HeaderEntry;

typedef struct PointerEntry {
    struct varatt_external pointer;
    char prefix[PREFIX_BYTES];
    char header[MODEL_HEADER_BYTES];
    uint64 serial;
    TimestampTz checked_in;
} PointerEntry;

struct ModelHandle {
    MemoryContextCallback on_reset;
    MemoryContext context;
    size_t trusted_length; /* a value this long or longer is known by its address */
    CachedModel *cached;

    /* The last value as it was passed: all of it, or its start if it is a large one. */
    TimestampTz seen_in;
    const void *address;
    size_t length;
    size_t copy_capacity;
    char *copy;
};

static int cache_kilobytes = 256 * 1024;
static HTAB *by_header;
static HTAB *by_pointer;
static dlist_head by_use = DLIST_STATIC_INIT(by_use);

static struct {
    int64 models;
    int64 memory;
    int64 fetches;
    int64 comparisons;
    int64 parses;
} totals;

void model_cache_define_setting(void)
{
    DefineCustomIntVariable("bonsai.model_cache_size",
                            "Memory in which each session keeps the models that it has used.", NULL,
                            &cache_kilobytes, cache_kilobytes, 0, MAX_KILOBYTES, PGC_SUSET,
                            GUC_UNIT_KB, NULL, NULL, NULL);
}

void report_model_status(ModelStatus status)
{
    static const char *const unknown_parts[MODEL_NO_MEMORY + 1] = {
        [MODEL_LATER_FORMAT] = "a format",
        [MODEL_LATER_SECTION] = "a required section",
        [MODEL_LATER_OBJECTIVE] = "an objective",
        [MODEL_LATER_METRIC] = "a metric",
        [MODEL_LATER_COLUMN_KIND] = "a kind of column",
        [MODEL_LATER_OPERATOR] = "a feature operator",
    };
    static const char restore[] = "Restore it from a backup, or train it again.";
    static const struct {
        int code;
        const char *message;
        const char *hint;
    } errors[] = {
        [MODEL_NOT_A_MODEL] = {ERRCODE_INVALID_BINARY_REPRESENTATION, "value is not a bonsai model",
                               "Pass the result of bonsai_train, bonsai_from_xgboost or "
                               "bonsai_from_lightgbm."},
        [MODEL_TRUNCATED] = {ERRCODE_INVALID_BINARY_REPRESENTATION, "model is truncated", restore},
        [MODEL_DAMAGED] = {ERRCODE_INVALID_BINARY_REPRESENTATION,
                           "model is damaged: its checksum does not match", restore},
        [MODEL_INVALID] = {ERRCODE_INVALID_BINARY_REPRESENTATION,
                           "model is damaged: its content is inconsistent", restore},
        [MODEL_NO_MEMORY] = {ERRCODE_OUT_OF_MEMORY, "out of memory for a model",
                             "Use a smaller model, or lower bonsai.model_cache_size."},
    };

    Assert(status != MODEL_OK);
    if (unknown_parts[status] != NULL)
        ereport(ERROR,
                (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                 errmsg("model was made by a later release of bonsai"),
                 errdetail("It has %s that this release does not know.", unknown_parts[status]),
                 errhint("Upgrade the extension, or train the model again here.")));
    ereport(ERROR, (errcode(errors[status].code), errmsg("%s", errors[status].message),
                    errhint("%s", errors[status].hint)));
}

void destroy_with_context(void (*destroy)(void *), void *object)
{
    MemoryContextCallback *callback = palloc_extended(sizeof *callback, MCXT_ALLOC_NO_OOM);

    if (callback == NULL) {
        destroy(object);
        report_model_status(MODEL_NO_MEMORY);
    }
    *callback = (MemoryContextCallback){.func = destroy, .arg = object};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
}

void check_for_interrupts(void)
{
    CHECK_FOR_INTERRUPTS();
}

/* Identifies the statement. A procedure can commit within one, which must count as a new one. */
static TimestampTz current_statement(void)
{
    return Max(GetCurrentStatementStartTimestamp(), GetCurrentTransactionStartTimestamp());
}

static HTAB *table_create(const char *name, size_t key_size, size_t entry_size)
{
    HASHCTL control = {.keysize = key_size, .entrysize = entry_size};

    return hash_create(name, 16, &control, HASH_ELEM | HASH_BLOBS);
}

static CachedModel *find_by_header(const char *header)
{
    const HeaderEntry *entry = hash_search(by_header, header, HASH_FIND, NULL);

    return entry != NULL ? entry->cached : NULL;
}

static void evict(CachedModel *cached)
{
    Assert(cached->holders == 0);
    Assert(totals.memory >= (int64)cached->memory);
    if (find_by_header(cached->bytes) == cached)
        hash_search(by_header, cached->bytes, HASH_REMOVE, NULL);
    dlist_delete(&cached->by_use);
    totals.models--;
    totals.memory -= (int64)cached->memory;
    MemoryContextDelete(cached->context);
}

/* Adds to a model's size, and evicts others until the cache is within its limit again. */
static void account_for(CachedModel *grown, size_t memory)
{
    dlist_node *node = by_use.head.prev;

    grown->memory += memory;
    totals.memory += (int64)memory;
    while (node != &by_use.head && totals.models > FEWEST_MODELS &&
           totals.memory > (int64)cache_kilobytes * 1024) {
        CachedModel *oldest = dlist_container(CachedModel, by_use, node);

        node = node->prev;
        if (oldest->holders == 0 && oldest != grown)
            evict(oldest);
    }
}

/* A child of the caller's context, so that an error frees it. Success gives it another parent. */
static MemoryContext provisional_context(void)
{
    return AllocSetContextCreate(CurrentMemoryContext, "bonsai model", 0, 1024, 65536);
}

static void destroy_model(void *model)
{
    model_destroy(model);
}

/* The literal in bonsai_predict('churn', c) is taken for a bytea, and arrives here. */
static void refuse_name(const char *bytes, size_t length)
{
    if (length == 0 || length >= NAMEDATALEN || !pg_verifymbstr(bytes, (int)length, true))
        return;
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)bytes[i] <= ' ' || bytes[i] == '{')
            return;
    ereport(ERROR,
            (errcode(ERRCODE_INVALID_BINARY_REPRESENTATION), errmsg("value is not a bonsai model"),
             errhint("If it is the name of a saved model, write bonsai_model(%s).",
                     quote_literal_cstr(pnstrdup(bytes, length)))));
}

static CachedModel *parse(const char *bytes, size_t length)
{
    MemoryContext context = provisional_context();
    MemoryContext outer = MemoryContextSwitchTo(context);
    CachedModel *cached = palloc0(sizeof *cached);
    const ModelStatus status = model_load((const uint8_t *)bytes, length, &cached->model);

    if (status == MODEL_NOT_A_MODEL)
        refuse_name(bytes, length);
    if (status != MODEL_OK)
        report_model_status(status);
    destroy_with_context(destroy_model, cached->model);
    if (cached->model->output_count == 0)
        report_model_status(MODEL_INVALID);
    cached->context = context;
    cached->serial = ++totals.parses;
    cached->length = length;
    cached->bytes = memcpy(palloc(length), bytes, length);
    MemoryContextSwitchTo(outer);

    ((HeaderEntry *)hash_search(by_header, bytes, HASH_ENTER, NULL))->cached = cached;
    MemoryContextSetParent(context, TopMemoryContext);
    dlist_push_head(&by_use, &cached->by_use);
    totals.models++;
    account_for(cached, MemoryContextMemAllocated(context, false) + model_memory(cached->model));
    return cached;
}

static CachedModel *find_by_content(struct varlena *value)
{
    struct varlena *plain = pg_detoast_datum_packed(value);
    const char *bytes = VARDATA_ANY(plain);
    const size_t length = VARSIZE_ANY_EXHDR(plain);
    CachedModel *cached = length >= MODEL_HEADER_BYTES ? find_by_header(bytes) : NULL;

    totals.fetches += plain != value;
    totals.comparisons += cached != NULL;
    if (cached == NULL || cached->length != length || memcmp(cached->bytes, bytes, length) != 0)
        cached = parse(bytes, length);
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

static CachedModel *find_by_pointer(struct varlena *value)
{
    PointerEntry fresh = {.checked_in = current_statement()};

    VARATT_EXTERNAL_GET_POINTER(fresh.pointer, value);

    PointerEntry *known = hash_search(by_pointer, &fresh.pointer, HASH_FIND, NULL);
    CachedModel *cached = known != NULL ? find_by_header(known->header) : NULL;
    const bool is_verified = cached != NULL && cached->serial == known->serial;
    if (is_verified && known->checked_in == fresh.checked_in)
        return cached;

    fetch_prefix(fresh.pointer, fresh.prefix);
    if (is_verified && memcmp(known->prefix, fresh.prefix, PREFIX_BYTES) == 0) {
        known->checked_in = fresh.checked_in;
        return cached;
    }

    cached = find_by_content(value);
    fresh.serial = cached->serial;
    memcpy(fresh.header, cached->bytes, MODEL_HEADER_BYTES);
    if (hash_get_num_entries(by_pointer) >= MOST_POINTERS) {
        hash_destroy(by_pointer);
        by_pointer = NULL;
    } else {
        *(PointerEntry *)hash_search(by_pointer, &fresh.pointer, HASH_ENTER, NULL) = fresh;
    }
    return cached;
}

static CachedModel *find(struct varlena *value)
{
    if (by_header == NULL)
        by_header = table_create("bonsai models", MODEL_HEADER_BYTES, sizeof(HeaderEntry));
    if (by_pointer == NULL)
        by_pointer = table_create("bonsai stored models", sizeof(struct varatt_external),
                                  sizeof(PointerEntry));
    return VARATT_IS_EXTERNAL_ONDISK(value) ? find_by_pointer(value) : find_by_content(value);
}

static void release_model(void *argument)
{
    ModelHandle *handle = argument;

    if (handle->cached != NULL) {
        Assert(handle->cached->holders > 0);
        handle->cached->holders--;
    }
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
 * Whether each value is made afresh, quite likely at the address of the last. bonsai_model is the
 * one function that hands out the same bytes again.
 */
static bool is_computed(const Node *expression, Oid caller)
{
    if (IsA(expression, FuncExpr)) {
        const Oid function = ((const FuncExpr *)expression)->funcid;

        return get_func_namespace(function) != get_func_namespace(caller) ||
               strcmp(get_func_name(function), "bonsai_model") != 0;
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
    handle->cached = find(passed);
    handle->cached->holders++;
    dlist_move_head(&by_use, &handle->cached->by_use);
    return handle->cached;
}

CachedModel *model_cache_get(Datum value)
{
    return model_handle_get(model_handle_create(CurrentMemoryContext), value);
}

const Model *cached_model(const CachedModel *cached)
{
    return cached->model;
}

uint64 cached_model_serial(const CachedModel *cached)
{
    return cached->serial;
}

void *cached_model_attachment(CachedModel *cached, Attachment which, AttachmentBuilder build)
{
    if (unlikely(cached->attachments[which] == NULL)) {
        MemoryContext context = provisional_context();
        MemoryContext outer = MemoryContextSwitchTo(context);
        size_t malloced = 0;

        cached->attachments[which] = build(cached->model, &malloced);
        MemoryContextSwitchTo(outer);
        MemoryContextSetParent(context, cached->context);
        account_for(cached, MemoryContextMemAllocated(context, true) + malloced);
    }
    return cached->attachments[which];
}

PG_FUNCTION_INFO_V1(bonsai_model_cache);

Datum bonsai_model_cache(PG_FUNCTION_ARGS)
{
    Datum values[] = {Int64GetDatum(totals.models), Int64GetDatum(totals.memory),
                      Int64GetDatum(totals.fetches), Int64GetDatum(totals.comparisons),
                      Int64GetDatum(totals.parses)};
    bool nulls[lengthof(values)] = {0};
    TupleDesc columns;

    get_call_result_type(fcinfo, NULL, &columns);
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}
