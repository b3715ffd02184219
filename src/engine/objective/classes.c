/*
 * A label's distinct values are listed and put in an order that does not depend on the rows': texts
 * by their bytes, and numbers by value. That order numbers the classes, unless `positive_class` or
 * a continued model says otherwise. Each row's label is then replaced by its class's number.
 */
#include "engine/objective/classes.h"

#include <stdlib.h>

#include "engine/data/arena.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/text.h"
#include "engine/support/threads.h"

typedef struct Class {
    uint64_t value; /* a key, or a number's ordered_bits */
    double number;  /* NaN for a text */
    const char *text;
    int32_t index; /* in the model */
} Class;

typedef struct Classes {
    Class *items;
    int32_t count; /* -1 if there are too many */
    Field field;
} Classes;

static int by_text(const void *a, const void *b)
{
    return strcmp(((const Class *)a)->text, ((const Class *)b)->text);
}

static int by_value(const void *a, const void *b)
{
    const uint64_t first = ((const Class *)a)->value;
    const uint64_t second = ((const Class *)b)->value;
    return (first > second) - (first < second);
}

static void list_texts(const Dataset *data, Classes *classes)
{
    const Texts *texts = &data->texts[data->job->header.field_count + ROLE_LABEL];

    classes->count = texts->count > MAX_CLASSES ? -1 : texts->count;
    for (int32_t i = 0; i < classes->count; i++) {
        const char *text = texts_at(texts, i);
        if (category_key(text, strlen(text)) != texts->keys[i])
            fail(FAILURE_LIMIT, "Give the classes shorter names.",
                 "label column \"%s\" has a value longer than the %d bytes that are allowed",
                 data->model->label, MAX_CATEGORY_TEXT);
        classes->items[i] = (Class){.value = texts->keys[i], .number = NAN, .text = text};
    }
    qsort(classes->items, (size_t)GREATER(classes->count, 0), sizeof(Class), by_text);
}

static void list_numbers(const Dataset *data, Classes *classes, int32_t limit)
{
    DistinctValues distinct;

    store_distinct_values(data->store, &classes->field, 1, limit, NULL, &distinct);
    classes->count = distinct.count;
    for (int32_t i = 0; i < distinct.count; i++)
        classes->items[i] =
            (Class){.value = distinct.numbers[i], .number = ordered_number(distinct.numbers[i])};
    memory_release(distinct.numbers);
}

static Objective infer_objective(const Classes *classes)
{
    if (classes->field.type == FIELD_KEY)
        return classes->count < 0 || classes->count > 2 ? OBJECTIVE_MULTICLASS : OBJECTIVE_BINARY;

    bool zeros_and_ones = classes->count > 0;
    for (int32_t i = 0; i < classes->count; i++)
        zeros_and_ones &= classes->items[i].number == 0.0 || classes->items[i].number == 1.0;
    return zeros_and_ones ? OBJECTIVE_BINARY : OBJECTIVE_REGRESSION;
}

static void name_classes(const Dataset *data, Classes *classes)
{
    for (int32_t i = 0; i < classes->count; i++) {
        Class *class = &classes->items[i];
        Text text = {0};

        if (class->text)
            text_append(&text, "%s", class->text);
        else if (data->job->header.boolean_label)
            text_append(&text, "%s", class->number != 0.0 ? "true" : "false");
        else
            text_append_number(&text, class->number, classes->field.type == FIELD_FLOAT);
        class->text = keep_text(data->model, text.chars);
        class->index = i;
        memory_release(text.chars);
    }
}

static void check_class_count(const Model *model, const Classes *classes)
{
    if (classes->count < 0)
        fail(FAILURE_LIMIT,
             "To predict a quantity, use a numeric label and a regression objective.",
             "label column \"%s\" has more than the %d classes that are allowed", model->label,
             MAX_CLASSES);
    if (classes->count == 1)
        fail(FAILURE_DATA, "A classifier needs rows of at least two classes.",
             "label column \"%s\" has only one class, \"%s\"", model->label,
             classes->items[0].text);
    if (model->objective == OBJECTIVE_BINARY && classes->count != 2)
        fail(FAILURE_DATA, "Use the objective \"multiclass\".",
             "objective \"binary\" needs 2 classes, but label column \"%s\" has %d", model->label,
             classes->count);
}

static Class *find_class(const Dataset *data, const Classes *classes, ClassName name,
                         const char *option)
{
    const double number = classes->field.type == FIELD_FLOAT ? (float)name.number : name.number;
    Text names = {0};

    for (int32_t i = 0; i < classes->count; i++)
        if (classes->field.type == FIELD_KEY ? classes->items[i].value == name.key
                                             : classes->items[i].number == number)
            return &classes->items[i];

    for (int32_t i = 0; i < classes->count; i++)
        text_append(&names, "%s\"%s\"", i > 0 ? ", " : "", classes->items[i].text);
    fail(FAILURE_OPTION, "Name one of the label's classes.",
         "option \"%s\" names a class that label column \"%s\" does not have; it has %s", option,
         data->model->label, names.chars);
}

static _Noreturn void reject_changed_classes(const Model *model)
{
    fail(FAILURE_DATA, "Train a new model if the change is meant.",
         "the classes of label column \"%s\" are not those of the earlier model", model->label);
}

static void inherit_classes(const Model *model, Classes *classes)
{
    if (classes->count != model->class_count)
        reject_changed_classes(model);

    for (int32_t i = 0; i < classes->count; i++) {
        Class *class = &classes->items[i];
        for (class->index = 0; strcmp(model->classes[class->index], class->text) != 0;)
            if (++class->index == model->class_count)
                reject_changed_classes(model);
    }
}

static void record_classes(const Dataset *data, Classes *classes)
{
    const JobHeader *header = &data->job->header;
    Model *model = data->model;
    uint64_t signature = 0;

    if (header->has_positive_class && model->objective == OBJECTIVE_BINARY &&
        find_class(data, classes, header->positive_class, "positive_class") == classes->items) {
        classes->items[0].index = 1;
        classes->items[1].index = 0;
    }

    model->class_count = classes->count;
    model->classes = KEEP(model, const char *, classes->count);
    if (classes->field.type != FIELD_KEY && !header->boolean_label)
        model->class_values = KEEP(model, double, classes->count);
    for (int32_t i = 0; i < classes->count; i++) {
        const Class *class = &classes->items[i];
        model->classes[class->index] = class->text;
        if (model->class_values)
            model->class_values[class->index] = strtod(class->text, NULL);
        signature += category_key(class->text, strlen(class->text));
    }
    if (header->expected_classes != 0 && header->expected_classes != signature)
        reject_changed_classes(model);
}

static void index_labels(Dataset *data, Classes *classes)
{
    const bool is_text = classes->field.type == FIELD_KEY;
    uint64_t *values = is_text ? store_field_bits(data->store, classes->field) : NULL;

    if (is_text)
        data->labels = ALLOCATE(double, data->rows);
    qsort(classes->items, (size_t)classes->count, sizeof(Class), by_value);

#pragma omp parallel for num_threads(threads_for(data->rows * 4))
    for (int64_t row = 0; row < data->rows; row++) {
        const uint64_t value = is_text ? values[row] : ordered_bits(double_bits(data->labels[row]));
        const Class *class = classes->items;
        for (int32_t left = classes->count; left > 1; left -= left / 2)
            class += class[left / 2].value <= value ? left / 2 : 0;
        data->labels[row] = class->index;
    }
    memory_release(values);
}

/*
 * Calibration would only undo class weights, and they do harm on the way: the weighted loss of a
 * rare class turns upward long before the trees have learnt what they can.
 */
static void multiply_weights(Dataset *data, const double *class_weights)
{
    data->forgoes_class_weights = data->job->header.outcomes.calibrates;
    if (data->forgoes_class_weights)
        return;

    double *combined = data->weights ? data->weights : ALLOCATE(double, data->rows);

#pragma omp parallel for num_threads(threads_for(data->rows))
    for (int64_t row = 0; row < data->rows; row++)
        combined[row] = row_weight(data, row) * class_weights[(int)data->labels[row]];
    data->weights = combined;

    const bool is_first = !data->class_weights;
    RESERVE(data->class_weights, data->model->class_count);
    for (int32_t i = 0; i < data->model->class_count; i++)
        data->class_weights[i] = (is_first ? 1.0 : data->class_weights[i]) * class_weights[i];
}

static void weigh_classes(Dataset *data, const Classes *classes)
{
    const JobHeader *header = &data->job->header;
    const double positive_weight = header->parameters.scale_pos_weight;
    const bool weighs_positive = positive_weight != UNSET && positive_weight != 1.0;
    double weights[MAX_CLASSES];

    if (header->class_weight_count == 0 && !weighs_positive)
        return;
    for (int32_t i = 0; i < MAX_CLASSES; i++)
        weights[i] = 1.0;
    for (int32_t i = 0; i < header->class_weight_count; i++) {
        const ClassWeight *given = &data->job->class_weights[i];
        weights[find_class(data, classes, given->name, "class_weight")->index] *= given->weight;
    }
    if (weighs_positive)
        weights[1] *= positive_weight;
    multiply_weights(data, weights);
}

void balance_classes(Dataset *data)
{
    int64_t counts[MAX_CLASSES] = {0};
    double weights[MAX_CLASSES];

    for (int64_t row = 0; row < data->rows; row++)
        counts[(int)data->labels[row]] += trains(data->validation, row);
    for (int32_t i = 0; i < MAX_CLASSES; i++)
        weights[i] = counts[i] > 0 ? (double)data->training_rows /
                                         (double)(counts[i] * data->model->class_count)
                                   : 1.0;
    multiply_weights(data, weights);
}

bool read_classes(Dataset *data)
{
    Model *model = data->model;
    const bool infers = model->objective == OBJECTIVE_COUNT;
    Class items[MAX_CLASSES];
    Classes classes = {.items = items, .field = role_field(data->job, ROLE_LABEL)};

    if (!infers && !objective_has_classes(model->objective))
        return false;
    if (classes.field.type == FIELD_KEY)
        list_texts(data, &classes);
    else
        list_numbers(data, &classes, infers ? 2 : MAX_CLASSES);
    if (infers)
        model->objective = infer_objective(&classes);
    if (model->objective == OBJECTIVE_REGRESSION)
        return false;

    name_classes(data, &classes);
    if (data->continues) {
        inherit_classes(model, &classes);
    } else {
        check_class_count(model, &classes);
        record_classes(data, &classes);
    }
    index_labels(data, &classes);
    weigh_classes(data, &classes);
    return true;
}
