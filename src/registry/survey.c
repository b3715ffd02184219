/*
 * Takes a survey, in one scan of the source's labelled rows.
 *
 * Each row is hashed twice. Its *content* is its features and label, and shows rows that were
 * loaded twice. Its *key* is the primary key, or else the features without the label, and shows
 * which rows were added since the earlier survey, which kept a sample of its keys. A broken night's
 * load may be a small part of the table, so the added rows are summarised by themselves too.
 *
 * Only samples are summarised and scored, so memory is bounded and most rows cost one decoding.
 */
#include "postgres.h"

#include <math.h>

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "evaluate/answer_queue.h"
#include "math/hash.h"
#include "model/parts.h"
#include "model/predict.h"
#include "registry/meaning.h"
#include "registry/survey.h"
#include "scan/source_scan.h"

#define SUMMARISED_ROWS 32768
#define SAMPLED_KEYS 32768
#define SAMPLED_CONTENTS 262144

/* Without a primary key, an updated row looks like one row gone and another added. */
#define MOST_GONE_PER_ADDED 0.1

/* The select list begins with these. The models' columns follow, and are found by name. */
enum {
    ATTRIBUTE_HELD_OUT = 1,
    ATTRIBUTE_KEY,
    ATTRIBUTE_DAY
};

typedef struct SurveyScan {
    Survey *survey;
    const Model *model;
    CachedModel *witness; /* NULL if there is none that can score these rows */
    RowReader *reader;
    AnswerQueue *challenger_answers;
    AnswerQueue *witness_answers;
    bool *is_content; /* for each of the model's columns */
    bool has_primary_key;
    double summarised_share;
    Fingerprints contents;

    const Fingerprints *earlier_keys; /* NULL if there are none to compare with */
    bool *is_found;                   /* for each of them */
    double kept_rows;
    double added_rows;

    SummarySums *all;
    SummarySums *added;
    AgreementSums *seen;
    AgreementSums *held_out;
    AgreementSums *on_all;
    AgreementSums *on_added;
    AgreementSums *on_kept;
} SurveyScan;

/*
 * A default such as nextval() or now() gives a row another value each time that it is loaded. A
 * view's column is followed to the table's.
 */
static bool has_changing_default(Oid id, AttrNumber attribute)
{
    Relation relation = relation_open(id, AccessShareLock);
    bool changes = contain_mutable_functions(build_column_default(relation, attribute));

    if (!changes && relation->rd_rel->relkind == RELKIND_VIEW) {
        const TargetEntry *entry = list_nth(get_view_query(relation)->targetList, attribute - 1);

        changes =
            entry->resorigcol > 0 && has_changing_default(entry->resorigtbl, entry->resorigcol);
    }
    relation_close(relation, NoLock);
    return changes;
}

static bool is_stamped_on_load(const Source *source, int column)
{
    return source->columns[column].identifies != NULL ||
           has_changing_default(source->relation,
                                get_attnum(source->relation, source->columns[column].name));
}

static bool is_identifier(const Model *model, const char *name)
{
    for (int32 i = 0; i < model->diagnosis.finding_count; i++)
        if (strcmp(model->diagnosis.findings[i].kind, "identifier") == 0 &&
            same_name(model->diagnosis.findings[i].column, name))
            return true;
    return false;
}

static uint64 hash_name(uint64 hash, const char *name)
{
    return hash_pair(hash, category_key(name, strlen(name)));
}

/* Returns a hash of their names. */
static uint64 choose_content(SurveyScan *scan, const Source *source)
{
    const Model *model = scan->model;
    uint64 names = 0;

    scan->is_content = palloc(model->column_count * sizeof(bool));
    for (int32 i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];
        const int index = source_find_column(source, utf8_string_to_server(column->name));

        scan->is_content[i] = column->kind == COLUMN_DATE || !(is_stamped_on_load(source, index) ||
                                                               is_identifier(model, column->name));
        if (scan->is_content[i])
            names = hash_name(names, column->name);
    }
    return names;
}

/* Daily snapshots of a customer who did not change are no copies, even if the day is no feature. */
static List *day_columns(const Source *source)
{
    List *columns = NIL;

    for (int column = 0; column < source->column_count; column++)
        if (!source->columns[column].hidden &&
            getBaseType(source->columns[column].type_id) == DATEOID)
            columns = lappend_int(columns, column);
    return columns;
}

static uint64 hash_names(uint64 hash, const Source *source, const List *columns)
{
    const ListCell *cell;

    foreach (cell, columns)
        hash = hash_name(hash, utf8_string_from_server(source->columns[lfirst_int(cell)].name));
    return hash;
}

static uint64 number_bits(double number)
{
    const FieldValue value = {.number = isnan(number) ? NAN : number};

    return value.key;
}

/* The fields of words and sets change from one version to the next, so their leaves are hashed. */
static uint64 hash_part(uint64 hash, const ModelColumn *part, const FieldValue *fields,
                        Document document)
{
    if (part->vocabulary == NULL) {
        for (int32 field = 0; field < part->field_count; field++)
            hash =
                hash_pair(hash, part->kind == COLUMN_CATEGORY ? fields[field].key
                                                              : number_bits(fields[field].number));
    } else if (part->path != NULL && !column_is_missing(part, fields)) {
        const uint64 path = category_key(part->path, strlen(part->path));

        for (DocumentLeaf leaf; next_leaf(&document, &leaf);)
            hash = leaf.head.path == path ? hash_pair(hash, leaf.head.key) : hash;
    }
    return hash;
}

static uint64 hash_features(const SurveyScan *scan, const Row *row, double day)
{
    const Model *model = scan->model;
    uint64 hash = hash_pair(row->group, number_bits(day));

    for (int32 i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];
        const ModelColumn *parts = column->part_count > 0 ? column->parts : column;

        for (int32 j = 0; scan->is_content[i] && j < Max(column->part_count, 1); j++)
            hash = hash_part(hash, &parts[j], row->fields + parts[j].first_field,
                             row_document(scan->reader, i));
    }
    return hash;
}

static double number_attribute(Datum record, AttrNumber attribute)
{
    bool is_null;
    const Datum value = GetAttributeByNum(DatumGetHeapTupleHeader(record), attribute, &is_null);

    return is_null ? 0 : DatumGetFloat8(value);
}

static void add_agreement(Answer answer, void *sums, void *state)
{
    double predictions[MAX_CLASSES];

    answer_predictions(answer, predictions);
    agreement_add(sums, predictions, answer.row->label);
}

static void ask_witness(const SurveyScan *scan, AgreementSums *sums, Datum record, double label)
{
    if (scan->witness == NULL)
        return;

    Row row = *row_read(predictor_reader(scan->witness), ROW_RECORD, record);
    row.label = label;
    if (!isnan(row.offset))
        answer_queue_add(scan->witness_answers, &row, sums);
}

static void compare_with_earlier(SurveyScan *scan, Datum record, const Row *row, double key)
{
    const int found = fingerprints_find(scan->earlier_keys, key);

    if (found >= 0) {
        scan->is_found[found] = true;
        if (++scan->kept_rows <= 2 * SUMMARISED_ROWS)
            ask_witness(scan, scan->on_kept, record, row->label);
    } else if (++scan->added_rows <= 2 * SUMMARISED_ROWS) {
        summary_add(scan->added, row);
        ask_witness(scan, scan->on_added, record, row->label);
    }
}

static void survey_record(Datum record, void *state)
{
    SurveyScan *scan = state;
    Survey *survey = scan->survey;
    const Row *row = row_read(scan->reader, ROW_RECORD, record);

    if (!isfinite(row->label) || isnan(row->offset))
        return;
    survey->rows++;

    /* A class that only held-out rows have. */
    if (scan->model->class_count > 0 && row->label == UNKNOWN_CLASS)
        return;

    const uint64 features = hash_features(scan, row, number_attribute(record, ATTRIBUTE_DAY));
    const double key =
        scan->has_primary_key ? number_attribute(record, ATTRIBUTE_KEY) : hash_fraction(features);

    fingerprints_add(&scan->contents, hash_fraction(hash_pair(features, number_bits(row->label))));
    fingerprints_add(&survey->keys, key);
    if (scan->earlier_keys != NULL && key < scan->earlier_keys->share)
        compare_with_earlier(scan, record, row, key);

    if (hash_fraction(hash_mix((uint64)survey->rows)) >= scan->summarised_share)
        return;
    summary_add(scan->all, row);
    answer_queue_add(scan->challenger_answers, row,
                     number_attribute(record, ATTRIBUTE_HELD_OUT) != 0 ? scan->held_out
                                                                       : scan->seen);
    ask_witness(scan, scan->on_all, record, row->label);
}

static const char *hash_expression(const Request *request, const List *columns, const char *prefix)
{
    if (columns == NIL)
        return "0::pg_catalog.float8";
    return psprintf("%s.bonsai_key_hash(ROW(%s%s))", request->schema, prefix,
                    rule_column_list(columns));
}

static const char *survey_query(const SurveyScan *scan, const Request *request, const Rule *rule,
                                const List *key, const List *days)
{
    const Model *witness = scan->witness != NULL ? cached_model(scan->witness) : NULL;

    /* Rules hold out by the key's own hash. The 0 makes the sample independent of that. */
    return psprintf("SELECT (%s)::pg_catalog.int4::pg_catalog.float8 AS \"bonsai held out\", "
                    "%s AS \"bonsai key\", %s AS \"bonsai day\", %s FROM %s WHERE %s IS NOT NULL",
                    rule_has_key(rule) ? rule_held_out_condition(rule, request) : "false",
                    hash_expression(request, key, "0, "), hash_expression(request, days, ""),
                    scores_select_list(request, scan->model, witness), rule_from_item(request),
                    rule_column(request->label));
}

static void begin_scan(SurveyScan *scan, const Request *request, const ScoredModel *challenger,
                       const ScoredModel *witness)
{
    const Model *model = challenger->model;
    const double held_out = score_named(challenger->scores, "rows");
    const double rows = (double)model->rows + fmax(held_out, 0);

    scan->model = model;
    scan->challenger_answers = answer_queue_create(challenger->cached, add_agreement, NULL);
    if (witness != NULL && meaning_change(witness->model, model) == NULL &&
        scores_can_predict(request, witness->model)) {
        scan->witness = witness->cached;
        scan->witness_answers = answer_queue_create(witness->cached, add_agreement, NULL);
    }
    scan->reader = row_reader_create(model, (RowRequest){.all_columns = true,
                                                         .label = model->label,
                                                         .group = model->group,
                                                         .event = model->event});
    scan->summarised_share = SUMMARISED_ROWS / rows;
    scan->contents = fingerprints_begin(rows, SAMPLED_CONTENTS);
    scan->survey->keys = fingerprints_begin(rows, SAMPLED_KEYS);
    scan->survey->rows = 0;

    scan->all = summary_begin(model);
    scan->added = summary_begin(model);
    scan->seen = agreement_begin(model);
    scan->held_out = agreement_begin(model);
    scan->on_all = agreement_begin(model);
    scan->on_added = agreement_begin(model);
    scan->on_kept = agreement_begin(model);
}

/* Updated rows are no fair sample of any kind: those whose label just changed, for instance. */
static bool can_tell_added_rows(const SurveyScan *scan, const Rule *rule)
{
    int gone = 0;

    if (scan->earlier_keys == NULL)
        return false;
    for (int i = 0; i < scan->earlier_keys->count; i++)
        gone += !scan->is_found[i];
    return scan->has_primary_key || rule->form == HOLD_OUT_LATEST ||
           gone <= MOST_GONE_PER_ADDED * scan->added_rows;
}

static void finish_scan(SurveyScan *scan, const Rule *rule)
{
    Survey *survey = scan->survey;

    answer_queue_flush(scan->challenger_answers);
    if (scan->witness != NULL)
        answer_queue_flush(scan->witness_answers);
    survey->all = summary_finish(scan->all);
    survey->copies = fingerprints_finish(&scan->contents);
    fingerprints_finish(&survey->keys);
    survey->seen = agreement_finish(scan->seen);
    if (rule_has_key(rule))
        survey->held_out = agreement_finish(scan->held_out);

    /* Where few rows were kept, as after a reload with new keys, all of them stand in. */
    survey->added_share = scan->added_rows / (scan->added_rows + scan->kept_rows);
    survey->on_kept =
        agreement_finish(survey->added_share < RELOADED_SHARE ? scan->on_kept : scan->on_all);
    survey->added = (Summary){0};
    survey->on_added = (Agreement){NAN, NAN, INFINITY};
    if (can_tell_added_rows(scan, rule)) {
        survey->added = summary_finish(scan->added);
        survey->on_added = agreement_finish(scan->on_added);
    }
}

void survey_take(Survey *survey, const Request *request, const Rule *rule,
                 const ScoredModel *challenger, const Reference *reference)
{
    const Source *source = request->source;
    const List *key = rule_primary_key(source);
    const List *days = day_columns(source);
    SurveyScan scan = {.survey = survey, .has_primary_key = key != NIL};

    begin_scan(&scan, request, challenger, reference != NULL ? reference->witness : NULL);
    survey->content_columns =
        hash_fraction(hash_names(choose_content(&scan, source), source, days));
    survey->key_columns =
        key != NIL ? hash_fraction(hash_names(1, source, key)) : survey->content_columns;
    if (reference != NULL && reference->survey->key_columns == survey->key_columns) {
        scan.earlier_keys = &reference->survey->keys;
        scan.is_found = palloc0(scan.earlier_keys->count * sizeof(bool));
    }
    scan_query(survey_query(&scan, request, rule, key, days), survey_record, &scan);
    finish_scan(&scan, rule);

    survey->source_columns = NIL;
    for (int column = 0; column < source->column_count; column++)
        survey->source_columns = names_add(survey->source_columns,
                                           utf8_string_from_server(source->columns[column].name));
}
