/* The options that say what becomes of a raw score. The engine checks them against the objective.
 */
#include "postgres.h"

#include "common/words.h"
#include "options/readers.h"

#define THRESHOLD_FORMS                                                                          \
    "a probability, \"f1\", {\"precision\": 0.9}, {\"recall\": 0.8} or {\"false_positive\": 1, " \
    "\"false_negative\": 20}"

char *read_flag(Options *options, const Setting *setting)
{
    bool *flag = option_target(options, setting);

    if (!value_boolean(setting->value, flag))
        refuse_setting(setting, "true or false");
    return *flag ? pstrdup("true") : NULL;
}

/* An exposure is an offset that is given before its logarithm is taken. */
char *read_offset(Options *options, const Setting *setting)
{
    const bool is_exposure = strcmp(setting->option->name, "exposure") == 0;

    if (options->roles[ROLE_OFFSET] != UNSET && options->offset_is_exposure != is_exposure)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("options \"offset\" and \"exposure\" cannot both be given"),
                        errhint("In a view, multiply the exposure by exp() of the offset.")));
    options->offset_is_exposure = is_exposure;
    return read_column(options, setting);
}

static char *read_threshold_key(Outcomes *outcomes, const Setting *setting,
                                const JsonMember *member)
{
    const struct {
        const char *key;
        ThresholdRule rule;
        double *value;
        double most;
    } keys[] = {{"precision", THRESHOLD_PRECISION, &outcomes->target, 1},
                {"recall", THRESHOLD_RECALL, &outcomes->target, 1},
                {"false_positive", THRESHOLD_COSTS, &outcomes->false_positive, LARGEST_OPTION},
                {"false_negative", THRESHOLD_COSTS, &outcomes->false_negative, LARGEST_OPTION}};

    for (size_t i = 0; i < lengthof(keys); i++) {
        if (!word_in_list(member->key, keys[i].key) || *keys[i].value != 0 ||
            (outcomes->rule != THRESHOLD_NONE && outcomes->rule != keys[i].rule))
            continue;
        if (!value_number(member->value, keys[i].value) || *keys[i].value <= 0 ||
            *keys[i].value > keys[i].most)
            break;
        outcomes->rule = keys[i].rule;
        return canonical_member(keys[i].key, canonical_number(*keys[i].value));
    }
    refuse_setting(setting, THRESHOLD_FORMS);
}

char *read_threshold(Options *options, const Setting *setting)
{
    Outcomes *outcomes = &options->outcomes;
    const char *word = value_text(setting->value);
    List *members = NIL;
    const ListCell *cell;

    if (word != NULL && word_in_list(word, "f1")) {
        outcomes->rule = THRESHOLD_F1;
        return canonical_string("f1");
    }
    if (value_number(setting->value, &outcomes->target) && outcomes->target >= 0 &&
        outcomes->target <= 1) {
        outcomes->rule = THRESHOLD_GIVEN;
        return canonical_number(outcomes->target);
    }
    foreach (cell, value_is_object(setting->value) ? value_members(setting->value) : NIL)
        members = lappend(members, read_threshold_key(outcomes, setting, lfirst(cell)));
    if (list_length(members) != (outcomes->rule == THRESHOLD_COSTS ? 2 : 1))
        refuse_setting(setting, THRESHOLD_FORMS);
    return canonical_object(members);
}
