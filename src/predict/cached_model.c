/*
 * What the cache keeps of each model, and what it gives up when memory is short.
 *
 * Scoring needs only a model's outline and its scorer, which together take little more than the
 * stored bytes. The rest are *extras*: the whole model, with the gains and covers that explaining
 * and inspecting read, and the attachments that are built from it. The extras of all models go
 * before any model does.
 *
 * Models are evicted from the end of a list in order of use. But if more models take turns than
 * fit, that order evicts each just before its next turn. So the cache remembers when an evicted
 * model was last used. If every cached model has been used since, it comes back as a *guest*, at
 * the end of the list. Guests then displace each other, and the models that fit stay. This is the
 * idea of LIRS (Jiang and Zhang, 2002).
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "common/warn_once.h"
#include "predict/cache_entry.h"
#include "predict/model_support.h"

/* Kept however large they are, so that comparing two models row by row parses each only once. */
#define FEWEST_MODELS 2

#define REMEMBERED_EVICTIONS 16384
#define RELOADS_BEFORE_WARNING 8

typedef struct HeaderEntry {
    char header[MODEL_HEADER_BYTES];
    CachedModel *cached;
} HeaderEntry;

/* In a table by hash, where a collision only makes the cache forget. */
typedef struct Eviction {
    uint64 hash;
    uint64 last_use;
} Eviction;

CacheTotals cache_totals;

static int cache_kilobytes = 512 * 1024;
static HTAB *by_header;
static dlist_head by_use = DLIST_STATIC_INIT(by_use);
static dlist_head by_use_of_extras = DLIST_STATIC_INIT(by_use_of_extras);
static Eviction *evictions;
static uint64 last_serial;

/* Counts the times that another model was used than the last. */
static uint64 use_clock;

void model_cache_define_setting(void)
{
    DefineCustomIntVariable("bonsai.model_cache_size",
                            "Memory in which each session keeps the models that it has used.", NULL,
                            &cache_kilobytes, cache_kilobytes, 0, MAX_KILOBYTES, PGC_SUSET,
                            GUC_UNIT_KB, NULL, NULL, NULL);
}

static void measure(CachedModel *cached)
{
    const size_t memory = MemoryContextMemAllocated(cached->context, true) +
                          model_memory(cached->model) + scorer_memory(cached->scorer) +
                          (cached->whole != NULL ? model_memory(cached->whole) : 0) +
                          cached->attachments_malloced;

    cache_totals.memory += (int64)memory - (int64)cached->memory;
    cached->memory = memory;
}

/* Gives the outline the nodes and texts of `whole`, or with NULL takes them back. */
static void set_whole(CachedModel *cached, Model *whole)
{
    Model *model = cached->model;

    for (int32 i = 0; i < model->tree_count; i++)
        model->trees[i].nodes = whole != NULL ? whole->trees[i].nodes : NULL;
    for (int32 i = 0; i < model->dictionary_count; i++)
        model->dictionaries[i].texts = whole != NULL ? whole->dictionaries[i].texts : NULL;
    model->is_tested = whole != NULL ? NULL : cached->is_tested;
    model_destroy(cached->whole);
    cached->whole = whole;
}

static void note_extras(CachedModel *cached)
{
    if (!cached->has_extras)
        dlist_push_head(&by_use_of_extras, &cached->by_use_of_extras);
    cached->has_extras = true;
}

/* The predictor goes too. It counts rows towards a layout, which must now be paid for again. */
static void drop_extras(CachedModel *cached)
{
    Assert(cached->holders == 0 && cached->has_extras);
    MemoryContextDeleteChildren(cached->context);
    memset((void *)cached->attachments, 0, sizeof cached->attachments);
    cached->attachments_malloced = 0;
    set_whole(cached, NULL);
    dlist_delete(&cached->by_use_of_extras);
    cached->has_extras = false;
    cached->serial = ++last_serial;
    measure(cached);
}

CachedModel *cached_model_with_header(const char *header)
{
    const HeaderEntry *entry =
        by_header != NULL ? hash_search(by_header, header, HASH_FIND, NULL) : NULL;

    return entry != NULL ? entry->cached : NULL;
}

static void discard(CachedModel *cached)
{
    Assert(cached->holders == 0);
    Assert(cache_totals.memory >= (int64)cached->memory);
    if (cached_model_with_header(cached->header) == cached)
        hash_search(by_header, cached->header, HASH_REMOVE, NULL);
    dlist_delete(&cached->by_use);
    if (cached->has_extras)
        dlist_delete(&cached->by_use_of_extras);
    cache_totals.models--;
    cache_totals.memory -= (int64)cached->memory;
    MemoryContextDelete(cached->context);
}

static uint64 hash_of(const CachedModel *cached)
{
    uint64 hash;

    memcpy(&hash, cached->header + MODEL_HASH_AT, sizeof hash);
    return hash;
}

static void evict(CachedModel *cached)
{
    if (evictions == NULL)
        evictions =
            MemoryContextAllocZero(TopMemoryContext, REMEMBERED_EVICTIONS * sizeof *evictions);
    evictions[hash_of(cached) % REMEMBERED_EVICTIONS] =
        (Eviction){hash_of(cached), cached->last_use};
    discard(cached);
}

static bool is_over_limit(void)
{
    return cache_totals.memory > (int64)cache_kilobytes * 1024;
}

/* Counts what a model has gained, and takes from the others until the cache is within its limit. */
static void account_for(CachedModel *grown)
{
    measure(grown);
    for (dlist_node *node = by_use_of_extras.head.prev;
         node != &by_use_of_extras.head && is_over_limit();) {
        CachedModel *cached = dlist_container(CachedModel, by_use_of_extras, node);

        node = node->prev;
        if (cached->holders == 0 && cached != grown &&
            cached->last_use + FEWEST_MODELS <= use_clock)
            drop_extras(cached);
    }
    for (dlist_node *node = by_use.head.prev;
         node != &by_use.head && cache_totals.models > FEWEST_MODELS && is_over_limit();) {
        CachedModel *cached = dlist_container(CachedModel, by_use, node);

        node = node->prev;
        if (cached->holders == 0 && cached != grown)
            evict(cached);
    }
}

/* When the model was last used before it was evicted; 0 if that is not known. */
static uint64 last_use_before_eviction(const CachedModel *cached)
{
    const Eviction *eviction =
        evictions != NULL ? &evictions[hash_of(cached) % REMEMBERED_EVICTIONS] : NULL;

    return eviction != NULL && eviction->hash == hash_of(cached) ? eviction->last_use : 0;
}

static bool all_were_used_since(uint64 time)
{
    dlist_iter iterator;

    dlist_reverse_foreach(iterator, &by_use)
    {
        const CachedModel *cached = dlist_container(CachedModel, by_use, iterator.cur);

        if (!cached->is_guest && cached->holders == 0)
            return cached->last_use > time;
    }
    return false;
}

/* Once in a session for each size of the cache. A size of 0 asks for no cache. */
static void note_reload(void)
{
    static int counted_at_kilobytes;
    static int64 reloads;

    if (counted_at_kilobytes != cache_kilobytes)
        reloads = 0;
    counted_at_kilobytes = cache_kilobytes;
    if (++reloads == RELOADS_BEFORE_WARNING && cache_kilobytes > 0 &&
        claim_warning(WARN_CACHE_SIZE))
        ereport(WARNING,
                (errcode(ERRCODE_WARNING), errmsg("model cache is too small for the models in use"),
                 errdetail("Models that do not fit in %s are fetched and parsed again and again.",
                           GetConfigOptionByName("bonsai.model_cache_size", NULL, false)),
                 errhint("Raise bonsai.model_cache_size, or score each model's rows together.")));
}

static void admit(CachedModel *cached)
{
    const uint64 last_use = last_use_before_eviction(cached);

    if (by_header == NULL) {
        HASHCTL control = {.keysize = MODEL_HEADER_BYTES, .entrysize = sizeof(HeaderEntry)};

        by_header = hash_create("bonsai models", 16, &control, HASH_ELEM | HASH_BLOBS);
    }

    CachedModel *replaced = cached_model_with_header(cached->header);
    ((HeaderEntry *)hash_search(by_header, cached->header, HASH_ENTER, NULL))->cached = cached;
    MemoryContextSetParent(cached->context, TopMemoryContext);
    if (replaced != NULL && replaced->holders == 0)
        discard(replaced);

    cached->identity = cached->serial = ++last_serial;
    cached->last_use = ++use_clock;
    cached->is_guest = last_use != 0 && all_were_used_since(last_use);
    if (cached->is_guest)
        dlist_push_tail(&by_use, &cached->by_use);
    else
        dlist_push_head(&by_use, &cached->by_use);
    if (cached->whole != NULL)
        note_extras(cached);
    cache_totals.models++;
    cache_totals.parses++;
    account_for(cached);
    if (last_use != 0 && replaced == NULL)
        note_reload();
}

/*
 * A child of the caller's context, so that an error frees it. Success gives it another parent. With
 * blocks this small, any larger request gets one of just its own size.
 */
static MemoryContext provisional_context(void)
{
    return AllocSetContextCreate(CurrentMemoryContext, "bonsai model", 0, 1024, 1024);
}

static void destroy_parts(void *argument)
{
    const CachedModel *cached = argument;

    model_destroy(cached->whole);
    scorer_destroy(cached->scorer);
    model_destroy(cached->model);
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

static void load_whole(CachedModel *cached, const char *bytes, size_t length)
{
    Model *whole;
    const ModelStatus status = model_load((const uint8_t *)bytes, length, &whole);

    if (status != MODEL_OK)
        report_model_status(status);
    if (memcmp(bytes, cached->header, MODEL_HEADER_BYTES) != 0 ||
        whole->tree_count != cached->model->tree_count ||
        whole->dictionary_count != cached->model->dictionary_count) {
        model_destroy(whole);
        elog(ERROR, "stored model changed while it was in use");
    }
    set_whole(cached, whole);
}

CachedModel *cached_model_create(const char *bytes, size_t length, const struct varlena *source,
                                 bool expands)
{
    MemoryContext context = provisional_context();
    MemoryContext outer = MemoryContextSwitchTo(context);
    CachedModel *cached = palloc0(sizeof *cached);

    destroy_with_context(destroy_parts, cached);

    const ModelStatus status =
        scorer_load((const uint8_t *)bytes, length, &cached->model, &cached->scorer);
    if (status == MODEL_NOT_A_MODEL)
        refuse_name(bytes, length);
    if (status != MODEL_OK)
        report_model_status(status);
    if (cached->model->output_count == 0)
        report_model_status(MODEL_INVALID);

    cached->context = context;
    cached->is_tested = cached->model->is_tested;
    cached->length = length;
    memcpy(cached->header, bytes, MODEL_HEADER_BYTES);
    if (source != NULL)
        memcpy(cached->source, source, sizeof cached->source);
    else
        cached->bytes = memcpy(palloc(length), bytes, length);
    MemoryContextSwitchTo(outer);

    if (expands)
        load_whole(cached, bytes, length);
    admit(cached);
    return cached;
}

void cached_model_hold(CachedModel *cached)
{
    cached->holders++;
    /* A guest stays one until it is used again after another model. */
    if (cached->last_use == use_clock)
        return;
    cached->last_use = ++use_clock;
    cached->is_guest = false;
    dlist_move_head(&by_use, &cached->by_use);
    if (cached->has_extras)
        dlist_move_head(&by_use_of_extras, &cached->by_use_of_extras);
}

void cached_model_release(CachedModel *cached, TimestampTz statement)
{
    Assert(cached->holders > 0);
    cached->holders--;

    /* Its row reader grows with each new type of row. */
    if (cached->measured_in != statement)
        measure(cached);
    cached->measured_in = statement;
}

const Model *cached_model(const CachedModel *cached)
{
    return cached->model;
}

Scorer *cached_model_scorer(const CachedModel *cached)
{
    return cached->scorer;
}

uint64 cached_model_serial(const CachedModel *cached)
{
    return cached->serial;
}

/* A holder has just been passed `source`, so it can still be fetched. */
static void expand(CachedModel *cached)
{
    Assert(cached->holders > 0 && cached->whole == NULL);
    if (cached->bytes != NULL) {
        load_whole(cached, cached->bytes, cached->length);
    } else {
        struct varlena *plain = detoast_attr((struct varlena *)cached->source);

        cache_totals.fetches++;
        load_whole(cached, VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain));
        pfree(plain);
    }
    note_extras(cached);
    measure(cached);
}

const Model *cached_model_expand(CachedModel *cached)
{
    if (cached->whole == NULL) {
        expand(cached);
        account_for(cached);
    }
    return cached->model;
}

static void attach(CachedModel *cached, Attachment which, AttachmentBuilder build)
{
    const bool borrows_whole = which != ATTACHMENT_PREDICTOR && cached->whole == NULL;

    if (borrows_whole)
        expand(cached);

    MemoryContext context = provisional_context();
    MemoryContext outer = MemoryContextSwitchTo(context);
    size_t malloced = 0;

    cached->attachments[which] = build(cached->model, &malloced);
    cached->attachments_malloced += malloced;
    MemoryContextSwitchTo(outer);
    MemoryContextSetParent(context, cached->context);
    if (borrows_whole && which != ATTACHMENT_EXPLAINER && which != ATTACHMENT_PART_EXPLAINER)
        set_whole(cached, NULL);
    account_for(cached);
}

void *cached_model_attachment(CachedModel *cached, Attachment which, AttachmentBuilder build)
{
    if (unlikely(cached->attachments[which] == NULL))
        attach(cached, which, build);
    return cached->attachments[which];
}

PG_FUNCTION_INFO_V1(bonsai_model_cache);

Datum bonsai_model_cache(PG_FUNCTION_ARGS)
{
    Datum values[] = {Int64GetDatum(cache_totals.models), Int64GetDatum(cache_totals.memory),
                      Int64GetDatum(cache_totals.fetches), Int64GetDatum(cache_totals.comparisons),
                      Int64GetDatum(cache_totals.parses)};
    bool nulls[lengthof(values)] = {0};
    TupleDesc columns;

    get_call_result_type(fcinfo, NULL, &columns);
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls));
}
