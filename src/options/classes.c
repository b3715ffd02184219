/* Options that name classes. Only the engine sees the classes, so it checks that they exist. */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "common/utf8.h"
#include "common/words.h"
#include "options/readers.h"

#define MAX_CLASS_WEIGHT 1e30

static uint64 key_of(const char *string)
{
    const char *utf8 = utf8_string_from_server(string);
    return category_key(utf8, strlen(utf8));
}

/* Returns the one spelling of the class, so that 1, "t" and true are one class of a boolean. */
static const char *read_class(const Options *options, const JsonbValue *value, ClassName *name)
{
    const SourceColumn *label = &options->source->columns[options->roles[ROLE_LABEL]];
    const char *spelling = value_text(value);
    double number;
    bool truth;

    if (getBaseType(label->type_id) == BOOLOID && value_boolean(value, &truth)) {
        number = truth;
        spelling = truth ? "true" : "false";
    } else if (!value_number(value, &number))
        number = NAN;
    else if (label->type->kind == COLUMN_NUMBER)
        spelling = canonical_number(number);
    *name = (ClassName){key_of(spelling), number};
    return spelling;
}

char *read_positive_class(Options *options, const Setting *setting)
{
    if (value_text(setting->value) == NULL)
        refuse_setting(setting, "one value of the label");
    options->has_positive_class = true;
    return canonical_string(read_class(options, setting->value, &options->positive_class));
}

char *read_class_weight(Options *options, const Setting *setting)
{
    const char *word = value_text(setting->value);
    List *members = NIL;
    ListCell *cell;

    if (word != NULL && word_in_list(word, "balanced")) {
        options->balance_classes = true;
        return canonical_string("balanced");
    }
    if (!value_is_object(setting->value))
        refuse_setting(setting, "\"balanced\", or weights by class as in {\"fraud\": 10}");

    const List *given = value_members(setting->value);
    check_list_length(setting, given, MAX_CLASSES, "classes");
    options->class_weights = NIL;
    foreach (cell, given) {
        const JsonMember *member = lfirst(cell);
        ClassWeight *weight = palloc(sizeof(ClassWeight));
        const char *spelling = read_class(options, value_of_text(member->key), &weight->name);
        ListCell *earlier;

        if (!value_number(member->value, &weight->weight) || weight->weight <= 0 ||
            weight->weight > MAX_CLASS_WEIGHT)
            refuse_setting(setting, "a positive number for each class");
        foreach (earlier, options->class_weights)
            if (((const ClassWeight *)lfirst(earlier))->name.key == weight->name.key)
                refuse_setting(setting, "one weight for each class");
        options->class_weights = lappend(options->class_weights, weight);
        members = lappend(members, canonical_member(spelling, canonical_number(weight->weight)));
    }
    return members != NIL ? canonical_object(members) : NULL;
}

/* The texts are taken as a model shows them. */
char *read_classes(Options *options, const Setting *setting)
{
    const List *given = value_items(setting->value);
    List *classes = NIL;
    const ListCell *cell;

    check_list_length(setting, given, MAX_CLASSES, "classes");
    options->expected_classes = 0;
    foreach (cell, given) {
        const char *name = value_text(lfirst(cell));
        if (name == NULL)
            refuse_setting(setting, "a list of the label's values");
        options->expected_classes += key_of(name);
        classes = lappend(classes, canonical_string(name));
    }
    classes = canonical_order(classes);
    if (list_length(classes) < 2 || list_length(classes) != list_length(given))
        refuse_setting(setting, "a list of two or more distinct values");
    return canonical_array(classes);
}
