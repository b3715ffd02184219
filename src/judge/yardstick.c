#include "postgres.h"

#include "columns/utf8.h"
#include "engine/job.h"
#include "judge/yardstick.h"
#include "train/option_json.h"

#define DEFAULT_NDCG_AT 10

static void read_class_weights(Yardstick *yardstick, const Model *model, const JsonbValue *value)
{
    const ListCell *cell;

    yardstick->balances_classes = !value_is_object(value);
    if (yardstick->balances_classes)
        return;
    foreach (cell, value_members(value)) {
        const JsonMember *member = lfirst(cell);
        const char *name = utf8_string_from_server(member->key);
        double weight;

        for (int32 i = 0; i < model->class_count; i++)
            if ((model->class_values != NULL ? strtod(name, NULL) == model->class_values[i]
                                             : strcmp(name, model->classes[i]) == 0) &&
                value_number(member->value, &weight))
                yardstick->class_weights[i] *= weight;
    }
}

static void read_options(Yardstick *yardstick, const Model *model)
{
    const JsonbValue *options = value_of_json_text(utf8_string_to_server(model->given_options));
    const ListCell *cell;

    if (!value_is_object(options))
        return;
    foreach (cell, value_members(options)) {
        const JsonMember *option = lfirst(cell);
        double number;

        if (strcmp(option->key, "class_weight") == 0)
            read_class_weights(yardstick, model, option->value);
        else if (!value_number(option->value, &number))
            continue;
        else if (strcmp(option->key, "scale_pos_weight") == 0 && model->class_count == 2)
            yardstick->class_weights[1] *= number;
        else if (strcmp(option->key, "ndcg_at") == 0 && number >= 1 && number <= MAX_NDCG_AT)
            yardstick->ndcg_at = (int32)number;
    }
}

Yardstick *yardstick_of_model(const Model *model)
{
    size_t size = offsetof(Yardstick, class_weights) + model->class_count * sizeof(double);

    for (int32 i = 0; i < model->class_count; i++)
        size += strlen(model->classes[i]) + 1;

    /* Zeroed, padding too, since yardsticks are compared as bytes. */
    Yardstick *yardstick = palloc0(size);
    char *name = (char *)(yardstick->class_weights + model->class_count);

    yardstick->size = (int32)size;
    yardstick->objective = model->objective;
    yardstick->ndcg_at = DEFAULT_NDCG_AT;
    yardstick->class_count = model->class_count;
    for (int32 i = 0; i < model->class_count; i++) {
        yardstick->class_weights[i] = 1;
        name = stpcpy(name, model->classes[i]) + 1;
    }
    if (model->given_options != NULL)
        read_options(yardstick, model);
    return yardstick;
}

Yardstick *yardstick_copy(const Yardstick *yardstick)
{
    return memcpy(palloc(yardstick->size), yardstick, yardstick->size);
}

const char **yardstick_classes(const Yardstick *yardstick)
{
    const char **names = palloc(yardstick->class_count * sizeof *names);
    const char *name = (const char *)(yardstick->class_weights + yardstick->class_count);

    for (int32 i = 0; i < yardstick->class_count; i++) {
        names[i] = name;
        name += strlen(name) + 1;
    }
    return names;
}

void yardstick_require_same(const Yardstick *first, const Yardstick *second)
{
    if (first->size != second->size ||
        memcmp((const char *)first, (const char *)second, first->size) != 0)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("rows of one group have models that cannot be judged together"),
                        errdetail("They differ in objective, classes, class weights or ndcg_at."),
                        errhint("Add what identifies the model to GROUP BY.")));
}
