#include "postgres.h"

#include "scan/layout.h"

/* A guess between a few measurements and an embedding. It steers only the planning of a job. */
#define GUESSED_ARRAY_LENGTH 100
#define GUESSED_DOCUMENT_PARTS 30

void input_use_as_document(Input *input, DocumentKind kind)
{
    input->document = kind;
    input->kind = COLUMN_CATEGORY;
    input->field_count = 1;
    input->has_guessed_length = false;
    input->single_precision = input->fits_float = input->is_integer = input->may_be_set = false;
}

bool layout_has_unknown_lengths(const RowLayout *layout)
{
    for (int i = 0; i < layout->input_count; i++)
        if (layout->inputs[i].field_count == UNKNOWN_LENGTH || layout->inputs[i].may_be_set)
            return true;
    return false;
}

static FieldType first_field_type(const Input *input)
{
    if (input->kind == COLUMN_CATEGORY)
        return FIELD_KEY;
    if (input->is_integer)
        return FIELD_INTEGER;
    return input->fits_float ? FIELD_FLOAT : FIELD_DOUBLE;
}

static void number_fields(RowLayout *layout)
{
    int64 count = 0;

    for (int i = 0; i < layout->input_count; i++) {
        Input *input = &layout->inputs[i];
        input->first.type = first_field_type(input);

        /* Calendar parts are small whole numbers. */
        input->rest.type = input->kind == COLUMN_ARRAY ? input->first.type : FIELD_FLOAT;
        input->first_field = (int32)count + (input->role == ROLE_FEATURE ? 0 : (int32)input->role);
        if (input->role == ROLE_FEATURE)
            count += input->field_count + input->absent_fields;
    }
    if (count > MAX_FIELDS)
        ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                        errmsg("the columns give %lld features, and at most %d are allowed",
                               (long long)count, MAX_FIELDS),
                        errdetail("Each element of an array and each calendar part counts."),
                        errhint("Leave some columns out with option \"exclude\".")));
    layout->field_count = (int32)count;
}

static int compare_source_order(const void *a, const void *b)
{
    const Input *first = *(Input *const *)a;
    const Input *second = *(Input *const *)b;

    if (first->column != second->column)
        return first->column - second->column;
    return (int)first->role - (int)second->role;
}

static void place(Field *field, int32 count, int32 width, int32 *offset)
{
    if (count > 0 && field_width(field->type) == width) {
        field->offset = *offset;
        *offset += count * width;
    }
}

/*
 * Wide fields come first, so nothing needs padding. Within a width they follow the source's
 * order, so that neighbours in a heap tuple are neighbours in the row and can be copied as one.
 */
void layout_arrange(RowLayout *layout)
{
    Input **ordered = palloc(layout->input_count * sizeof(Input *));
    int32 offset = 0;
    int32 alignment = sizeof(float);

    Assert(!layout_has_unknown_lengths(layout));
    number_fields(layout);
    for (int i = 0; i < layout->input_count; i++)
        ordered[i] = &layout->inputs[i];
    qsort(ordered, layout->input_count, sizeof(Input *), compare_source_order);

    for (int32 width = sizeof(double); width >= (int32)sizeof(float); width /= 2) {
        for (int i = 0; i < layout->input_count; i++) {
            place(&ordered[i]->first, Min(ordered[i]->field_count, 1), width, &offset);
            place(&ordered[i]->rest, ordered[i]->field_count - 1, width, &offset);
        }
        if (offset > 0)
            alignment = Max(alignment, width);
    }
    layout->row_bytes = (int32)TYPEALIGN(alignment, offset);
}

Field input_field(const Input *input, int index)
{
    Assert(index >= 0 && index < input->field_count);
    if (index == 0)
        return input->first;
    return (Field){.type = input->rest.type,
                   .offset = input->rest.offset + (index - 1) * field_width(input->rest.type)};
}

ModelColumn input_model_column(const Input *input)
{
    return (ModelColumn){
        .name = input->name,
        .kind = input->kind,
        .single_precision = input->single_precision,
        .blank_padded = input->blank_padded,
        .is_optional = input->is_optional,
        .origin = input->origin,
        .document = input->is_lenient ? DOCUMENT_TEXT : DOCUMENT_NONE,
        .first_field = input->first_field,
        .field_count = input->field_count,
    };
}

static double expected_fields(const Input *input)
{
    if (input->document > DOCUMENT_TEXT)
        return GUESSED_DOCUMENT_PARTS;
    return input->field_count == UNKNOWN_LENGTH ? GUESSED_ARRAY_LENGTH : input->field_count;
}

double layout_expected_fields(const RowLayout *layout)
{
    double fields = 0;

    for (int i = 0; i < layout->input_count; i++)
        if (layout->inputs[i].role == ROLE_FEATURE)
            fields += expected_fields(&layout->inputs[i]);
    return fields;
}

double layout_expected_row_bytes(const RowLayout *layout)
{
    double bytes = 0;

    for (int i = 0; i < layout->input_count; i++)
        bytes +=
            expected_fields(&layout->inputs[i]) * field_width(first_field_type(&layout->inputs[i]));
    return bytes;
}
