/* bonsai_with_label. */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "common/utf8.h"
#include "predict/revised_model.h"

PG_FUNCTION_INFO_V1(bonsai_with_label);

#define NAME_COUNT 3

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

static void rename_roles(Model *model, const void *change)
{
    const char *const *names = change;
    const char **places[NAME_COUNT] = {&model->label, &model->weight, &model->group};

    for (int i = 0; i < NAME_COUNT; i++) {
        if (names[i] == NULL)
            continue;
        if (*places[i] != NULL && strcmp(*places[i], names[i]) != 0)
            drop_findings_about(&model->diagnosis, *places[i]);
        *places[i] = names[i][0] != '\0' ? names[i] : NULL;
    }
    if (model->group != NULL && model->objective != OBJECTIVE_LAMBDARANK)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("a model with objective \"%s\" has no group",
                               objective_table[model->objective].name),
                        errhint("To judge each segment apart, use GROUP BY.")));
}

Datum bonsai_with_label(PG_FUNCTION_ARGS)
{
    const char *names[NAME_COUNT] = {0};
    StringInfo key = makeStringInfo();

    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    for (int i = 0; i < NAME_COUNT; i++) {
        if (PG_ARGISNULL(i + 1))
            continue;
        names[i] = utf8_string_from_server(TextDatumGetCString(PG_GETARG_DATUM(i + 1)));
        appendStringInfo(key, "%d %zu %s", i, strlen(names[i]), names[i]);
    }
    PG_RETURN_BYTEA_P(revised_model(fcinfo, key->data, rename_roles, names));
}
