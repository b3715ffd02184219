#include "postgres.h"

#include "options/setting.h"

List *settings_of(const JsonbValue *object, const char *example)
{
    List *settings = NIL;
    ListCell *cell;

    if (!value_is_object(object))
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("the options must be a JSON object"),
                        errdetail("They are %s.", value_shown(object)),
                        errhint("Write them as in '%s'.", example)));
    foreach (cell, value_members(object)) {
        const JsonMember *member = lfirst(cell);
        Setting *setting = palloc0(sizeof(Setting));
        setting->key = setting->name = member->key;
        setting->value = member->value;
        settings = lappend(settings, setting);
    }
    return settings;
}

void refuse_setting(const Setting *setting, const char *expected)
{
    ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"%s\" must be %s", setting->key, expected),
                    errdetail("It is %s.", value_shown(setting->value))));
}

void check_list_length(const Setting *setting, const List *items, int limit, const char *what)
{
    if (list_length(items) > limit)
        ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                        errmsg("option \"%s\" has %d %s, and at most %d are allowed", setting->key,
                               list_length(items), what, limit),
                        errhint("Shorten the list.")));
}
