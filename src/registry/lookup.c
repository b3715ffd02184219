/*
 * bonsai_model and bonsai_model_or_null. Each is called for each row, so it remembers its answers
 * while the snapshot and the role stay the same, and it returns the model's TOAST pointer, which
 * the scoring functions know again without reading what it points to.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "registry/store.h"

#define LIVE_VERSION PG_INT64_MIN

/* How Citus names its connections to other nodes. */
#define CITUS_SESSION "citus_internal"

/*
 * What decides which rows are seen. Below one xmax, transactions can only end, so their number
 * tells which have. Rolling back to a savepoint changes nothing but the subtransaction.
 */
typedef struct Viewpoint {
    TimestampTz transaction_start;
    TimestampTz statement_start;
    TransactionId xmin;
    TransactionId xmax;
    uint32 running;
    int32 running_subtransactions;
    CommandId command;
    SubTransactionId subtransaction;
    Oid role;
} Viewpoint;

typedef struct AnswerKey {
    int64 version;
    size_t length;
    char name[MAX_NAME_BYTES];
} AnswerKey;

typedef struct Answer {
    AnswerKey key;
    Datum model; /* 0 if there is none */
} Answer;

typedef struct Memory {
    Viewpoint viewpoint;
    MemoryContext context;
    HTAB *answers;
    const Answer *last;
} Memory;

/* A copy of a row of the registry, with its TOAST pointers as they are. */
typedef struct StoredRow {
    Oid table;
    TupleDesc descriptor;
    HeapTuple tuple; /* NULL if there is none */
} StoredRow;

static StoredRow fetch_row(const char *table_name, int key_count, ScanKey keys)
{
    StoredRow row = {.table = store_relation(table_name)};
    Relation table = table_open(row.table, AccessShareLock);
    SysScanDesc scan = systable_beginscan(table, store_relation(psprintf("%s_pkey", table_name)),
                                          true, GetActiveSnapshot(), key_count, keys);

    row.descriptor = CreateTupleDescCopy(RelationGetDescr(table));
    row.tuple = heap_copytuple(systable_getnext(scan));
    systable_endscan(scan);
    table_close(table, NoLock);
    return row;
}

static NullableDatum column_of(const StoredRow *row, const char *name)
{
    NullableDatum column;

    column.value =
        heap_getattr(row->tuple, get_attnum(row->table, name), row->descriptor, &column.isnull);
    return column;
}

/* A shard's registry is empty, which must not pass for a name being unknown. */
static void refuse_unknown_name(const text *name, bool missing_ok)
{
    const bool on_shard = strncmp(application_name, CITUS_SESSION, strlen(CITUS_SESSION)) == 0;

    if (missing_ok && !on_shard)
        return;
    ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
                    errmsg("model \"%s\" does not exist", text_to_cstring(name)),
                    on_shard ? errhint("The registry is only on the coordinator. Add bonsai to its "
                                       "shared_preload_libraries, and fetch a model whose name "
                                       "depends on the row in WITH ... AS MATERIALIZED.")
                             : errhint("The view bonsai_models lists the models.")));
}

/* Returns the live version. */
static NullableDatum admit_reader(const text *name, bool missing_ok)
{
    ScanKeyData key;

    ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_TEXTEQ, PointerGetDatum(name));
    const StoredRow row = fetch_row("names", 1, &key);
    if (row.tuple == NULL) {
        refuse_unknown_name(name, missing_ok);
        return (NullableDatum){.isnull = true};
    }

    const Oid deed = store_relation(NameStr(*DatumGetName(column_of(&row, "deed").value)));
    if (pg_class_aclcheck(OidIsValid(deed) ? deed : row.table, GetUserId(), ACL_SELECT) !=
        ACLCHECK_OK)
        ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                        errmsg("permission denied for model \"%s\"", text_to_cstring(name)),
                        errhint("Its owner can share it with bonsai_grant_model.")));
    return column_of(&row, "live_version");
}

static Datum fetch_model(const text *name, int64 wanted, bool missing_ok)
{
    const NullableDatum live = admit_reader(name, missing_ok);
    ScanKeyData keys[2];

    if (missing_ok && live.isnull)
        return 0;
    if (wanted == LIVE_VERSION && live.isnull)
        ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
                        errmsg("model \"%s\" has no live version yet", text_to_cstring(name)),
                        errhint("The view bonsai_runs shows how its retrainings ended.")));

    const int32 version = wanted == LIVE_VERSION ? DatumGetInt32(live.value) : (int32)wanted;
    ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_TEXTEQ, PointerGetDatum(name));
    ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(version));
    const StoredRow row = fetch_row("versions", lengthof(keys), keys);
    if (row.tuple == NULL)
        ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
                        errmsg("model \"%s\" has no version %d", text_to_cstring(name), version),
                        errhint("The view bonsai_models lists the versions.")));
    return column_of(&row, "model").value;
}

static Viewpoint current_viewpoint(void)
{
    const SnapshotData *snapshot = GetActiveSnapshot();

    return (Viewpoint){.transaction_start = GetCurrentTransactionStartTimestamp(),
                       .statement_start = GetCurrentStatementStartTimestamp(),
                       .xmin = snapshot->xmin,
                       .xmax = snapshot->xmax,
                       .running = snapshot->xcnt,
                       .running_subtransactions = snapshot->subxcnt,
                       .command = snapshot->curcid,
                       .subtransaction = GetCurrentSubTransactionId(),
                       .role = GetUserId()};
}

static bool same_viewpoint(const Viewpoint *a, const Viewpoint *b)
{
    return a->transaction_start == b->transaction_start &&
           a->statement_start == b->statement_start && a->xmin == b->xmin && a->xmax == b->xmax &&
           a->running == b->running && a->running_subtransactions == b->running_subtransactions &&
           a->command == b->command && a->subtransaction == b->subtransaction && a->role == b->role;
}

/* In plpgsql, one FmgrInfo serves many snapshots. */
static Memory *memory_for_snapshot(FmgrInfo *function)
{
    const Viewpoint now = current_viewpoint();
    Memory *memory = function->fn_extra;

    if (memory == NULL) {
        memory = MemoryContextAllocZero(function->fn_mcxt, sizeof *memory);
        memory->context =
            AllocSetContextCreate(function->fn_mcxt, "bonsai model names", 0, 1024, 65536);
        function->fn_extra = memory;
    }
    if (memory->answers == NULL || !same_viewpoint(&memory->viewpoint, &now)) {
        HASHCTL control = {
            .keysize = sizeof(AnswerKey), .entrysize = sizeof(Answer), .hcxt = memory->context};

        *memory = (Memory){.viewpoint = now, .context = memory->context};
        MemoryContextReset(memory->context);
        memory->answers =
            hash_create("bonsai model names", 4, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    }
    return memory;
}

static const Answer *find_answer(Memory *memory, const text *name, int64 version, bool missing_ok)
{
    AnswerKey key = {.version = version, .length = VARSIZE_ANY_EXHDR(name)};

    if (key.length > MAX_NAME_BYTES) {
        refuse_unknown_name(name, missing_ok);
        return NULL;
    }
    memcpy(key.name, VARDATA_ANY(name), key.length);

    Answer *answer = hash_search(memory->answers, &key, HASH_FIND, NULL);
    if (answer == NULL) {
        const Datum model = fetch_model(name, version, missing_ok);
        MemoryContext outer = MemoryContextSwitchTo(memory->context);
        const Datum kept = model != 0 ? datumCopy(model, false, -1) : 0;

        MemoryContextSwitchTo(outer);
        answer = hash_search(memory->answers, &key, HASH_ENTER, NULL);
        answer->model = kept;
    }
    return answer;
}

static Datum look_up(FunctionCallInfo fcinfo, int64 version, bool missing_ok)
{
    const text *name = PG_GETARG_TEXT_PP(0);
    Memory *memory = memory_for_snapshot(fcinfo->flinfo);
    const Answer *last = memory->last;

    if (last == NULL || last->key.version != version ||
        last->key.length != VARSIZE_ANY_EXHDR(name) ||
        memcmp(last->key.name, VARDATA_ANY(name), last->key.length) != 0)
        last = memory->last = find_answer(memory, name, version, missing_ok);
    if (last == NULL || last->model == 0)
        PG_RETURN_NULL();
    return datumCopy(last->model, false, -1);
}

PG_FUNCTION_INFO_V1(bonsai_model);
PG_FUNCTION_INFO_V1(bonsai_model_or_null);

Datum bonsai_model(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    return look_up(fcinfo, PG_ARGISNULL(1) ? LIVE_VERSION : PG_GETARG_INT32(1), false);
}

Datum bonsai_model_or_null(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    return look_up(fcinfo, LIVE_VERSION, true);
}
