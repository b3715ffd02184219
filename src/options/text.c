#include "postgres.h"

#include "utils/builtins.h"

#include "options/text.h"

#define JSON_SPACE " \t\r\n"

static Jsonb *parse_json(const char *json)
{
    return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
}

Jsonb *options_from_text(const char *string)
{
    char *json = pstrdup(string + strspn(string, JSON_SPACE));
    size_t length = strlen(json);

    while (length > 0 && strchr(JSON_SPACE, json[length - 1]) != NULL)
        length--;
    if (length == 0)
        return parse_json("{}");
    if (json[0] == '<' && json[length - 1] == '>') {
        json[0] = '{';
        json[length - 1] = '}';
    }
    return parse_json(json);
}
