/* Options that are one number or one name. */
#include "postgres.h"

#include <math.h>

#include "pgtime.h"

#include "columns/calendar.h"
#include "common/settings.h"
#include "common/words.h"
#include "model/objective.h"
#include "options/readers.h"

static const Choice devices[] = {
    [DEVICE_AUTO] = {"auto", ""},
    [DEVICE_CPU] = {"cpu", ""},
    [DEVICE_CUDA] = {"cuda", "gpu"},
    {0},
};

static bool whole_number(const JsonbValue *value, double *number)
{
    return value_number(value, number) && *number == floor(*number);
}

char *read_integer(Options *options, const Setting *setting)
{
    const Option *option = setting->option;
    double number;
    const bool whole = whole_number(setting->value, &number);

    if (whole && number < 1 && (option->flags & AUTO_BELOW_ONE))
        return NULL;
    if (!whole || number < option->minimum || number > option->maximum)
        refuse_setting(setting, psprintf("a whole number from %.0f to %.0f", option->minimum,
                                         option->maximum));
    *(int32 *)option_target(options, setting) = (int32)number;
    return psprintf("%d", (int)number);
}

char *read_real(Options *options, const Setting *setting)
{
    const Option *option = setting->option;
    const bool above = option->flags & ABOVE_MINIMUM;
    const bool below = option->flags & BELOW_MAXIMUM;
    double number;

    if (!value_number(setting->value, &number) ||
        (above ? number <= option->minimum : number < option->minimum) ||
        (below ? number >= option->maximum : number > option->maximum))
        refuse_setting(setting,
                       psprintf("a number %s %g and %s %g", above ? "above" : "of at least",
                                option->minimum, below ? "below" : "at most", option->maximum));
    *(double *)option_target(options, setting) = number == 0 ? 0 : number;
    return canonical_number(number);
}

/* Not through a double, which would round away the low bits of a large seed. */
char *read_seed(Options *options, const Setting *setting)
{
    const char *digits = value_text(setting->value);
    char *end = NULL;

    errno = 0;
    if (digits != NULL)
        options->parameters.seed = strtoll(digits, &end, 10);
    if (end == digits || errno != 0 || *end != '\0')
        refuse_setting(setting, "a whole number that fits a bigint");
    return psprintf("%lld", (long long)options->parameters.seed);
}

static int require_choice(const Setting *setting, const char *word, const Choice *choices)
{
    Suggestion suggestion = {.typed = word != NULL ? word : ""};
    StringInfoData names;

    initStringInfo(&names);
    for (int i = 0; choices[i].name != NULL; i++) {
        if (word_in_list(suggestion.typed, choices[i].name) ||
            word_in_list(suggestion.typed, choices[i].aliases))
            return i;
        appendStringInfo(&names, "%s%s", i > 0 ? ", " : "", choices[i].name);
        suggestion_consider(&suggestion, choices[i].name);
    }
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"%s\" cannot be %s", setting->key, value_shown(setting->value)),
                    errdetail("The choices are %s.", names.data),
                    errhint_suggestion(&suggestion, "Name one of them, or leave the option out.")));
}

char *read_choice(Options *options, const Setting *setting)
{
    const Choice *choices = setting->option->choices;
    const int chosen = require_choice(setting, value_text(setting->value), choices);

    *(int32 *)option_target(options, setting) = chosen;
    return canonical_string(choices[chosen].name);
}

char *read_objective(Options *options, const Setting *setting)
{
    Choice choices[OBJECTIVE_COUNT + 1] = {0};

    for (int i = 0; i < OBJECTIVE_COUNT; i++)
        choices[i] = (Choice){objective_table[i].name, objective_table[i].aliases};
    options->parameters.objective = require_choice(setting, value_text(setting->value), choices);
    return canonical_string(choices[options->parameters.objective].name);
}

char *read_metric(Options *options, const Setting *setting)
{
    Choice choices[METRIC_COUNT + 1] = {0};

    for (int i = 0; i < METRIC_COUNT; i++)
        choices[i] = (Choice){metric_table[i].name, metric_table[i].aliases};
    options->parameters.metric = require_choice(setting, value_text(setting->value), choices);
    return canonical_string(choices[options->parameters.metric].name);
}

char *read_timezone(Options *options, const Setting *setting)
{
    const char *name = value_text(setting->value);
    pg_tz *zone = name != NULL ? pg_tzset(name) : NULL;

    if (zone == NULL)
        refuse_setting(setting, "a name from pg_timezone_names");
    options->timezone = pstrdup(pg_get_timezone_name(zone));
    return canonical_string(options->timezone);
}

char *read_device(Options *options, const Setting *setting)
{
    options->devices.device = require_choice(setting, value_text(setting->value), devices);
    return canonical_string(devices[options->devices.device].name);
}

/* Whether the ids exist is for the code that can list the devices. */
char *read_device_ids(Options *options, const Setting *setting)
{
    List *shown = NIL;
    ListCell *cell;

    options->devices.has_device_ids = true;
    options->devices.device_ids = NIL;
    foreach (cell, value_items(setting->value)) {
        double id;
        if (!whole_number(lfirst(cell), &id) || fabs(id) > PG_INT32_MAX)
            refuse_setting(setting, "a list of GPU numbers, as in [0, 1]");
        options->devices.device_ids = lappend_int(options->devices.device_ids, (int)id);
        shown = lappend(shown, canonical_number(id));
    }
    check_list_length(setting, shown, MAX_SHARDS, "GPUs");
    return canonical_array(shown);
}
