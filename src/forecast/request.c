#include "postgres.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/attempt.h"
#include "forecast/request.h"
#include "options/table.h"

#define USUAL_COVERAGE 0.8
#define MOST_FREQUENCY_YEARS 10

/* These are read as a training reads them. */
#define SHARED_OPTIONS "device device_ids reduce threads scan_workers shards seed timezone"

static List *columns_of(const ForecastRequest *request, const Setting *setting, int limit)
{
    const List *items = value_items(setting->value);
    List *columns = NIL;
    const ListCell *cell;

    check_list_length(setting, items, limit, "columns");
    foreach (cell, items) {
        const char *name = value_text(lfirst(cell));

        if (name == NULL)
            refuse_setting(setting, "made of column names");

        const int column = source_require_column(request->options->source, name,
                                                 psprintf("option \"%s\"", setting->key));
        if (column == request->time || column == request->value)
            ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                            errmsg("option \"%s\" cannot name column \"%s\", which is the %s",
                                   setting->key, name, column == request->time ? "time" : "value"),
                            errhint("Take it out of the option.")));
        columns = list_append_unique_int(columns, column);
    }
    return columns;
}

static void read_series(ForecastRequest *request, const Setting *setting)
{
    request->series = columns_of(request, setting, MAX_SERIES_COLUMNS);
}

static void read_known_columns(ForecastRequest *request, const Setting *setting)
{
    request->options->features = columns_of(request, setting, MAX_KNOWN_COLUMNS);
}

static const struct {
    const char *words;
    Frequency frequency;
} named_frequencies[] = {
    {"second", {0, USECS_PER_SEC}},          {"minute minutely", {0, USECS_PER_MINUTE}},
    {"hour hourly", {0, USECS_PER_HOUR}},    {"day daily", {0, USECS_PER_DAY}},
    {"week weekly", {0, 7 * USECS_PER_DAY}}, {"month monthly", {1, 0}},
    {"quarter quarterly", {3, 0}},           {"year yearly annual", {12, 0}},
};

typedef struct IntervalText {
    const char *text;
    Interval interval;
} IntervalText;

static void parse_interval(void *state)
{
    IntervalText *given = state;

    given->interval =
        *DatumGetIntervalP(DirectFunctionCall3(interval_in, CStringGetDatum(given->text),
                                               ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

/* Whole months or a fixed length, but not both. A bare number, which would be seconds, is not. */
static bool frequency_of(const char *text, Frequency *frequency)
{
    IntervalText given = {.text = text};
    const Interval *interval = &given.interval;

    for (size_t i = 0; i < lengthof(named_frequencies); i++) {
        if (word_in_list(text, named_frequencies[i].words)) {
            *frequency = named_frequencies[i].frequency;
            return true;
        }
    }
    if (text[strspn(text, "0123456789. ")] == '\0' || !attempt_value(parse_interval, &given))
        return false;

    const double days = interval->day + (double)interval->time / USECS_PER_DAY;
    if (interval->day < 0 || interval->time < 0 || days > MOST_FREQUENCY_YEARS * DAYS_PER_YEAR)
        return false;
    *frequency = (Frequency){interval->month, interval->day * USECS_PER_DAY + interval->time};
    if (frequency->months == 0)
        return frequency->microseconds >= USECS_PER_SEC;
    return frequency->microseconds == 0 && frequency->months > 0 &&
           frequency->months <= MOST_FREQUENCY_YEARS * MONTHS_PER_YEAR;
}

static void read_frequency(ForecastRequest *request, const Setting *setting)
{
    const char *text = value_text(setting->value);

    if (text != NULL && word_in_list(text, "auto"))
        return;
    if (text == NULL || !frequency_of(text, &request->plan.frequency))
        refuse_setting(setting, "an interval from 1 second to 10 years, such as \"15 minutes\", "
                                "\"1 day\" or \"month\"");
}

static bool is_whole(const JsonbValue *value, int32 least, int32 most, int32 *whole)
{
    double number;

    if (!value_number(value, &number) || number != floor(number) || number < least || number > most)
        return false;
    *whole = (int32)number;
    return true;
}

static void read_seasons(ForecastRequest *request, const Setting *setting)
{
    const List *items = value_items(setting->value);
    const char *word = value_text(setting->value);
    ForecastPlan *plan = &request->plan;
    List *seasons = NIL;
    const ListCell *cell;

    if (word != NULL && word_in_list(word, "auto"))
        return;
    check_list_length(setting, items, MAX_SEASONS, "seasons");
    foreach (cell, items) {
        int32 steps;

        if (!is_whole(lfirst(cell), 1, MAX_SEASON_STEPS, &steps))
            refuse_setting(setting, psprintf("a number of steps from 1 to %d, or a list of them",
                                             MAX_SEASON_STEPS));
        if (steps > 1)
            seasons = list_append_unique_int(seasons, steps);
    }
    list_sort(seasons, list_int_cmp);
    plan->season_count = 0;
    foreach (cell, seasons)
        plan->seasons[plan->season_count++] = lfirst_int(cell);
}

static void read_coverage(ForecastRequest *request, const Setting *setting)
{
    double *coverage = &request->plan.coverage;

    if (!value_number(setting->value, coverage) || *coverage <= 0 || *coverage >= 1)
        refuse_setting(setting, "a number above 0 and below 1");
}

/* The other function checks and ignores this option and the next, so both take the same ones. */
static void read_windows(ForecastRequest *request, const Setting *setting)
{
    int32 windows;

    if (!is_whole(setting->value, 1, MAX_WINDOWS, &windows))
        refuse_setting(setting, psprintf("a whole number from 1 to %d", MAX_WINDOWS));
    if (request->plan.windows > 0)
        request->plan.windows = windows;
}

static void read_history(ForecastRequest *request, const Setting *setting)
{
    int32 steps;

    if (!is_whole(setting->value, 0, MAX_HISTORY, &steps))
        refuse_setting(setting, psprintf("a whole number from 0 to %d", MAX_HISTORY));
    if (request->plan.windows == 0)
        request->plan.history = steps;
}

static void read_gaps(ForecastRequest *request, const Setting *setting)
{
    const char *word = value_text(setting->value);

    if (word == NULL || !word_in_list(word, "missing zero"))
        refuse_setting(setting, "\"missing\" or \"zero\"");
    request->plan.gaps_are_zero = word_in_list(word, "zero");
}

static const struct {
    const char *names;
    void (*read)(ForecastRequest *request, const Setting *setting);
} forecast_options[] = {
    {"series", read_series},       {"features", read_known_columns},
    {"frequency", read_frequency}, {"season seasons", read_seasons},
    {"coverage", read_coverage},   {"windows", read_windows},
    {"gaps", read_gaps},           {"history", read_history},
};

static void read_setting(ForecastRequest *request, Setting *setting)
{
    const bool is_null = setting->value->type == jbvNull;
    Suggestion suggestion = {.typed = setting->key};

    for (size_t i = 0; i < lengthof(forecast_options); i++) {
        if (word_in_list(setting->key, forecast_options[i].names)) {
            if (!is_null)
                forecast_options[i].read(request, setting);
            return;
        }
        suggestion_consider_list(&suggestion, forecast_options[i].names);
    }
    suggestion_consider_list(&suggestion, SHARED_OPTIONS);
    setting->option = option_named(setting->key);
    if (setting->option == NULL || !word_in_list(setting->option->name, SHARED_OPTIONS))
        ereport(ERROR,
                (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                 errmsg("a forecast has no option \"%s\"", setting->key),
                 errhint_suggestion(&suggestion, "The manual's forecasting page lists them all.")));
    if (!is_null)
        setting->option->read(request->options, setting);
}

void forecast_read_options(ForecastRequest *request, const Source *source, Jsonb *json)
{
    const ListCell *cell;

    request->options = options_read(options_from_text(""), source, request->time, NULL);
    request->plan.coverage = USUAL_COVERAGE;
    request->plan.season_count = UNSET;
    foreach (cell, settings_of(value_of_jsonb(json), "{\"series\": \"store\"}"))
        read_setting(request, lfirst(cell));
}
