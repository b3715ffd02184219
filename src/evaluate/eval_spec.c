/* Makes an EvalSpec from a model and the options that it was trained with. */
#include "postgres.h"

#include "common/json_value.h"
#include "common/utf8.h"
#include "engine/protocol/job.h"
#include "evaluate/eval_spec.h"

#define DEFAULT_NDCG_AT 10

static void read_class_weights(EvalSpec *spec, const Model *model, const JsonbValue *value)
{
    const ListCell *cell;

    spec->balances_classes = !value_is_object(value);
    if (spec->balances_classes)
        return;
    foreach (cell, value_members(value)) {
        const JsonMember *member = lfirst(cell);
        const char *name = utf8_string_from_server(member->key);
        double weight;

        for (int32 i = 0; i < model->class_count; i++)
            if ((model->class_values != NULL ? strtod(name, NULL) == model->class_values[i]
                                             : strcmp(name, model->classes[i]) == 0) &&
                value_number(member->value, &weight))
                spec->class_weights[i] *= weight;
    }
}

static bool is_calibrated(const JsonbValue *options)
{
    const ListCell *cell;

    foreach (cell, value_members(options))
        if (strcmp(((const JsonMember *)lfirst(cell))->key, "calibrate") == 0)
            return true;
    return false;
}

static void read_options(EvalSpec *spec, const Model *model)
{
    const JsonbValue *options = value_of_json_text(utf8_string_to_server(model->given_options));
    const ListCell *cell;

    /* A calibrated model was trained without its class weights. */
    if (!value_is_object(options) || is_calibrated(options))
        return;
    foreach (cell, value_members(options)) {
        const JsonMember *option = lfirst(cell);
        double number;

        if (strcmp(option->key, "class_weight") == 0)
            read_class_weights(spec, model, option->value);
        else if (!value_number(option->value, &number))
            continue;
        else if (strcmp(option->key, "scale_pos_weight") == 0 && model->class_count == 2)
            spec->class_weights[1] *= number;
        else if (strcmp(option->key, "ndcg_at") == 0 && number >= 1 && number <= MAX_NDCG_AT)
            spec->ndcg_at = (int32)number;
    }
}

EvalSpec *eval_spec_of_model(const Model *model)
{
    size_t size = offsetof(EvalSpec, class_weights) + model->class_count * sizeof(double);

    for (int32 i = 0; i < model->class_count; i++)
        size += strlen(model->classes[i]) + 1;

    /* Zeroed, padding too, since specs are compared as bytes. */
    EvalSpec *spec = palloc0(size);
    char *name = (char *)(spec->class_weights + model->class_count);

    spec->size = (int32)size;
    spec->objective = model->objective;
    spec->ndcg_at = DEFAULT_NDCG_AT;
    spec->class_count = model->class_count;
    for (int32 i = 0; i < model->class_count; i++) {
        spec->class_weights[i] = 1;
        name = stpcpy(name, model->classes[i]) + 1;
    }
    if (model->given_options != NULL)
        read_options(spec, model);
    return spec;
}

EvalSpec *eval_spec_copy(const EvalSpec *spec)
{
    return memcpy(palloc(spec->size), spec, spec->size);
}

const char **eval_spec_classes(const EvalSpec *spec)
{
    const char **names = palloc(spec->class_count * sizeof *names);
    const char *name = (const char *)(spec->class_weights + spec->class_count);

    for (int32 i = 0; i < spec->class_count; i++) {
        names[i] = name;
        name += strlen(name) + 1;
    }
    return names;
}

void eval_spec_require_same(const EvalSpec *first, const EvalSpec *second)
{
    if (first->size != second->size ||
        memcmp((const char *)first, (const char *)second, first->size) != 0)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("rows of one group have models that cannot be judged together"),
                        errdetail("They differ in objective, classes, class weights or ndcg_at."),
                        errhint("Add what identifies the model to GROUP BY.")));
}
