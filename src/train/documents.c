/*
 * The engine finds out how to read a document, and any text may prove to be one. The options
 * "categorical" and "text" decide that in its place. So does the live version of a model that is
 * being retrained, since a column that changed its meaning overnight would make the versions'
 * scores and guards incomparable.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "columns/flatten.h"
#include "train/documents.h"

static void read_as(Options *options, const Input *input, const char *path, ColumnKind kind,
                    int32 array_length)
{
    PathRule *rule = options_add_path_rule(options, input->column, PATH_READ_AS, path ? path : "");

    rule->value = kind;
    rule->array_length = array_length;
    rule->is_other_paths = path == NULL;
    options->constraints[input->column].keeps_reading = true;
}

static const ModelColumn *live_column(const Options *options, const Input *input)
{
    for (int32 i = 0; options->live != NULL && i < options->live->column_count; i++)
        if (strcmp(options->live->columns[i].name, input->name) == 0)
            return &options->live->columns[i];
    return NULL;
}

static void read_as_live(Options *options, const Input *input, const ModelColumn *live)
{
    if (live->part_count == 0)
        read_as(options, input, "", live->kind, 0);
    for (int32 i = 0; i < live->part_count; i++)
        read_as(options, input, live->parts[i].path, live->parts[i].kind,
                live->parts[i].field_count);
}

static void check_text_option(const Input *input, const Options *options, DocumentKind kind)
{
    const SourceColumn *column = &options->source->columns[input->column];

    if (list_member_int(options->categorical, input->column))
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("column \"%s\" cannot be both categorical and text", column->name),
                        errhint("Take it out of one of those options.")));
    if (kind != DOCUMENT_TEXT && kind != DOCUMENT_LIST && kind != DOCUMENT_LEXEMES)
        ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
                        errmsg("column \"%s\" of type %s cannot be read as words", column->name,
                               format_type_be(column->type_id)),
                        errhint("Convert it to text in a view or with bonsai_train_query.")));
}

void shape_new_document(Input *input, Options *options)
{
    const bool is_categorical = list_member_int(options->categorical, input->column);
    const bool is_words = list_member_int(options->text, input->column);
    const ModelColumn *live = live_column(options, input);
    DocumentKind kind = options->source->columns[input->column].document;

    if (is_words)
        check_text_option(input, options, kind);
    if (is_integer_array(input->type_id)) {
        input->may_be_set = live == NULL || live->kind != COLUMN_ARRAY;
        kind = is_categorical || (live != NULL && live->document == DOCUMENT_LIST) ? DOCUMENT_LIST
                                                                                   : DOCUMENT_NONE;
    }
    if (kind == DOCUMENT_NONE ||
        (kind == DOCUMENT_TEXT && !is_words &&
         (is_categorical || (live != NULL && live->kind == COLUMN_CATEGORY))))
        return;

    input_use_as_document(input, kind);
    if (is_words && kind != DOCUMENT_LEXEMES)
        read_as(options, input, "", COLUMN_WORDS, 0);
    else if (live != NULL && live->document == kind &&
             !options->constraints[input->column].names_paths)
        read_as_live(options, input, live);
}

void shape_base_document(Input *input, const ModelColumn *column)
{
    input->is_lenient = column->document != DOCUMENT_NONE && column->part_count == 0;
    if (column->part_count == 0)
        return;
    input_use_as_document(input, column->document);
    input->absent_fields = column->field_count - 1;
}
