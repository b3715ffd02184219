/*
 * Turns a row, in any of its forms, into the fields that a model's features read.
 *
 * A reader first lists the columns that a row should have: the model's own, then its offset and
 * whichever of the label, weight, group and event were asked for. That list is the RowShape. The
 * extra columns are decoded like any other, into fields that follow the model's, so row_record.c,
 * row_json.c and row_array.c need not know about them. A column that no tree tests is not decoded
 * unless the caller asks for all columns.
 *
 * A row may lack an optional column, since programs written for release 1.0 do not pass it. A row
 * by position has either all of those columns or none.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/lsyscache.h"

#include "common/warn_once.h"
#include "math/exp_log.h"
#include "model/feature.h"
#include "predict/row_forms.h"
#include "predict/row_reader.h"
#include "predict/truth_values.h"

/* The fields that follow the model's own. */
enum {
    EXTRA_OFFSET,
    EXTRA_LABEL,
    EXTRA_WEIGHT,
    EXTRA_GROUP,
    EXTRA_EVENT,
    EXTRA_COUNT
};

#define MOST_NAMES_IN_ERROR 20

/* A field whose categories are truth values. */
typedef struct Flag {
    int32 field;
    const TruthValues *values;
} Flag;

struct RowReader {
    RowShape shape;
    RecordState *record;
    JsonState *json;
    ColumnDecoder *array;
    bool reads_class;
    uint64 *class_keys; /* for classes that are not numbers */
    int32 flag_count;
    Flag *flags;
    FieldValue *fields;
    Row row;
};

static void mark_tested_columns(const Model *model, RowColumn *columns)
{
    bool *is_tested = palloc0(model->feature_count);

    mark_tested_features(model, is_tested);
    for (int32 i = 0; i < model->feature_count; i++)
        for (int32 j = 0; is_tested[i] && j < model->features[i].input_count; j++)
            columns[model_column_of_field(model, model->features[i].inputs[j])].is_read = true;
    pfree(is_tested);
}

static void add_extra(RowShape *shape, int extra, const char *role, const char *name, bool is_key)
{
    Assert(shape->column_count < shape->model->column_count + EXTRA_COUNT);
    if (name != NULL)
        shape->columns[shape->column_count++] =
            (RowColumn){.column = {.name = name,
                                   .kind = is_key ? COLUMN_CATEGORY : COLUMN_NUMBER,
                                   .first_field = shape->model->field_count + extra,
                                   .field_count = 1},
                        .is_read = true,
                        .role = role};
}

static void add_flag(RowReader *reader, int32 field, const TruthValues *values)
{
    if (values != NULL)
        reader->flags[reader->flag_count++] = (Flag){field, values};
}

static void find_flags(RowReader *reader)
{
    const Model *model = reader->shape.model;
    const KnownCategories *known = known_categories(model);

    reader->flags = palloc((model->column_count + 1) * sizeof(Flag));
    for (int32 i = 0; i < model->column_count; i++)
        if (reader->shape.columns[i].is_read)
            add_flag(reader, model->columns[i].first_field, truth_values_of_column(&known[i]));
    if (reader->class_keys != NULL)
        add_flag(reader, model->field_count + EXTRA_LABEL,
                 truth_values_of_keys(reader->class_keys, model->class_count));
}

RowReader *row_reader_create(const Model *model, RowRequest request)
{
    RowReader *reader = palloc0(sizeof *reader);
    RowShape *shape = &reader->shape;

    *shape = (RowShape){model, model->column_count,
                        palloc((model->column_count + EXTRA_COUNT) * sizeof(RowColumn)),
                        palloc0(model->column_count * sizeof(Document)), CurrentMemoryContext};
    reader->fields = palloc((model->field_count + EXTRA_COUNT) * sizeof(FieldValue));
    reader->row.fields = reader->fields;
    for (int32 i = 0; i < model->column_count; i++) {
        shape->columns[i] = (RowColumn){
            model->columns[i],
            request.all_columns || (request.all_documents && model->columns[i].part_count > 0),
            NULL};
        column_set_missing(&model->columns[i], reader->fields + model->columns[i].first_field);
    }
    mark_tested_columns(model, shape->columns);

    reader->reads_class = request.label != NULL && model->class_count > 0;
    if (reader->reads_class && model->class_values == NULL) {
        reader->class_keys = palloc(model->class_count * sizeof(uint64));
        for (int32 i = 0; i < model->class_count; i++)
            reader->class_keys[i] = category_key(model->classes[i], strlen(model->classes[i]));
    }
    add_extra(shape, EXTRA_OFFSET, model_offset_role(model), model->offset, false);
    add_extra(shape, EXTRA_LABEL, "label", request.label, reader->class_keys != NULL);
    add_extra(shape, EXTRA_WEIGHT, "weight", request.weight, false);
    add_extra(shape, EXTRA_GROUP, "group", request.group, true);
    add_extra(shape, EXTRA_EVENT, "event", request.event, false);
    find_flags(reader);

    FieldValue *extras = reader->fields + model->field_count;
    extras[EXTRA_OFFSET].number = 0;
    extras[EXTRA_LABEL].number = NAN;
    extras[EXTRA_WEIGHT].number = 1;
    extras[EXTRA_GROUP].key = CATEGORY_MISSING;
    extras[EXTRA_EVENT].number = NAN;
    reader->row.exposure = 1;
    return reader;
}

static double class_index(const RowReader *reader, FieldValue label)
{
    const Model *model = reader->shape.model;

    if (reader->class_keys != NULL ? label.key == CATEGORY_MISSING : isnan(label.number))
        return NAN;
    for (int32 i = 0; i < model->class_count; i++)
        if (reader->class_keys != NULL ? label.key == reader->class_keys[i]
                                       : label.number == model->class_values[i])
            return i;
    return UNKNOWN_CLASS;
}

static Jsonb *as_jsonb(RowForm form, Datum value)
{
    return form == ROW_JSONB ? DatumGetJsonbP(value) : json_parse_row(value);
}

static void take_offset_as_exposure(const Model *model, Row *row)
{
    row->exposure = row->offset;
    if (isnan(row->exposure))
        return;
    if (row->exposure < DBL_MIN || isinf(row->exposure))
        ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
                        errmsg("exposure column \"%s\" must hold finite numbers above zero, not %g",
                               utf8_string_to_server(model->offset), row->exposure),
                        errhint("Leave such rows out. For a rate, give an exposure of 1.")));
    row->offset = portable_log(row->exposure);
}

const Row *row_read(RowReader *reader, RowForm form, Datum value)
{
    const FieldValue *extras = reader->fields + reader->shape.model->field_count;

    if (form == ROW_RECORD)
        record_read(&reader->shape, &reader->record, value, reader->fields);
    else if (form == ROW_ARRAY)
        array_read(&reader->shape, &reader->array, DatumGetArrayTypeP(value), reader->fields);
    else
        json_read(&reader->shape, &reader->json, as_jsonb(form, value), reader->fields);
    for (int32 i = 0; i < reader->flag_count; i++) {
        FieldValue *field = &reader->fields[reader->flags[i].field];

        field->key = truth_value_as_trained(reader->flags[i].values, field->key);
    }

    reader->row.offset = extras[EXTRA_OFFSET].number;
    if (reader->shape.model->offset_is_exposure)
        take_offset_as_exposure(reader->shape.model, &reader->row);
    reader->row.event = extras[EXTRA_EVENT].number;
    reader->row.weight = extras[EXTRA_WEIGHT].number;
    reader->row.group = extras[EXTRA_GROUP].key;
    reader->row.label =
        reader->reads_class ? class_index(reader, extras[EXTRA_LABEL]) : extras[EXTRA_LABEL].number;
    return &reader->row;
}

char **row_column_texts(RowReader *reader, RowForm form, Datum value)
{
    char **texts = palloc0(reader->shape.column_count * sizeof *texts);

    if (form == ROW_RECORD)
        record_texts(&reader->shape, &reader->record, value, texts);
    else if (form == ROW_ARRAY)
        array_texts(&reader->shape, DatumGetArrayTypeP(value), texts);
    else
        json_texts(&reader->shape, &reader->json, as_jsonb(form, value), texts);
    return texts;
}

Document row_document(const RowReader *reader, int32 column)
{
    return reader->shape.documents[column];
}

RowForm row_form_of_argument(FunctionCallInfo fcinfo, int argument)
{
    Oid *types;
    int count;

    get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
    switch (argument < count ? types[argument] : InvalidOid) {
    case RECORDOID:
        return ROW_RECORD;
    case JSONBOID:
        return ROW_JSONB;
    case TEXTOID:
        return ROW_JSON_TEXT;
    case FLOAT8ARRAYOID:
        return ROW_ARRAY;
    default:
        elog(ERROR, "argument %d of function %u is not a row", argument, fcinfo->flinfo->fn_oid);
    }
}

void row_shape_init_decoder(const RowShape *shape, int32 column, Oid type, ColumnDecoder *decoder)
{
    const Model *model = shape->model;

    column_decoder_init(decoder, &shape->columns[column].column, model->timezone, type);
    if (model->profiles != NULL && column < model->column_count)
        decoder->profile = &model->profiles[column];
    decoder->model = model;
    decoder->context = CurrentMemoryContext;
    decoder->last = &shape->documents[Min(column, model->column_count)];
}

ColumnDecoder *row_shape_decoders(const RowShape *shape, Oid type)
{
    ColumnDecoder *decoders = palloc(shape->column_count * sizeof *decoders);
    const size_t size = shape->column_count * sizeof *decoders;

    /* Copied only once complete, so that a repeated error leaves nothing in the reader. */
    for (int32 i = 0; i < shape->column_count; i++) {
        row_shape_init_decoder(shape, i, type, &decoders[i]);
        decoders[i].context = shape->context;
    }
    return memcpy(MemoryContextAlloc(shape->context, size), decoders, size);
}

void row_column_set_absent(const ModelColumn *column, FieldValue *fields)
{
    column_set_missing(column, fields + column->first_field);
    if (claim_warning(WARN_OPTIONAL_COLUMN))
        ereport(WARNING,
                (errmsg("column \"%s\" is missing from the row, and is taken as NULL",
                        utf8_string_to_server(column->name)),
                 errdetail("The model was trained with it, and may predict worse without it."),
                 errhint("Add the column to the row, as NULL if its value is unknown.")));
}

const char *row_shape_names(const RowShape *shape)
{
    StringInfoData names;

    initStringInfo(&names);
    for (int32 i = 0; i < Min(shape->column_count, MOST_NAMES_IN_ERROR); i++)
        appendStringInfo(&names, "%s\"%s\"", i > 0 ? ", " : "",
                         utf8_string_to_server(shape->columns[i].column.name));
    if (shape->column_count > MOST_NAMES_IN_ERROR)
        appendStringInfoString(&names, ", and so on");
    return names.data;
}

bool row_shape_lacks_optional(const RowShape *shape, int given, int expected, int optional,
                              const char *hint)
{
    if (given != expected && given != expected - optional)
        ereport(
            ERROR,
            (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
             errmsg_plural("row has %d value where the model expects %d",
                           "row has %d values where the model expects %d", given, given, expected),
             errdetail("Values without names are taken in this order: %s.", row_shape_names(shape)),
             errhint("%s", hint)));
    return given != expected;
}
