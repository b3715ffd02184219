#include "postgres.h"

#include "common/utf8.h"
#include "registry/meaning.h"
#include "registry/names.h"

/* Two models that differ in these have scores on different scales. */
static const char *const scoring_options[] = {"class_weight", "scale_pos_weight", "ndcg_at"};

/* An imported model numbers its classes, and knows nothing of the label's values. */
static bool names_its_classes(const Model *model)
{
    return model->rows > 0;
}

static char *json_string(const char *utf8)
{
    return canonical_string(utf8_string_to_server(utf8));
}

static void inherit_text(Request *request, const char *option, const char *utf8)
{
    if (utf8 != NULL)
        request_default_option(request, option, utf8_string_to_server(json_string(utf8)));
}

const char *meaning_given_option(const Model *model, const char *option)
{
    if (model->given_options == NULL)
        return NULL;

    Jsonb *given = options_from_text(utf8_string_to_server(model->given_options));
    JsonbValue *value =
        getKeyJsonValueFromContainer(&given->root, option, (int)strlen(option), NULL);
    return value != NULL ? JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, -1) : NULL;
}

static void inherit_given(Request *request, const Model *live, const char *option)
{
    const char *json = meaning_given_option(live, option);

    if (json != NULL)
        request_default_option(request, option, json);
}

void meaning_inherit(Request *request, const Model *live)
{
    const int32 given = request_options(request, "objective")->parameters.objective;

    if (given != UNSET && given != (int32)live->objective)
        return;
    inherit_text(request, "objective", objective_table[live->objective].name);
    inherit_text(request, "weight", live->weight);
    inherit_text(request, model_offset_role(live), live->offset);
    inherit_text(request, "event", live->event);
    inherit_text(request, "group", live->group);
    inherit_given(request, live, "metric");
    inherit_given(request, live, "timezone");
    inherit_given(request, live, "calibrate");
    inherit_given(request, live, "intervals");
    inherit_given(request, live, "threshold");
    if (live->has_threshold)
        request_default_option(request, "threshold", canonical_number(live->threshold));
    for (size_t i = 0; i < lengthof(scoring_options); i++)
        inherit_given(request, live, scoring_options[i]);
    if (objective_table[live->objective].parameter.name != NULL && live->objective_parameter > 0)
        request_default_option(request, objective_table[live->objective].parameter.name,
                               canonical_number(live->objective_parameter));

    /* A multiclass challenger is trained whatever its classes, to be deployed by hand if wanted. */
    if (live->objective == OBJECTIVE_BINARY && names_its_classes(live)) {
        const List *classes =
            list_make2(json_string(live->classes[0]), json_string(live->classes[1]));

        inherit_text(request, "positive_class", live->classes[1]);
        request_default_option(request, "classes", utf8_string_to_server(canonical_array(classes)));
    }
}

static bool same_classes(const Model *live, const Model *challenger)
{
    if (live->class_count != challenger->class_count)
        return false;
    for (int32 i = 0; i < live->class_count && names_its_classes(live); i++)
        if (strcmp(live->classes[i], challenger->classes[i]) != 0)
            return false;
    return true;
}

static bool weighs_classes(const Model *model)
{
    return meaning_given_option(model, "class_weight") != NULL ||
           meaning_given_option(model, "scale_pos_weight") != NULL;
}

const char *meaning_change(const Model *live, const Model *challenger)
{
    if (live->objective != challenger->objective)
        return "objective";
    if (!same_classes(live, challenger))
        return live->objective == OBJECTIVE_BINARY ? "positive or negative class"
                                                   : "set of classes";
    if (live->objective_parameter > 0 &&
        live->objective_parameter != challenger->objective_parameter)
        return objective_table[live->objective].parameter.name;
    for (size_t i = 0; i < lengthof(scoring_options); i++)
        if (!same_name(meaning_given_option(live, scoring_options[i]),
                       meaning_given_option(challenger, scoring_options[i])))
            return scoring_options[i];
    if (weighs_classes(live) && !same_name(meaning_given_option(live, "calibrate"),
                                           meaning_given_option(challenger, "calibrate")))
        return "calibrate";
    if (live->offset_is_exposure != challenger->offset_is_exposure)
        return "exposure";
    if (!same_name(live->event, challenger->event))
        return "event";
    return same_name(live->offset, challenger->offset) ? NULL : model_offset_role(live);
}
