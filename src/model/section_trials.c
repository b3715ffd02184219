/* The section with the settings that a search tried. */
#include "model/check.h"
#include "model/section.h"

/* A text and two floats. */
#define LEAST_TRIAL_BYTES 11

bool has_trials(const Model *model)
{
    return model->trial_count > 0;
}

void put_trials(Writer *writer, const Model *model)
{
    put_varint(writer, model->trial_count);
    for (int32_t i = 0; i < model->trial_count; i++) {
        put_text(writer, model->trials[i].options);
        put_numbers(writer, &model->trials[i].score, 1);
        put_numbers(writer, &model->trials[i].weight, 1);
    }
}

void take_trials(Reader *reader, Model *model)
{
    model->trials = take_list(reader, &model->trial_count, sizeof(TrialRecord), LEAST_TRIAL_BYTES);
    for (int32_t i = 0; i < model->trial_count; i++) {
        model->trials[i].options = take_text(reader);
        model->trials[i].score = take_one_number(reader);
        model->trials[i].weight = take_one_number(reader);
    }
}

ModelStatus check_trials(const Model *model)
{
    for (int32_t i = 0; i < model->trial_count; i++)
        if (model->trials[i].options == NULL || !is_utf8(model->trials[i].options))
            return MODEL_INVALID;
    return MODEL_OK;
}
