/*
 * One process on the coordinator receives every row from the shards. Most of its time goes on each
 * value, not on each byte: a field of a message, a call of an input function, a column of a tuple.
 * So the shards send fewer, larger values.
 *
 * A pack is a bytea that holds up to 99 values of one type. Their bytes come one after another,
 * followed by a bitmap with a bit set for each NULL. A shard makes it with bonsai_pack, and the
 * coordinator reads each value with bonsai_unpack. packing_plan writes both lists of expressions,
 * which foreign_scan.c and citus_scan.c put into their plans.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "scan/remote/catalog.h"
#include "scan/remote/packing.h"

#ifdef WORDS_BIGENDIAN
#error "a pack holds the low bytes of each Datum"
#endif

#define MOST_PACKED (FUNC_MAX_ARGS - 1)

/* A pack of fewer costs more than it saves. */
#define FEWEST_PACKED 4

static const struct {
    Oid type;
    int width;
} packable[] = {
    {FLOAT4OID, sizeof(float4)}, {FLOAT8OID, sizeof(float8)}, {INT4OID, sizeof(int32)},
    {INT8OID, sizeof(int64)},    {INT2OID, sizeof(int16)},    {BOOLOID, sizeof(bool)},
};

static bool pack_rows = true;

void packing_define_setting(void)
{
    DefineCustomBoolVariable("bonsai.pack_rows",
                             "Lets shards pack the numbers of each row that training reads.", NULL,
                             &pack_rows, true, PGC_USERSET, 0, NULL, NULL, NULL);
}

static int packed_width(Oid type)
{
    for (size_t i = 0; i < lengthof(packable); i++)
        if (packable[i].type == type)
            return packable[i].width;
    ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("values of type %s cannot be packed", format_type_be(type)),
                    errhint("Pack booleans, integers, real or double precision.")));
}

static size_t pack_size(int count, int width)
{
    return (size_t)count * width + (count + 7) / 8;
}

/* Cached for each call of bonsai_pack in a query. `given` has the arguments' own types. */
typedef struct PackSite {
    Oid type;
    int width;
    Oid given[FLEXIBLE_ARRAY_MEMBER];
} PackSite;

static const PackSite *pack_site(FunctionCallInfo fcinfo, Oid type)
{
    PackSite *site = fcinfo->flinfo->fn_extra;

    if (site == NULL)
        site = fcinfo->flinfo->fn_extra = MemoryContextAllocZero(
            fcinfo->flinfo->fn_mcxt, offsetof(PackSite, given) + PG_NARGS() * sizeof(Oid));
    if (site->width == 0 || site->type != type) {
        site->width = packed_width(type);
        site->type = type;
        for (int i = 1; i < PG_NARGS(); i++)
            site->given[i] = getBaseType(get_fn_expr_argtype(fcinfo->flinfo, i));
    }
    return site;
}

/*
 * A foreign table's column may have another type than the shard's. postgres_fdw converts by text,
 * and so must this.
 */
static Datum convert_by_text(Datum value, Oid from, Oid to)
{
    Oid output;
    Oid input;
    Oid parameter;
    bool is_varlena;

    getTypeOutputInfo(from, &output, &is_varlena);
    getTypeInputInfo(to, &input, &parameter);
    return OidInputFunctionCall(input, OidOutputFunctionCall(output, value), parameter, -1);
}

PG_FUNCTION_INFO_V1(bonsai_pack);

Datum bonsai_pack(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();

    const PackSite *site = pack_site(fcinfo, PG_GETARG_OID(0));
    const int count = PG_NARGS() - 1;
    const size_t size = VARHDRSZ + pack_size(count, site->width);
    /*
     * Each value is written as a whole Datum, and the next overwrites its unused high bytes. The
     * last needs room for them.
     */
    bytea *pack = palloc(size + sizeof(Datum));
    uint8 nulls[(MOST_PACKED + 7) / 8] = {0};
    char *place = VARDATA(pack);

    for (int i = 0; i < count; i++, place += site->width) {
        Datum value = PG_ARGISNULL(i + 1) ? 0 : PG_GETARG_DATUM(i + 1);

        if (PG_ARGISNULL(i + 1))
            nulls[i / 8] |= 1 << i % 8;
        else if (unlikely(site->given[i + 1] != site->type))
            value = convert_by_text(value, site->given[i + 1], site->type);
        memcpy(place, &value, sizeof value);
    }
    memcpy(place, nulls, (count + 7) / 8);
    SET_VARSIZE(pack, size);
    PG_RETURN_BYTEA_P(pack);
}

static Datum read_value(const char *place, int width)
{
    int16 narrow;
    int32 middle;
    Datum wide;

    switch (width) {
    case sizeof middle:
        memcpy(&middle, place, sizeof middle);
        return Int32GetDatum(middle);
    case sizeof wide:
        memcpy(&wide, place, sizeof wide);
        return wide;
    case sizeof narrow:
        memcpy(&narrow, place, sizeof narrow);
        return Int16GetDatum(narrow);
    default:
        return BoolGetDatum(*place != 0);
    }
}

PG_FUNCTION_INFO_V1(bonsai_unpack);

/* (pack, count, index, example): the example gives the result its type. */
Datum bonsai_unpack(PG_FUNCTION_ARGS)
{
    if (unlikely(fcinfo->flinfo->fn_extra == NULL))
        fcinfo->flinfo->fn_extra =
            (void *)(intptr_t)packed_width(get_fn_expr_rettype(fcinfo->flinfo));

    const int width = (int)(intptr_t)fcinfo->flinfo->fn_extra;
    const bytea *pack = PG_GETARG_BYTEA_PP(0);
    const int32 count = PG_GETARG_INT32(1);
    const int32 index = PG_GETARG_INT32(2);

    if (unlikely(index < 0 || index >= count || count > MOST_PACKED ||
                 VARSIZE_ANY_EXHDR(pack) != pack_size(count, width)))
        ereport(ERROR, (errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                        errmsg("pack does not hold value %d of %d", index, count),
                        errhint("Install the same release of bonsai on every shard, or set "
                                "bonsai.pack_rows to off.")));

    const char *values = VARDATA_ANY(pack);
    fcinfo->isnull = values[count * width + index / 8] >> index % 8 & 1;
    return read_value(values + index * width, width);
}

static Const *constant(Oid type, Datum value)
{
    return makeConst(type, -1, InvalidOid, get_typlen(type), value, false, true);
}

static FuncExpr *call(Oid function, Oid result, List *arguments)
{
    return makeFuncExpr(function, result, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

static Var *send_column(Packing *packing, Node *value, int varno)
{
    packing->sent = lappend(packing->sent, value);
    return makeVar(varno, (AttrNumber)list_length(packing->sent), exprType(value),
                   exprTypmod(value), exprCollation(value), 0);
}

/* `members` are positions in `values`. */
static void send_pack(Packing *packing, const List *values, const List *members, Oid type,
                      int varno)
{
    const Oid unpack = own_function("bonsai_unpack", ANYELEMENTOID);
    FuncExpr *pack = call(own_function("bonsai_pack", ANYOID), BYTEAOID,
                          list_make1(constant(REGTYPEOID, ObjectIdGetDatum(type))));
    Var *column = send_column(packing, (Node *)pack, varno);
    const ListCell *cell;

    Assert(list_length(members) <= MOST_PACKED);
    foreach (cell, members) {
        pack->args = lappend(pack->args, list_nth(values, lfirst_int(cell)));
        lfirst(list_nth_cell(packing->restored, lfirst_int(cell))) = call(
            unpack, type,
            list_make4(copyObject(column), constant(INT4OID, Int32GetDatum(list_length(members))),
                       constant(INT4OID, Int32GetDatum(foreach_current_index(cell))),
                       constant(type, 0)));
    }
}

static void pack_type(Packing *packing, const List *values, Oid type, int varno)
{
    List *members = NIL;
    const ListCell *cell;

    foreach (cell, values) {
        if (exprType(lfirst(cell)) == type)
            members = lappend_int(members, foreach_current_index(cell));
        if (list_length(members) == MOST_PACKED) {
            send_pack(packing, values, members, type, varno);
            members = NIL;
        }
    }
    if (list_length(members) >= FEWEST_PACKED)
        send_pack(packing, values, members, type, varno);
}

Packing packing_plan(const List *values, int varno)
{
    Packing packing = {0};
    ListCell *cell;

    for (int i = 0; i < list_length(values); i++)
        packing.restored = lappend(packing.restored, NULL);
    for (size_t i = 0; pack_rows && i < lengthof(packable); i++)
        pack_type(&packing, values, packable[i].type, varno);
    if (packing.sent == NIL)
        return (Packing){0};

    foreach (cell, packing.restored)
        if (lfirst(cell) == NULL)
            lfirst(cell) =
                send_column(&packing, list_nth(values, foreach_current_index(cell)), varno);
    return packing;
}
