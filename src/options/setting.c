#include "postgres.h"

#include "options/setting.h"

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
