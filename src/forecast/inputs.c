#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "columns/calendar.h"
#include "common/json_value.h"
#include "forecast/inputs.h"

#define KIND(kind) (1 << COLUMN_##kind)
#define MOMENTS (KIND(DATE) | KIND(TIMESTAMP) | KIND(TIMESTAMPTZ))

/* The start of 1900. With two changes a year, the table of a zone then reaches past 2400. */
#define FIRST_ZONE_SECOND INT64CONST(-2208988800)

static const SourceColumn *column_at(const ForecastRequest *request, int index)
{
    return &request->options->source->columns[index];
}

static Input *add_input(RowLayout *layout, const ForecastRequest *request, int index, int kinds,
                        const char *title, const char *wanted)
{
    const SourceColumn *column = column_at(request, index);
    Input *input = &layout->inputs[layout->input_count++];

    if (column->type == NULL || !(kinds & 1 << column->type->kind))
        ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
                        errmsg("column \"%s\" of type %s cannot be %s", column->name,
                               format_type_be(column->type_id), title),
                        errhint("Convert it to %s in a view.", wanted)));
    *input = (Input){.column = index,
                     .type_id = column->type_id,
                     .role = ROLE_FEATURE,
                     .kind = column->type->kind,
                     .blank_padded = column_of_type(column->name, column->type).blank_padded,
                     .field_count = 1};
    strlcpy(input->name, utf8_string_from_server(column->name), sizeof input->name);
    return input;
}

static void list_zone_changes(const char *name, ZoneChanges *changes)
{
    const Zone zone = zone_lookup(name);
    pg_time_t instant = FIRST_ZONE_SECOND;

    changes->offsets[0] = zone.offset * USECS_PER_SEC;
    while (zone.rules != NULL && changes->count < MAX_ZONE_CHANGES) {
        long before = 0;
        long after;
        int before_is_summer;
        int after_is_summer;
        pg_time_t boundary;
        const int found = pg_next_dst_boundary(&instant, &before, &before_is_summer, &boundary,
                                               &after, &after_is_summer, zone.rules);

        if (found >= 0)
            changes->offsets[changes->count] = before * USECS_PER_SEC;
        if (found <= 0)
            break;
        changes->instants[changes->count++] = boundary * USECS_PER_SEC;
        changes->offsets[changes->count] = after * USECS_PER_SEC;
        instant = boundary;
    }
}

static void set_advice(char *advice, const char *text)
{
    strlcpy(advice, utf8_string_from_server(text), ADVICE_BYTES);
}

static void write_advice(ForecastRequest *request)
{
    const SourceColumn *time_column = column_at(request, request->time);
    const char *time = quote_identifier(time_column->name);
    const char *value = quote_identifier(column_at(request, request->value)->name);
    const char *table = DatumGetCString(
        DirectFunctionCall1(regclassout, ObjectIdGetDatum(request->options->source->relation)));
    const char *zone = pg_get_timezone_name(session_timezone);
    const char *series = "";
    const char *places = "";
    const char *clock = "";
    const ListCell *cell;

    foreach (cell, request->series) {
        series = psprintf("%s%s, ", series,
                          quote_identifier(column_at(request, lfirst_int(cell))->name));
        places = psprintf("%s%d, ", places, foreach_current_index(cell) + 1);
    }
    if (time_column->type->kind == COLUMN_TIMESTAMPTZ && request->options->timezone == NULL)
        clock = psprintf("If they follow a local clock, name its zone, as in {\"timezone\": %s}. ",
                         canonical_string(zone_lookup(zone).rules ? zone : "Europe/Paris"));
    set_advice(request->plan.grouping_advice,
               psprintf("Add the column that tells them apart to option \"series\", or forecast a "
                        "view that combines them: SELECT %s%s, sum(%s) AS %s FROM %s GROUP BY %s%s",
                        series, time, value, value, table, series, time));
    set_advice(request->plan.bucketing_advice,
               psprintf("%sBucket irregular times in a view, with date_trunc or date_bin: SELECT "
                        "%sdate_trunc('day', %s) AS %s, sum(%s) AS %s FROM %s GROUP BY %s%d",
                        clock, series, time, time, value, value, table, places,
                        list_length(request->series) + 1));
}

RowLayout *forecast_inputs(ForecastRequest *request)
{
    const List *known = request->options->features;
    RowLayout *layout = palloc0(layout_size(list_length(request->series) + list_length(known) + 2));
    ForecastPlan *plan = &request->plan;
    const ListCell *cell;

    strlcpy(layout->timezone, "UTC", sizeof layout->timezone);
    foreach (cell, request->series) {
        /* These are read as seconds, and would be named so. */
        const Oid type = getBaseType(column_at(request, lfirst_int(cell))->type_id);
        const bool is_duration = type == INTERVALOID || type == TIMEOID || type == TIMETZOID;
        Input *input = add_input(layout, request, lfirst_int(cell),
                                 is_duration ? 0 : KIND(NUMBER) | KIND(CATEGORY) | MOMENTS,
                                 "a series' name", "text");

        plan->is_quoted[plan->series_columns++] = input->kind != COLUMN_NUMBER;
        input->kind = COLUMN_CATEGORY;
    }
    add_input(layout, request, request->value, KIND(NUMBER), "the value", "a number");
    foreach (cell, known)
        add_input(layout, request, lfirst_int(cell), KIND(NUMBER) | KIND(CATEGORY),
                  "a feature of a forecast", "a number, a boolean or text");

    layout->label = layout->input_count;
    Input *time =
        add_input(layout, request, request->time, MOMENTS, "the time", "a date or a timestamp");

    time->role = ROLE_LABEL;
    if (time->kind == COLUMN_DATE && plan->frequency.microseconds % USECS_PER_DAY != 0)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("option \"frequency\" must be whole days, since column \"%s\" has "
                               "dates",
                               column_at(request, request->time)->name)));
    if (time->kind == COLUMN_TIMESTAMPTZ)
        list_zone_changes(request->options->timezone, &plan->zone);
    write_advice(request);
    return layout;
}
