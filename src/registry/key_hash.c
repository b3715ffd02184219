/*
 * bonsai_key_hash. Stored models rely on its results never changing. A value is hashed by its text
 * as a category, so that it keeps its side when an integer column is widened, an enum is restored
 * from a dump or a setting changes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "columns/column_type.h"
#include "math/hash.h"

typedef struct KeyPart {
    const ColumnType *type; /* NULL if the value has no text as a category */
    FmgrInfo send;
} KeyPart;

typedef struct KeyShape {
    Oid type;
    int32 typmod;
    TupleDesc descriptor;
    KeyPart parts[];
} KeyShape;

static KeyShape *shape_of(HeapTupleHeader key)
{
    const Oid type = HeapTupleHeaderGetTypeId(key);
    const int32 typmod = HeapTupleHeaderGetTypMod(key);
    TupleDesc descriptor = lookup_rowtype_tupdesc_copy(type, typmod);
    KeyShape *shape = palloc0(sizeof(KeyShape) + descriptor->natts * sizeof(KeyPart));

    *shape = (KeyShape){type, typmod, descriptor};
    for (int i = 0; i < descriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
        Oid send;
        bool is_varlena;

        if (attribute->attisdropped)
            continue;
        const ColumnType *column = column_type_lookup(attribute->atttypid);
        if (column != NULL && column->kind != COLUMN_ARRAY) {
            shape->parts[i].type = column;
            continue;
        }
        getTypeBinaryOutputInfo(attribute->atttypid, &send, &is_varlena);
        fmgr_info(send, &shape->parts[i].send);
    }
    return shape;
}

static uint64 hash_part(KeyPart *part, Datum value)
{
    char scratch[TEXT_SCRATCH_BYTES];

    if (part->type == NULL) {
        const bytea *bytes = SendFunctionCall(&part->send, value);
        return category_key(VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ);
    }

    const Utf8Text text = part->type->read_text(value, scratch);
    return text.bytes != NULL ? category_key(text.bytes, text.length) : CATEGORY_MISSING;
}

PG_FUNCTION_INFO_V1(bonsai_key_hash);

Datum bonsai_key_hash(PG_FUNCTION_ARGS)
{
    HeapTupleHeader key = PG_GETARG_HEAPTUPLEHEADER(0);
    HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(key), .t_data = key};
    KeyShape *shape = fcinfo->flinfo->fn_extra;
    uint64 hash = 0;

    if (shape == NULL || shape->type != HeapTupleHeaderGetTypeId(key) ||
        shape->typmod != HeapTupleHeaderGetTypMod(key)) {
        MemoryContext outer = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
        fcinfo->flinfo->fn_extra = shape = shape_of(key);
        MemoryContextSwitchTo(outer);
    }
    for (int i = 0; i < shape->descriptor->natts; i++) {
        bool is_null;
        const Datum value = heap_getattr(&tuple, i + 1, shape->descriptor, &is_null);

        if (!TupleDescAttr(shape->descriptor, i)->attisdropped)
            hash = hash_pair(hash, is_null ? CATEGORY_MISSING : hash_part(&shape->parts[i], value));
    }
    PG_RETURN_FLOAT8(hash_fraction(hash));
}
