#include "postgres.h"

#include "miscadmin.h"

#include "common/utf8.h"
#include "common/words.h"
#include "options/options.h"
#include "options/peers.h"
#include "options/table.h"

/* A null asks for nothing, and each release of a peer adds some. A misspelling is still refused. */
static void check_unknown_key(const Setting *setting)
{
    const char *key = setting->key;
    Suggestion suggestion = {.typed = key};

    suggest_options(&suggestion);
    suggest_peer_keys(&suggestion);
    if (setting->value->type == jbvNull && suggestion.nearest == NULL)
        return;
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown option \"%s\"", key),
                    errhint_suggestion(&suggestion, "The manual's options page lists them all.")));
}

static List *training_settings_of(const JsonbValue *object)
{
    return settings_of(object, "{\"max_depth\": 6}");
}

static const Setting *find_setting(const List *settings, const Option *option)
{
    const ListCell *cell;

    foreach (cell, settings)
        if (((const Setting *)lfirst(cell))->option == option)
            return lfirst(cell);
    return NULL;
}

static List *own_settings(Jsonb *json, const SourceColumn *label)
{
    const bool label_is_category = label->type != NULL && label->type->kind == COLUMN_CATEGORY;
    List *settings = NIL;
    ListCell *cell;

    foreach (cell, translate_peer_settings(training_settings_of(value_of_jsonb(json)),
                                           label_is_category)) {
        Setting *setting = lfirst(cell);
        CHECK_FOR_INTERRUPTS();
        if (setting->name == NULL)
            continue;
        setting->option = option_named(setting->name);
        if (setting->option == NULL)
            check_unknown_key(setting);
        else
            settings = lappend(settings, setting);
    }
    return settings;
}

/* Trees are added to a model that a search made without searching again, unless that is asked. */
static bool is_inherited(const Setting *setting)
{
    const char *word = value_text(setting->value);

    return setting->option != NULL && !(setting->option->flags & (NOT_INHERITED | UNRECORDED)) &&
           !(setting->option == option_named("effort") && word != NULL &&
             strcmp(word, "best") == 0);
}

static List *add_inherited_settings(List *settings, const char *given_options)
{
    ListCell *cell;

    foreach (cell, training_settings_of(value_of_json_text(utf8_string_to_server(given_options)))) {
        Setting *setting = lfirst(cell);
        setting->option = option_named(setting->name);
        setting->inherited = true;
        if (is_inherited(setting) && find_setting(settings, setting->option) == NULL)
            settings = lappend(settings, setting);
    }
    return settings;
}

static void check_agreement(const Setting *a, const Setting *b)
{
    if (a->option == b->option && a->canonical != NULL && b->canonical != NULL &&
        strcmp(a->canonical, b->canonical) != 0)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("options \"%s\" and \"%s\" disagree", a->key, b->key),
                        errdetail("Both set \"%s\", to %s and to %s.", a->option->name,
                                  value_shown(a->value), value_shown(b->value)),
                        errhint("Keep one of them.")));
}

static void read_settings(Options *options, bool naming_features)
{
    for (int i = 0; i < list_length(options->settings); i++) {
        Setting *setting = list_nth(options->settings, i);
        if (((setting->option->flags & NAMES_FEATURES) != 0) != naming_features ||
            setting->value->type == jbvNull)
            continue;
        setting->canonical = setting->option->read(options, setting);
        for (int earlier = 0; earlier < i; earlier++)
            check_agreement(list_nth(options->settings, earlier), setting);
    }
}

Options *options_read(Jsonb *json, const Source *source, int label, const char *inherited)
{
    Options *options = palloc(sizeof(Options));

    *options = (Options){
        .source = source,
        .settings = own_settings(json, &source->columns[label]),
        .parameters = parameters_unset(),
        .constraints = palloc0(source->column_count * sizeof(ColumnConstraint)),
        .devices = {.device = UNSET, .reduce = REDUCE_AUTO, .threads = UNSET, .shards = UNSET},
        .scan_workers = UNSET,
        .optional_feature = UNSET,
    };
    for (int role = 0; role < ROLE_COUNT; role++)
        options->roles[role] = role == ROLE_LABEL ? label : UNSET;
    if (inherited != NULL)
        options->settings = add_inherited_settings(options->settings, inherited);
    read_settings(options, false);
    return options;
}

const char *options_label(Jsonb *json)
{
    ListCell *cell;

    foreach (cell, training_settings_of(value_of_jsonb(json))) {
        const Setting *setting = lfirst(cell);
        if (word_in_list(setting->key, "label"))
            return value_text(setting->value);
    }
    return NULL;
}

void options_read_feature_settings(Options *options)
{
    read_settings(options, true);
}

bool option_was_named(const Options *options, const char *name)
{
    const Setting *setting = find_setting(options->settings, option_named(name));
    return setting != NULL && !setting->inherited;
}

void options_set_trials(Options *options, int32 trials)
{
    Setting *setting = palloc(sizeof *setting);

    *setting = (Setting){.option = option_named("trials"), .canonical = psprintf("%d", trials)};
    options->settings = lappend(options->settings, setting);
}

char *options_canonical(const Options *options)
{
    List *members = NIL;
    const ListCell *cell;

    foreach (cell, options->settings) {
        const Setting *setting = lfirst(cell);
        if (setting->canonical != NULL && !(setting->option->flags & UNRECORDED))
            members = lappend(members, canonical_member(setting->option->name, setting->canonical));
    }
    return canonical_object(members);
}
