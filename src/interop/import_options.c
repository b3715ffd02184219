#include "postgres.h"

#include "common/utf8.h"
#include "common/words.h"
#include "interop/import_options.h"
#include "options/setting.h"

static bool is_word(const Setting *setting, const char *word)
{
    return setting->value->type == jbvString && word_in_list(value_text(setting->value), word);
}

static NameList read_names(const Setting *setting, int limit, const char *what, const char *form)
{
    const List *items = value_items(setting->value);
    NameList list = {.names = palloc(list_length(items) * sizeof(char *))};
    const ListCell *cell;

    check_list_length(setting, items, limit, what);
    foreach (cell, items) {
        const char *name = value_text(lfirst(cell));

        if (name == NULL)
            refuse_setting(setting, form);
        list.names[list.count++] = utf8_string_from_server(name);
    }
    return list;
}

static void read_class_names(ImportOptions *options, const Setting *setting)
{
    const char *form = "\"saved\", \"numbered\" or a list of the classes";

    if (is_word(setting, "saved"))
        options->classes = CLASSES_SAVED;
    else if (is_word(setting, "numbered"))
        options->classes = CLASSES_NUMBERED;
    else if (value_is_array(setting->value)) {
        options->classes = CLASSES_GIVEN;
        options->class_names = read_names(setting, MAX_CLASSES, "classes", form);
    } else
        refuse_setting(setting, form);
}

static void read_rounds(ImportOptions *options, const Setting *setting)
{
    if (!is_word(setting, "all best"))
        refuse_setting(setting, "\"all\" or \"best\"");
    options->rounds = is_word(setting, "best") ? ROUNDS_BEST : ROUNDS_ALL;
}

static void read_missing(ImportOptions *options, const Setting *setting)
{
    const char *number = value_text(setting->value);
    char *end = NULL;

    /* Through a double, as it reaches XGBoost from Python. */
    if (number != NULL)
        options->missing = (float)strtod(number, &end);
    if (end == number || *end != '\0')
        refuse_setting(setting, "a number, or \"NaN\"");
    options->has_missing = true;
}

static void read_pandas_categories(ImportOptions *options, const Setting *setting)
{
    options->has_pandas_categories = true;
    options->pandas_categories = read_names(setting, MAX_FIELDS, "columns", "a list of columns");
}

static const struct {
    const char *key;
    void (*read)(ImportOptions *options, const Setting *setting);
} readers[] = {
    {"classes", read_class_names},
    {"rounds", read_rounds},
    {"missing", read_missing},
    {"pandas_categories", read_pandas_categories},
};

static void refuse_key(const char *key, const char *peer, const char *keys)
{
    Suggestion suggestion = {.typed = key};

    suggestion_consider_list(&suggestion, keys);
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("unknown option \"%s\" for importing from %s", key, peer),
                    errhint_suggestion(&suggestion, "The manual's page on importing lists them.")));
}

ImportOptions *import_options_read(Jsonb *json, const char *peer, const char *keys)
{
    ImportOptions *options = palloc0(sizeof(ImportOptions));
    const ListCell *cell;

    if (json == NULL)
        return options;
    foreach (cell, settings_of(value_of_jsonb(json), "{\"classes\": \"saved\"}")) {
        const Setting *setting = lfirst(cell);

        if (!word_in_list(setting->key, keys))
            refuse_key(setting->key, peer, keys);
        for (size_t i = 0; i < lengthof(readers); i++)
            if (word_in_list(setting->key, readers[i].key) && setting->value->type != jbvNull)
                readers[i].read(options, setting);
    }
    return options;
}
