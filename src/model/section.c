/* The table of a stored model's sections. */
#include "model/section.h"

const ModelSection model_sections[] = {
    {.tag = 1, .put = put_task, .take = take_task, .check = check_task},
    {.tag = 2, .put = put_columns, .take = take_columns, .check = check_columns},
    {.tag = 3, .put = put_dictionaries, .take = take_dictionaries, .check = check_dictionaries},
    {.tag = 4, .put = put_features, .take = take_features, .check = check_features},
    {.tag = 5, .put = put_trees, .take = take_trees, .check = check_trees},
    {.tag = 6, .put = put_history, .take = take_history, .check = check_history},
    {.tag = 7,
     .is_optional = true,
     .is_present = has_diagnosis,
     .put = put_diagnosis,
     .take = take_diagnosis,
     .check = check_diagnosis},
    {.tag = 8,
     .is_optional = true,
     .is_present = has_optional_columns,
     .put = put_optional_columns,
     .take = take_optional_columns},
    {.tag = 9,
     .is_present = has_origins,
     .put = put_origins,
     .take = take_origins,
     .check = check_origins},
    {.tag = VECTOR_TREES_TAG, .is_present = has_vector_trees},
    {.tag = 11, .is_present = has_documents, .put = put_documents, .take = take_documents},
    {.tag = 12,
     .is_optional = true,
     .is_present = has_trials,
     .put = put_trials,
     .take = take_trials,
     .check = check_trials},
    {.tag = 13,
     .is_present = has_exposure,
     .put = put_exposure,
     .take = take_exposure,
     .check = check_exposure},
    {.tag = 14,
     .is_present = has_threshold,
     .put = put_threshold,
     .take = take_threshold,
     .check = check_threshold},
    {.tag = 15,
     .is_present = has_survival,
     .put = put_survival,
     .take = take_survival,
     .check = check_survival},
    {.tag = 16,
     .is_optional = true,
     .is_present = has_intervals,
     .put = put_intervals,
     .take = take_intervals,
     .check = check_intervals},
};

const int32_t model_section_count = sizeof model_sections / sizeof *model_sections;

ModelStatus model_check(const Model *model)
{
    ModelStatus status = MODEL_OK;

    for (int32_t i = 0; status == MODEL_OK && i < model_section_count; i++)
        if (model_sections[i].check != NULL && model_has_section(model, &model_sections[i]))
            status = model_sections[i].check(model);
    return status;
}
