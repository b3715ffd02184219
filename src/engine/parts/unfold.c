#include "engine/parts/unfold.h"

#include "engine/data/arena.h"
#include "engine/data/bags.h"
#include "engine/parts/census.h"
#include "engine/parts/discover.h"
#include "engine/support/memory.h"

struct Unfolding {
    Job folded;
    int32_t column_count;
    const ModelColumn *columns; /* the folded model's */

    int32_t *new_fields; /* by the first field of each of those that stays */

    Field *fields;
    ColumnConstraint *constraints;
    int32_t expansion_count;
    Expansion *expansions;
};

/* Whether the column gives way to its parts, or is left out for having none. */
static bool is_replaced(const Job *job, int32_t column, const FoundParts *found)
{
    return found[column].count > 0 || job->constraints[column].document > DOCUMENT_TEXT;
}

static FoundParts *find_all_parts(Dataset *data, Findings *findings)
{
    const Model *model = data->model;
    FoundParts *found = ALLOCATE(FoundParts, model->column_count);
    int32_t room = MAX_FIELDS - model->field_count;

    for (int32_t i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];

        if (column->part_count > 0)
            found[i] = (FoundParts){.count = column->part_count, .parts = column->parts};
        else if (!data->continues && data->job->constraints[i].document != DOCUMENT_NONE)
            found[i] = discover_parts(data, i, &room, findings);
    }
    return found;
}

static void release_found(const Unfolding *unfolding, FoundParts *found)
{
    for (int32_t i = 0; i < unfolding->column_count; i++) {
        if (unfolding->columns[i].part_count == 0)
            memory_release(found[i].parts);
        memory_release(found[i].terms);
    }
    memory_release(found);
}

static ColumnConstraint constrain_part(const Job *job, int32_t column, const FoundParts *found,
                                       int32_t index)
{
    const ModelColumn *part = &found->parts[index];
    ColumnConstraint constraint = job->constraints[column];

    constraint.document = DOCUMENT_NONE;
    constraint.has_words = index + 1 < found->count && part[1].kind == COLUMN_WORDS &&
                           part->kind == COLUMN_CATEGORY && strcmp(part->path, part[1].path) == 0;
    FOR_PATH_RULES (rule, job, column)
        if (rule->action == PATH_MONOTONE && part->path && strcmp(rule->path, part->path) == 0)
            constraint.monotone = rule->value;

    const bool has_order =
        part->kind == COLUMN_ARRAY ||
        (part->kind != COLUMN_CATEGORY && part->field_count == 1 && !has_vocabulary(part->kind));
    if (constraint.monotone != 0 && !has_order)
        fail(FAILURE_OPTION, "Take it out of option \"monotone\".",
             "path \"%s\" cannot have a monotone constraint, since its values have no order",
             part->name);
    return constraint;
}

/* Appends a column to the unfolded model, and returns its first field. */
static int32_t add_column(Unfolding *unfolding, Model *model, ModelColumn column,
                          ColumnConstraint constraint)
{
    column.first_field = model->field_count;
    unfolding->constraints[model->column_count] = constraint;
    model->columns[model->column_count++] = column;
    model->field_count += column.field_count;
    return column.first_field;
}

static void add_parts(Unfolding *unfolding, Dataset *data, int32_t column, const FoundParts *found,
                      int32_t *row_bytes)
{
    Model *model = data->model;

    for (int32_t i = 0; i < found->count; i++) {
        ModelColumn part = found->parts[i];

        /* Until the model is assembled, its vocabulary serves only to fill the bag. */
        if (!data->continues && has_vocabulary(part.kind)) {
            part.vocabulary = KEEP(model, Vocabulary, 1);
            part.vocabulary->dictionary = data->bag_count;
            RESERVE(data->bags, data->bag_count + 1);
            data->bags[data->bag_count++] =
                (Bag){.column = model->column_count, .terms = found->terms[i]};
        }

        const int32_t first = add_column(unfolding, model, part,
                                         constrain_part(&unfolding->folded, column, found, i));
        for (int32_t j = 0; j < part.field_count; j++, *row_bytes += sizeof(FieldValue))
            unfolding->fields[first + j] =
                (Field){.type = part.kind == COLUMN_CATEGORY ? FIELD_KEY : FIELD_DOUBLE,
                        .offset = *row_bytes};
    }
}

/* Moves fields of the folded job, with their texts, to their new numbers. */
static void move_fields(Unfolding *unfolding, Dataset *data, Texts *folded_texts, int32_t from,
                        int32_t to, int32_t count)
{
    memcpy(unfolding->fields + to, unfolding->folded.fields + from, count * sizeof(Field));
    memcpy(data->texts + to, folded_texts + from, count * sizeof(Texts));
    unfolding->new_fields[from] = to;
}

/* Returns the new size of a row. */
static int32_t replace_columns(Unfolding *unfolding, Dataset *data, const FoundParts *found)
{
    const Job *folded = &unfolding->folded;
    Model *model = data->model;
    Texts *folded_texts = data->texts;
    int32_t row_bytes = ROUND_UP(folded->header.row_bytes, (int32_t)sizeof(FieldValue));
    int32_t columns = unfolding->column_count;
    int32_t fields = model->field_count + ROLE_COUNT;

    for (int32_t i = 0; i < unfolding->column_count; i++)
        for (int32_t j = 0; j < found[i].count; j++, columns++)
            fields += found[i].parts[j].field_count;
    unfolding->new_fields = ALLOCATE(int32_t, model->field_count + 1);
    unfolding->fields = ALLOCATE(Field, fields);
    unfolding->constraints = ALLOCATE(ColumnConstraint, columns);
    unfolding->expansions = ALLOCATE(Expansion, unfolding->column_count);
    data->texts = ALLOCATE(Texts, fields);
    model->columns = KEEP(model, ModelColumn, columns);
    model->column_count = model->field_count = 0;

    for (int32_t i = 0; i < unfolding->column_count; i++) {
        const ModelColumn *column = &unfolding->columns[i];

        if (!is_replaced(folded, i, found)) {
            move_fields(unfolding, data, folded_texts, column->first_field,
                        add_column(unfolding, model, *column, folded->constraints[i]),
                        column->field_count);
        } else if (found[i].count == 0) {
            texts_clear(&folded_texts[column->first_field]);
        } else {
            unfolding->expansions[unfolding->expansion_count++] =
                (Expansion){.column = i,
                            .key = folded->fields[column->first_field],
                            .documents = folded_texts[column->first_field],
                            .first_part = model->column_count,
                            .part_count = found[i].count};
            add_parts(unfolding, data, i, &found[i], &row_bytes);
        }
    }
    move_fields(unfolding, data, folded_texts, folded->header.field_count, model->field_count,
                ROLE_COUNT);
    memory_release(folded_texts);

    /* A new model already has a feature for each monotone enum. A continued one's fields stay. */
    for (int32_t i = 0; !data->continues && i < model->feature_count; i++)
        model->features[i].inputs[0] = unfolding->new_fields[model->features[i].inputs[0]];
    return row_bytes;
}

static void read_documents(Unfolding *unfolding, Dataset *data, int32_t row_bytes)
{
    Dictionary *terms = ALLOCATE(Dictionary, data->bag_count);

    for (int32_t i = 0; i < data->bag_count; i++)
        terms[i] = data->bags[i].terms;
    expand_rows(data, data->continues ? data->model : &(Model){.dictionaries = terms},
                unfolding->expansions, unfolding->expansion_count, row_bytes);
    for (int32_t i = 0; i < unfolding->expansion_count; i++)
        texts_clear(&unfolding->expansions[i].documents);
    memory_release(terms);
}

Unfolding *unfold(Dataset *data, Job *job, Findings *findings)
{
    Model *model = data->model;
    Unfolding *unfolding = ALLOCATE(Unfolding, 1);
    FoundParts *found = find_all_parts(data, findings);
    bool changes = false;

    *unfolding =
        (Unfolding){.folded = *job, .column_count = model->column_count, .columns = model->columns};
    for (int32_t i = 0; i < model->column_count; i++)
        changes |= is_replaced(job, i, found);
    if (changes)
        job->header.row_bytes = replace_columns(unfolding, data, found);
    release_found(unfolding, found);
    if (!changes) {
        memory_release(unfolding);
        return NULL;
    }
    if (model->column_count == 0)
        fail(FAILURE_DATA, "Check that the source has rows with a label and values.",
             "no column is left to be a feature");

    job->fields = unfolding->fields;
    job->constraints = unfolding->constraints;
    job->header.field_count = model->field_count;
    job->header.column_count = model->column_count;
    memory_release(data->set_aside);
    data->set_aside = ALLOCATE(bool, model->field_count);
    read_documents(unfolding, data, job->header.row_bytes);
    return unfolding;
}

void unfolding_destroy(Unfolding *unfolding)
{
    memory_release(unfolding->expansions);
    memory_release(unfolding->constraints);
    memory_release(unfolding->fields);
    memory_release(unfolding->new_fields);
    memory_release(unfolding);
}

Field *unfolded_fields(Unfolding *unfolding)
{
    return unfolding->fields;
}

/* The profile of a column with parts has only its share of NULLs. */
static ModelColumn fold_column(const Unfolding *unfolding, const Expansion *expansion, Model *model,
                               ColumnProfile *profile, int64_t training_rows)
{
    ModelColumn *parts = &model->columns[expansion->first_part];
    ModelColumn column = unfolding->columns[expansion->column];

    column.document = unfolding->folded.constraints[expansion->column].document;
    column.first_field = parts->first_field;
    column.field_count = 0;
    for (int32_t i = 0; i < expansion->part_count; i++) {
        parts[i].profile = &model->profiles[expansion->first_part + i];
        column.field_count += parts[i].field_count;
    }
    if (column.document == DOCUMENT_TEXT && may_be_retyped_text(parts)) {
        column.kind = parts->kind;
        *profile = *parts->profile;
        return column;
    }
    column.kind = COLUMN_PARTS;
    column.parts = parts;
    column.part_count = expansion->part_count;
    *profile = (ColumnProfile){.null_rate = (double)expansion->null_rows / (double)training_rows,
                               .shares = keep_longer(model, &(double){1.0}, 1, 0, sizeof(double))};
    return column;
}

void fold_model(const Unfolding *unfolding, Model *model, int64_t training_rows)
{
    const Expansion *next = unfolding->expansions;
    ModelColumn *columns = KEEP(model, ModelColumn, unfolding->column_count);
    ColumnProfile *profiles = KEEP(model, ColumnProfile, unfolding->column_count);
    int32_t count = 0;

    for (int32_t i = 0; i < model->column_count; count++) {
        if (next < unfolding->expansions + unfolding->expansion_count && next->first_part == i) {
            columns[count] = fold_column(unfolding, next, model, &profiles[count], training_rows);
            i += next++->part_count;
        } else {
            columns[count] = model->columns[i];
            profiles[count] = model->profiles[i++];
        }
    }
    model->columns = columns;
    model->profiles = profiles;
    model->column_count = count;
}
