/*
 * A random hold-out answers how well a model can fill in rows like those that it has seen. People
 * ask how well it will do on the next ones. The two differ where rows are copied, where each
 * customer has several, or where time changes things. The hold-out also steers the tuning, so the
 * model then learns to memorise.
 *
 * Each of those is looked for in turn, first by cheap statistics of a sample and then, if they
 * point to it, by probes. What is found decides how every later hold-out is drawn, and which
 * features go. Where the options say how rows differ, that is taken as found.
 */
#include "engine/diagnose/diagnose.h"

#include "engine/data/hold_out.h"
#include "engine/diagnose/copies.h"
#include "engine/diagnose/entities.h"
#include "engine/diagnose/giveaways.h"
#include "engine/diagnose/time_order.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/text.h"

#define KEEP_RANDOM "If new rows will be just like these, set {\"split\": \"random\"}."

typedef struct Diagnoser {
    Dataset *data;
    Findings *findings;
    Survey survey;
    bool detects;

    /* The model's columns for the split's, or -1. */
    int32_t key_column;
    int32_t time_column;
    bool found_entities; /* rather than being told */
    bool found_time;
} Diagnoser;

static bool validates_at_random(const Dataset *data)
{
    return data->job->header.parameters.hold_out == HOLD_OUT_FRACTION;
}

static bool find_copies(Dataset *data, const Survey *survey, Findings *findings)
{
    /* The copies of a query's rows are in that query, which is never parted. */
    const bool looks =
        data->job->header.parameters.split != SPLIT_RANDOM && data->queries.count == 0;
    const double copies = looks ? group_copies(data, survey) : 0.0;

    if (copies == 0.0)
        return false;
    findings_add(
        findings, validates_at_random(data) ? ASKS_TO_ACT : FOR_INFORMATION, "copies", NULL,
        findings_text(findings, "rows occur %.3g times on average, so copies were kept together",
                      1.0 + copies),
        "If a join or a load repeated them by mistake, train on the distinct rows.");
    return true;
}

void group_copies_early(Dataset *data, Findings *findings)
{
    Survey survey = survey_create(data);

    find_copies(data, &survey, findings);
    survey_release(&survey);
}

static int32_t column_named(const Model *model, const char *name)
{
    for (int32_t column = 0; column < model->column_count; column++)
        if (strcmp(model->columns[column].name, name) == 0)
            return column;
    return -1;
}

/*
 * The role that says this of the rows, by "split" or else by "validation"; ROLE_COUNT if none does.
 */
static Role stated_role(const Dataset *data, Role of_split, HoldOut of_validation)
{
    const Parameters *given = &data->job->header.parameters;

    if (given->split == SPLIT_BY_COLUMNS && role_field(data->job, of_split).type != FIELD_ABSENT)
        return of_split;
    return given->hold_out == (int32_t)of_validation ? ROLE_HOLD_OUT : ROLE_COUNT;
}

static bool has_later_rows(const Dataset *data)
{
    Fold window;
    return time_windows(data->split.times, data->sample, data->sample_count, 0.5, 1, &window) > 0;
}

static bool has_several_groups(const Dataset *data)
{
    for (int64_t row = 1; row < data->rows; row++)
        if (data->split.groups[row] != data->split.groups[0])
            return true;
    return false;
}

static void forget_times(Dataset *data)
{
    memory_release(data->split.times);
    data->split.times = NULL;
    data->split.latest = NULL;
}

static void read_times(Diagnoser *diagnoser)
{
    Dataset *data = diagnoser->data;
    Role role = stated_role(data, ROLE_SPLIT_LATEST, HOLD_OUT_LATEST);

    diagnoser->found_time = role == ROLE_COUNT && diagnoser->detects;
    if (diagnoser->found_time && role_field(data->job, ROLE_SPLIT_LATEST).type != FIELD_ABSENT)
        role = ROLE_SPLIT_LATEST;

    if (role != ROLE_COUNT) {
        data->split.latest = data->job->header.role_names[role];
        data->split.times = store_numbers(data->store, role_field(data->job, role));
        diagnoser->time_column = column_named(data->model, data->split.latest);
    } else if (diagnoser->detects &&
               (diagnoser->time_column = likeliest_time(data, &diagnoser->survey)) >= 0) {
        const ModelColumn *column = &data->model->columns[diagnoser->time_column];

        data->split.latest = column->name;
        data->split.times = store_numbers(data->store, data->job->fields[column->first_field]);
    }

    if (!data->split.times || has_later_rows(data))
        return;
    if (role == ROLE_SPLIT_LATEST && !diagnoser->found_time)
        fail(FAILURE_DATA, "Check the source, or change option \"split\".",
             "column \"%s\" has fewer than two values, so no rows are the latest",
             data->split.latest);
    forget_times(data);
}

/* Their key rightly stays, but the model is of less use for a value that it has not seen. */
static void report_lasting_entities(Findings *findings, const char *column)
{
    findings_add(
        findings, FOR_INFORMATION, "entities", column,
        findings_text(
            findings,
            "the latest rows are mostly of known values of \"%s\", so the model is made for those",
            column),
        findings_text(findings, "If it will score new values, set {\"split\": {\"by\": %s}}.",
                      findings_json(findings, column)));
}

/*
 * Returns whether entities were found that have rows at several times. The latest rows are then
 * held out too: labels that look ahead overlap, and a date helps to single an entity out.
 */
static bool find_entities(Diagnoser *diagnoser)
{
    Dataset *data = diagnoser->data;
    const Role role = stated_role(data, ROLE_SPLIT_BY, HOLD_OUT_BY);

    if (role != ROLE_COUNT) {
        data->split.by = data->job->header.role_names[role];
        diagnoser->key_column = column_named(data->model, data->split.by);
        group_by_field(data, role_field(data->job, role));
        if (role == ROLE_SPLIT_BY && !has_several_groups(data))
            fail(FAILURE_DATA, "Check the source, or change option \"split\".",
                 "column \"%s\" has fewer than two values, so none can be held out",
                 data->split.by);
        return false;
    }

    /* A model of one column is a table to look its values up in, and is surely meant as one. */
    const int32_t key =
        diagnoser->detects && data->queries.count == 0 && data->model->column_count > 1
            ? likeliest_entity(data, &diagnoser->survey, diagnoser->time_column)
            : -1;
    if (key < 0)
        return false;
    group_by_field(data, data->job->fields[data->model->columns[key].first_field]);

    const EntityHistory history = data->split.times ? entity_history(data) : ENTITIES_TIMELESS;
    const bool are_harder = entities_are_harder(data, &diagnoser->survey, key);

    if (are_harder && history == ENTITIES_ARE_SERIES)
        report_lasting_entities(diagnoser->findings, data->model->columns[key].name);
    if (!are_harder || history == ENTITIES_ARE_SERIES) {
        ungroup(data);
        return false;
    }
    data->split.by = data->model->columns[key].name;
    diagnoser->key_column = key;
    diagnoser->found_entities = true;
    return history == ENTITIES_IN_TIME;
}

/*
 * Names the fields that are set aside now and were not `before`; an empty text if there are none.
 */
static const char *newly_set_aside(const Diagnoser *diagnoser, bool *before)
{
    static const char *const parts[] = {"instant", "month", "day"};
    const Dataset *data = diagnoser->data;
    Text list = {0};

    for (const ModelColumn *column = data->model->columns;
         column < data->model->columns + data->model->column_count; column++) {
        const int32_t last = column->first_field + column->field_count - 1;
        int32_t aside[sizeof parts / sizeof *parts];
        int32_t count = 0;

        for (int32_t field = column->first_field; field <= last; field++) {
            if (!data->set_aside[field] || before[field] || (data->set_aside[last] && field < last))
                continue;
            aside[count++] = field - column->first_field;
        }
        if (count > 0)
            text_append(&list, list.chars ? ", " : "set aside ");
        for (int32_t i = 0; i < count && !data->set_aside[last]; i++)
            text_append(&list, "%s%s%s",
                        i == 0          ? "the "
                        : i + 1 < count ? ", "
                                        : " and ",
                        parts[aside[i]], i + 1 < count ? "" : " of ");
        if (count > 0)
            text_append(&list,
                        data->job->constraints[column - data->model->columns].has_words
                            ? "all of \"%s\" but its words"
                            : "\"%s\"",
                        column->name);
    }
    memcpy(before, data->set_aside, (size_t)data->model->field_count);

    const char *text = findings_text(diagnoser->findings, "%s", list.chars ? list.chars : "");
    memory_release(list.chars);
    return text;
}

/*
 * `fact` is about the rows, `rows` are those that new ones will be like, and `key` is the option's.
 */
static void report(const Diagnoser *diagnoser, const char *kind, const char *column,
                   const char *key, const char *fact, const char *rows, const char *set_aside,
                   bool was_found)
{
    const Dataset *data = diagnoser->data;
    Findings *findings = diagnoser->findings;
    const char *json = findings_json(findings, column);
    const char *action = set_aside[0] ? findings_text(findings, " (%s)", set_aside) : "";
    const char *undo =
        set_aside[0] ? " A column that is named in \"features\" is never set aside." : "";

    if (!was_found) {
        if (set_aside[0])
            findings_add(findings, FOR_INFORMATION, kind, column,
                         findings_text(findings, "%s, for doing no good on %s", set_aside, rows),
                         undo + 1);
    } else if (data->validation && data->job->header.parameters.hold_out != HOLD_OUT_COLUMN) {
        findings_add(findings, ASKS_TO_ACT, kind, column,
                     findings_text(findings,
                                   "%s, so the rows of option \"validation\" flatter the model%s",
                                   fact, action),
                     findings_text(findings,
                                   "To validate on %s, leave \"validation\" out, or give it "
                                   "{\"fraction\": 0.2, \"%s\": %s}. " KEEP_RANDOM,
                                   rows, key, json));
    } else {
        const JobHeader *header = &data->job->header;
        const bool tunes =
            !data->validation &&
            (header->parameters.n_estimators == UNSET || header->search.cross_validates ||
             plans_search(&header->search, &header->parameters));

        /* With no score to show what a lost column costs, the caller had better look. */
        const bool loses_column = !tunes && set_aside[0] && strcmp(key, "by") == 0;

        findings_add(findings, loses_column ? ASKS_TO_ACT : FOR_INFORMATION, kind, column,
                     tunes ? findings_text(findings, "%s, so it was tuned and judged on %s%s", fact,
                                           rows, action)
                           : findings_text(findings, "%s, so judge it on %s%s", fact, rows, action),
                     findings_text(findings, KEEP_RANDOM "%s", undo));
    }
}

/* A model needs some feature, even one that its tuning will find no use for. */
static void keep_some_feature(Dataset *data, const bool *before)
{
    if (!memchr(data->set_aside, false, (size_t)data->model->field_count))
        memcpy(data->set_aside, before, (size_t)data->model->field_count);
}

static void choose_split(Diagnoser *diagnoser)
{
    Dataset *data = diagnoser->data;
    Findings *findings = diagnoser->findings;
    bool *before = ALLOCATE(bool, data->model->field_count);

    read_times(diagnoser);

    const bool needs_time = find_entities(diagnoser);
    if (data->split.by) {
        set_aside_entity_features(data, &diagnoser->survey, diagnoser->key_column);
        keep_some_feature(data, before);
        data->split.keeps_key =
            diagnoser->key_column >= 0 &&
            !data->set_aside[data->model->columns[diagnoser->key_column].first_field];
        report(diagnoser, "entities", data->split.by, "by",
               findings_text(findings, "rows with the same \"%s\" are alike", data->split.by),
               findings_text(findings, "new values of \"%s\"", data->split.by),
               newly_set_aside(diagnoser, before), diagnoser->found_entities);
    }

    if (data->split.times && diagnoser->found_time && !needs_time &&
        !latest_are_harder(data, &diagnoser->survey, diagnoser->time_column))
        forget_times(data);
    if (data->split.times) {
        set_aside_time_features(data, &diagnoser->survey, diagnoser->time_column);
        keep_some_feature(data, before);
        report(diagnoser, "time", data->split.latest, "latest",
               findings_text(findings,
                             needs_time ? "rows follow each other in \"%s\""
                                        : "rows change with \"%s\"",
                             data->split.latest),
               "the latest rows", newly_set_aside(diagnoser, before), diagnoser->found_time);
    }
    memory_release(before);
}

void diagnose(Dataset *data, Findings *findings)
{
    Diagnoser diagnoser = {.data = data,
                           .findings = findings,
                           .survey = survey_create(data),
                           .detects = data->job->header.parameters.split == SPLIT_AUTO,
                           .key_column = -1,
                           .time_column = -1};

    if (!validates_at_random(data) && find_copies(data, &diagnoser.survey, findings)) {
        survey_release(&diagnoser.survey);
        diagnoser.survey = survey_create(data);
    }
    choose_split(&diagnoser);
    find_giveaways(data, &diagnoser.survey, findings);
    survey_release(&diagnoser.survey);
}
