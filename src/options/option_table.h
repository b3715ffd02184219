/* What the files that read options share. */
#ifndef BONSAI_OPTIONS_OPTION_TABLE_H
#define BONSAI_OPTIONS_OPTION_TABLE_H

#include "common/json_value.h"
#include "options/options.h"

typedef struct Option Option;

/* One key and its value. */
typedef struct Setting {
    const char *key;  /* as the caller spelt it */
    const char *name; /* what it stands for: an option's name or alias; NULL if nothing */
    const JsonbValue *value;
    const Option *option;
    const char *canonical; /* the value as canonical JSON; NULL if it leaves the option unset */
    bool inherited;
} Setting;

/* Stores the setting's value, which is not null, and returns its canonical JSON. */
typedef char *OptionReader(Options *options, const Setting *setting);

typedef struct Choice {
    const char *name;
    const char *aliases;
} Choice;

typedef enum OptionFlag {
    ABOVE_MINIMUM = 1 << 0, /* the bound itself is not allowed */
    BELOW_MAXIMUM = 1 << 1,
    AUTO_BELOW_ONE = 1 << 2, /* the peers' 0 and -1, for "choose for me" */
    UNRECORDED = 1 << 3,     /* left out of the model's given_options */
    NOT_INHERITED = 1 << 4,  /* by bonsai_continue */
    NAMES_FEATURES = 1 << 5  /* read once the features are known */
} OptionFlag;

struct Option {
    const char *name;
    const char *aliases; /* separated by spaces */
    OptionReader *read;
    size_t offset; /* in Options */
    double minimum;
    double maximum;
    int flags;
    const Choice *choices; /* in the order of their enum, and ended by a NULL name */
};

/* By its name or an alias; NULL if there is none. */
const Option *option_named(const char *name);

/* "option "key" must be <expected>", with the value that was given. */
void refuse_setting(const Setting *setting, const char *expected) __attribute__((noreturn));

/* option_scalars.c */
OptionReader read_integer, read_real, read_seed, read_choice, read_objective, read_metric,
    read_timezone, read_device, read_device_ids;

/* option_columns.c */
OptionReader read_label, read_column, read_columns, read_categorical, read_monotone,
    read_interactions, read_validation;

/* option_classes.c */
OptionReader read_positive_class, read_class_weight, read_classes;

static inline void *option_target(Options *options, const Setting *setting)
{
    return (char *)options + setting->option->offset;
}

/* Refuses a list of more than `limit` items; `what` is their name in the plural. */
void check_list_length(const Setting *setting, const List *items, int limit, const char *what);

#endif
