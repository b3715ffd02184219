/* bonsai_with_label. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "common/utf8.h"
#include "predict/model_cache.h"

PG_FUNCTION_INFO_V1(bonsai_with_label);

#define NAME_COUNT 3

/* As an argument of bonsai_evaluate it is called for each row, so the last result is kept. */
typedef struct LastCall {
    ModelHandle *handle;
    MemoryContext context;
    uint64 serial;
    const char *names[NAME_COUNT];
    bytea *result;
} LastCall;

static bool is_same_call(const LastCall *last, const CachedModel *cached, const char **names)
{
    for (int i = 0; i < NAME_COUNT; i++)
        if (names[i] == NULL || last->names[i] == NULL ? names[i] != last->names[i]
                                                       : strcmp(names[i], last->names[i]) != 0)
            return false;
    return last->serial == cached_model_serial(cached);
}

static bool quotes(const char *text, const char *name)
{
    return text != NULL && strstr(text, psprintf("\"%s\"", name)) != NULL;
}

/*
 * A finding about the column that had a role may not hold for the one that has it now. The baseline
 * and the split go with the stored score, which stays.
 */
static void drop_findings_about(Diagnosis *diagnosis, const char *name)
{
    const Diagnosis all = *diagnosis;

    diagnosis->findings = palloc(all.finding_count * sizeof(Finding));
    diagnosis->finding_count = 0;
    for (int32 i = 0; i < all.finding_count; i++) {
        const Finding *finding = &all.findings[i];

        if ((finding->column == NULL || strcmp(finding->column, name) != 0) &&
            !quotes(finding->message, name) && !quotes(finding->remedy, name))
            diagnosis->findings[diagnosis->finding_count++] = *finding;
    }
}

/* Optional sections of a later release were skipped on loading, so the result has none. */
static bytea *store_renamed(Model model, const char **names)
{
    const char **places[NAME_COUNT] = {&model.label, &model.weight, &model.group};

    for (int i = 0; i < NAME_COUNT; i++) {
        if (names[i] == NULL)
            continue;
        if (*places[i] != NULL && strcmp(*places[i], names[i]) != 0)
            drop_findings_about(&model.diagnosis, *places[i]);
        *places[i] = names[i][0] != '\0' ? names[i] : NULL;
    }
    if (model.group != NULL && model.objective != OBJECTIVE_LAMBDARANK)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("a model with objective \"%s\" has no group",
                               objective_table[model.objective].name),
                        errhint("To judge each segment apart, use GROUP BY.")));

    const size_t size = VARHDRSZ + model_stored_size(&model);
    bytea *stored = palloc(size);
    SET_VARSIZE(stored, size);
    model_store(&model, (uint8_t *)VARDATA(stored));
    return stored;
}

Datum bonsai_with_label(PG_FUNCTION_ARGS)
{
    LastCall *last = fcinfo->flinfo->fn_extra;
    const char *names[NAME_COUNT] = {0};

    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    if (last == NULL) {
        last = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof *last);
        last->handle = model_handle_for_argument(fcinfo, 0);
        last->context = AllocSetContextCreate(fcinfo->flinfo->fn_mcxt, "bonsai labelled model",
                                              ALLOCSET_SMALL_SIZES);
        fcinfo->flinfo->fn_extra = last;
    }
    for (int i = 0; i < NAME_COUNT; i++)
        if (!PG_ARGISNULL(i + 1))
            names[i] = utf8_string_from_server(TextDatumGetCString(PG_GETARG_DATUM(i + 1)));

    CachedModel *cached = model_handle_get(last->handle, PG_GETARG_DATUM(0));
    if (!is_same_call(last, cached, names)) {
        *last = (LastCall){.handle = last->handle, .context = last->context};
        MemoryContextReset(last->context);

        MemoryContext outer = MemoryContextSwitchTo(last->context);
        for (int i = 0; i < NAME_COUNT; i++)
            last->names[i] = names[i] != NULL ? pstrdup(names[i]) : NULL;
        last->result = store_renamed(*cached_model_expand(cached), names);
        last->serial = cached_model_serial(cached);
        MemoryContextSwitchTo(outer);
    }
    PG_RETURN_BYTEA_P(last->result);
}
