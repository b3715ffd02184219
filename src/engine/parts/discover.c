/*
 * Everything here is learnt from a sample of the training rows, in the order of their identities.
 * So neither the order of the scan nor the rows of option "validation" can change a column's parts.
 */
#include "engine/parts/discover.h"

#include <stdlib.h>

#include "engine/data/arena.h"
#include "engine/data/bags.h"
#include "engine/parts/reading.h"
#include "engine/parts/vocabulary.h"
#include "engine/support/memory.h"

/* With fewer shared words, as in "customer 123", a text is no free text. */
#define LEAST_VOCABULARY 4

/* A few rare paths are not worth a notice. */
#define MOST_UNTOLD_PATHS 32

typedef struct Discoverer {
    Dataset *data;
    Findings *findings;
    const ModelColumn *column;
    const ColumnConstraint *constraint;
    DocumentSample sample;
    Census census;
    int32_t room;
    int32_t without_room; /* parts */
    FoundParts found;
} Discoverer;

static int32_t field_count_of(ColumnKind kind, int32_t array_length)
{
    static const int32_t counts[COLUMN_KIND_COUNT] = {[COLUMN_NUMBER] = 1,
                                                      [COLUMN_CATEGORY] = 1,
                                                      [COLUMN_DATE] = MOMENT_FIELDS - 1,
                                                      [COLUMN_TIMESTAMPTZ] = MOMENT_FIELDS,
                                                      [COLUMN_SUMMARY] = SUMMARY_FIELDS,
                                                      [COLUMN_SET] = BAG_FIELDS,
                                                      [COLUMN_WORDS] = BAG_FIELDS};

    return kind == COLUMN_ARRAY ? array_length : counts[kind];
}

/* `path` is NULL for the set of the other paths. Returns whether the part was added. */
static bool add_part(Discoverer *discoverer, const char *path, ColumnKind kind,
                     int32_t array_length, int32_t least_terms)
{
    Dataset *data = discoverer->data;
    FoundParts *found = &discoverer->found;
    const char *name = discoverer->column->name;
    const ModelColumn part = {
        .name = path && path[0] ? findings_text(discoverer->findings, "%s.%s", name, path) : name,
        .kind = kind,
        .field_count = is_time_kind(kind) && has_path_rule(&discoverer->sample, PATH_MONOTONE, path)
                           ? 1
                           : field_count_of(kind, array_length),
        .path = path};
    const Dictionary terms = !has_vocabulary(kind) ? (Dictionary){0}
                             : path                ? find_terms(data, &discoverer->sample, &part)
                                                   : find_other_paths(data, &discoverer->census);
    const int32_t fields = part.field_count + LESSER(terms.count, MAX_BUNDLED_TERMS) +
                           bag_score_count(terms.count, data->model->output_count);

    if (terms.count < least_terms)
        return false;
    if (fields > discoverer->room) {
        discoverer->without_room++;
        return false;
    }
    discoverer->room -= fields;
    RESERVE(found->parts, found->count + 1);
    RESERVE(found->terms, found->count + 1);
    found->parts[found->count] = part;
    found->terms[found->count++] = terms;
    return true;
}

static void report_retyped(const Discoverer *discoverer, Reading reading)
{
    Findings *findings = discoverer->findings;
    const char *name = discoverer->column->name;
    const char *strays =
        reading.stray_share > 0.0
            ? findings_text(findings, ", and the %.2g%% that are not were taken as NULL",
                            100.0 * reading.stray_share)
            : "";

    findings_add(findings, FOR_INFORMATION, "retyped", name,
                 findings_text(findings, "the texts of column \"%s\" were read as %s%s", name,
                               reading.kinds & 1U << COLUMN_NUMBER ? "numbers" : "dates", strays),
                 findings_text(findings, "If they are codes, set {\"categorical\": %s}.",
                               findings_json(findings, name)));
}

static int by_text(const void *a, const void *b)
{
    return strcmp((*(const Path *const *)a)->text, (*(const Path *const *)b)->text);
}

static void add_read_paths(Discoverer *discoverer)
{
    const Census *census = &discoverer->census;
    Reading *readings = choose_readings(&discoverer->sample, census);
    Path **kept = ALLOCATE(Path *, census->numbering.count);
    int32_t count = 0;

    for (int32_t i = 0; i < census->numbering.count; i++)
        if (census->paths[i].is_kept)
            kept[count++] = &census->paths[i];
    qsort((void *)kept, (size_t)count, sizeof(Path *), by_text);
    for (int32_t i = 0; i < count; i++) {
        const Reading reading = readings[kept[i] - census->paths];

        /* One that gets no part may still tell something by being there. */
        kept[i]->is_kept = false;
        for (ColumnKind kind = 0; kind < COLUMN_KIND_COUNT; kind++)
            if (reading.kinds & 1U << kind)
                kept[i]->is_kept |= add_part(discoverer, kept[i]->text, kind, reading.array_length,
                                             kind == COLUMN_WORDS ? LEAST_VOCABULARY : 0);
        if (discoverer->constraint->document == DOCUMENT_TEXT && kept[i]->is_kept &&
            may_be_retyped_text(discoverer->found.parts))
            report_retyped(discoverer, reading);
    }
    if (discoverer->constraint->document != DOCUMENT_TEXT)
        add_part(discoverer, NULL, COLUMN_SET, 0, 1);
    memory_release((void *)kept);
    memory_release(readings);
}

static void add_given_parts(Discoverer *discoverer)
{
    for (int32_t i = 0; i < discoverer->census.numbering.count; i++) {
        Path *path = &discoverer->census.paths[i];

        path->is_kept = path->text && has_path_rule(&discoverer->sample, PATH_READ_AS, path->text);
    }
    FOR_PATH_RULES (rule, discoverer->data->job, discoverer->sample.column) {
        if (rule->action != PATH_READ_AS || !path_is_allowed(&discoverer->sample, rule))
            continue;
        add_part(discoverer,
                 rule->is_other_paths ? NULL : keep_text(discoverer->data->model, rule->path),
                 (ColumnKind)rule->value, rule->array_length, 0);
    }
}

static void notify(const Discoverer *discoverer, const char *what, const char *hint)
{
    log_message(
        LOG_LEVEL_NOTICE,
        findings_text(discoverer->findings, "column \"%s\" %s", discoverer->column->name, what),
        hint);
}

static void report_omissions(const Discoverer *discoverer)
{
    const Census *census = &discoverer->census;
    Findings *findings = discoverer->findings;
    int32_t rare = 0;

    for (int32_t i = 0; i < census->numbering.count; i++)
        rare += !census->paths[i].is_kept && census->paths[i].rows > 0;
    if (discoverer->found.count == 0 && discoverer->constraint->document != DOCUMENT_TEXT)
        notify(discoverer, "is left out: its values have too little in common", NULL);
    else if (discoverer->without_room > 0)
        notify(discoverer,
               findings_text(findings, "is cut short: a model has at most %d features", MAX_FIELDS),
               "Leave some columns or paths out with option \"exclude\".");
    else if (!discoverer->constraint->keeps_reading &&
             (census->crowded > 0 || rare > MOST_UNTOLD_PATHS))
        notify(discoverer,
               findings_text(findings,
                             "has at least %d paths that are too rare or too many, and their "
                             "values are left out",
                             rare),
               "To use one, name its path in option \"features\".");
    if (discoverer->found.count > 0 && census->cut_rows > 0)
        notify(discoverer, "has values that are too large or too deep, and they are cut short",
               NULL);
}

static void check_limits(const Discoverer *discoverer)
{
    if (discoverer->constraint->is_named && !discoverer->constraint->names_paths &&
        !discoverer->constraint->keeps_reading &&
        discoverer->constraint->document != DOCUMENT_TEXT && discoverer->found.count == 0)
        fail(FAILURE_DATA, "Take it out of option \"features\", or name its paths there.",
             "column \"%s\" cannot be a feature: its values have too little in common",
             discoverer->column->name);
}

FoundParts discover_parts(Dataset *data, int32_t column, int32_t *room, Findings *findings)
{
    Discoverer discoverer = {.data = data,
                             .findings = findings,
                             .column = &data->model->columns[column],
                             .constraint = &data->job->constraints[column],
                             .sample = {.data = data, .column = column},
                             .room = *room};
    const bool is_text = discoverer.constraint->document == DOCUMENT_TEXT;
    FoundParts *found = &discoverer.found;

    if (is_text && !discoverer.constraint->keeps_reading &&
        !may_be_more_than_categories(&data->texts[discoverer.column->first_field]))
        return *found;

    discoverer.census = census_create(&discoverer.sample);
    check_named_paths(&discoverer.sample, &discoverer.census);
    if (discoverer.constraint->keeps_reading)
        add_given_parts(&discoverer);
    else
        add_read_paths(&discoverer);
    if (is_text && found->count == 1 && found->parts[0].kind == COLUMN_CATEGORY)
        found->count = 0;
    check_limits(&discoverer);
    report_omissions(&discoverer);

    *room = discoverer.room;
    census_release(&discoverer.census);
    memory_release(discoverer.sample.window.bytes);
    return *found;
}
