/* An option, and one key and value that a caller gave for it. */
#ifndef BONSAI_OPTIONS_SETTING_H
#define BONSAI_OPTIONS_SETTING_H

#include "common/json_value.h"
#include "options/values.h"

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

struct Option {
    const char *name;
    const char *aliases; /* separated by spaces */
    OptionReader *read;
    size_t offset; /* in Options */
    double minimum;
    double maximum;
    int flags;             /* OptionFlag */
    const Choice *choices; /* in the order of their enum, and ended by a NULL name */
};

/* A Setting for each member. Anything but an object is refused, with `example` as the hint. */
List *settings_of(const JsonbValue *object, const char *example);

/* "option "key" must be <expected>", with the value that was given. */
void refuse_setting(const Setting *setting, const char *expected) __attribute__((noreturn));

static inline void *option_target(Options *options, const Setting *setting)
{
    return (char *)options + setting->option->offset;
}

/* Refuses a list of more than `limit` items; `what` is their name in the plural. */
void check_list_length(const Setting *setting, const List *items, int limit, const char *what);

#endif
