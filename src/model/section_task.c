/* The sections that say what a model was trained for, and how its training went. */
#include "model/check.h"
#include "model/section.h"

_Static_assert(OBJECTIVE_COUNT >= FORMAT_1_OBJECTIVES && METRIC_COUNT >= FORMAT_1_METRICS,
               "every model of format 1 must still load");

void put_task(Writer *writer, const Model *model)
{
    put_id(writer, model->objective, FORMAT_1_OBJECTIVES);
    put_numbers(writer, &model->objective_parameter, 1);
    put_text(writer, model->label);
    put_text(writer, model->weight);
    put_text(writer, model->offset);
    put_text(writer, model->group);
    put_text(writer, model->timezone);
    put_text(writer, model->given_options);
    put_text(writer, model->chosen_options);

    put_varint(writer, model->class_count);
    for (int32_t i = 0; i < model->class_count; i++)
        put_text(writer, model->classes[i]);
    put_varint(writer, model->class_values != NULL);
    if (model->class_values != NULL)
        put_numbers(writer, model->class_values, model->class_count);

    put_varint(writer, model->rows);
    put_varint(writer, model->output_count);
    put_numbers(writer, model->base_scores, model->output_count);
    put_varint(writer, model->float_sums);
}

void take_task(Reader *reader, Model *model)
{
    model->objective = take_id(reader, FORMAT_1_OBJECTIVES, OBJECTIVE_COUNT, MODEL_LATER_OBJECTIVE);
    model->objective_parameter = take_one_number(reader);
    model->label = take_text(reader);
    model->weight = take_text(reader);
    model->offset = take_text(reader);
    model->group = take_text(reader);
    model->timezone = take_text(reader);
    model->given_options = take_text(reader);
    model->chosen_options = take_text(reader);

    model->classes = take_list(reader, &model->class_count, sizeof *model->classes, 1);
    for (int32_t i = 0; i < model->class_count; i++)
        model->classes[i] = take_text(reader);
    if (take_flag(reader))
        model->class_values = take_numbers(reader, model->class_count);

    model->rows = (int64_t)take_varint(reader);
    model->output_count = take_below(reader, MAX_CLASSES + 1);
    model->base_scores = take_numbers(reader, model->output_count);
    model->float_sums = take_flag(reader);
}

static bool texts_hold(const Model *model)
{
    const char *const texts[] = {model->label,         model->weight,   model->offset,
                                 model->group,         model->timezone, model->given_options,
                                 model->chosen_options};

    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (!is_utf8(texts[i]))
            return false;
    for (int32_t i = 0; i < model->class_count; i++)
        if (model->classes[i] == NULL || !is_utf8(model->classes[i]))
            return false;
    return true;
}

static bool outputs_hold(const Model *model)
{
    for (int32_t i = 0; i < model->output_count; i++)
        if (!isfinite(model->base_scores[i]))
            return false;
    if (model->output_count == 0)
        return model->class_count <= MAX_CLASSES;
    if (model->objective == OBJECTIVE_MULTICLASS)
        return model->class_count == model->output_count && model->class_count >= 2 &&
               model->class_count <= MAX_CLASSES;
    return model->output_count == 1 &&
           model->class_count == (model->objective == OBJECTIVE_BINARY ? 2 : 0);
}

ModelStatus check_task(const Model *model)
{
    return valid_if(texts_hold(model) && outputs_hold(model));
}

void put_history(Writer *writer, const Model *model)
{
    put_varint(writer, model->round_count);
    put_numbers(writer, model->training_history, model->round_count);
    put_numbers(writer, model->validation_history, model->round_count);
    put_text(writer, model->validation.method);
    if (model->validation.method != NULL) {
        put_id(writer, model->validation.metric, FORMAT_1_METRICS);
        put_varint(writer, GREATER(model->validation.ndcg_at, 0));
        put_varint(writer, model->validation.rows);
        put_numbers(writer, &model->validation.score, 1);
    }
}

void take_history(Reader *reader, Model *model)
{
    model->round_count = take_below(reader, MAX_MODEL_BYTES);
    model->training_history = take_numbers(reader, model->round_count);
    model->validation_history = take_numbers(reader, model->round_count);
    model->validation.method = take_text(reader);
    if (model->validation.method != NULL) {
        model->validation.metric =
            take_id(reader, FORMAT_1_METRICS, METRIC_COUNT, MODEL_LATER_METRIC);
        model->validation.ndcg_at = take_below(reader, INT32_MAX);
        model->validation.rows = (int64_t)take_varint(reader);
        model->validation.score = take_one_number(reader);
    }
}

ModelStatus check_history(const Model *model)
{
    return valid_if(is_utf8(model->validation.method));
}
