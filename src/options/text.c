/*
 * Parameters are often pasted from Python. json.dumps writes NaN and Infinity, which JSON lacks,
 * and print has None, True, single quotes and tuples. These are respelt, token by token, and the
 * result goes to PostgreSQL's parser. No valid JSON has such a token, so that passes unchanged.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "options/text.h"

#define JSON_SPACE " \t\r\n"
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.+-"

static const struct {
    const char *python;
    const char *json;
} words[] = {
    {"None", "null"},          {"True", "true"},
    {"False", "false"},        {"NaN", "\"NaN\""},
    {"nan", "\"NaN\""},        {"Infinity", "\"Infinity\""},
    {"inf", "\"Infinity\""},   {"-Infinity", "\"-Infinity\""},
    {"-inf", "\"-Infinity\""},
};

/* Each of these appends the token at `at`, and returns what follows it. */
static const char *respell_string(StringInfo json, const char *at)
{
    const char quote = *at++;

    appendStringInfoChar(json, '"');
    for (; *at != quote && *at != '\0'; at++) {
        if (*at == '\\' && at[1] == '\'' && quote == '\'')
            at++;
        else if (*at == '\\' && at[1] != '\0')
            appendStringInfoChar(json, *at++);
        else if (*at == '"')
            appendStringInfoChar(json, '\\');
        appendStringInfoChar(json, *at);
    }
    if (*at == '\0')
        return at;
    appendStringInfoChar(json, '"');
    return at + 1;
}

static const char *respell_word(StringInfo json, const char *at)
{
    const int length = (int)strspn(at, WORD_CHARACTERS);
    const char *end = at + length;

    /* A key may be a number or a boolean, as the classes are in class_weight. */
    if (*end == ':' && (strchr("-0123456789", *at) != NULL || strncmp(at, "True:", 5) == 0 ||
                        strncmp(at, "False:", 6) == 0)) {
        appendStringInfo(json, "\"%.*s\"", length, at);
        return end;
    }
    for (size_t i = 0; i < lengthof(words); i++) {
        if (strncmp(at, words[i].python, length) == 0 && words[i].python[length] == '\0') {
            appendStringInfoString(json, words[i].json);
            return end;
        }
    }
    appendBinaryStringInfo(json, at, length);
    return end;
}

/* NumPy 2 prints the numbers that a search has chosen as in "np.float64(0.1)". */
static const char *respell_numpy_scalar(StringInfo json, const char *at)
{
    const char *opening = at + strspn(at, WORD_CHARACTERS);

    if (*opening != '(' || opening[1 + strspn(opening + 1, WORD_CHARACTERS)] != ')' ||
        opening[1] == ')')
        return respell_word(json, at);
    return respell_word(json, opening + 1) + 1;
}

static const char *respell_token(StringInfo json, const char *at)
{
    if (*at == '"' || *at == '\'')
        return respell_string(json, at);
    if (strncmp(at, "np.", 3) == 0)
        return respell_numpy_scalar(json, at);
    if (strchr(WORD_CHARACTERS, *at) != NULL)
        return respell_word(json, at);
    if (*at == '(' || *at == ')')
        appendStringInfoChar(json, *at == '(' ? '[' : ']');
    else if (strncmp(at, ",)", 2) != 0) /* a tuple of one ends in a comma */
        appendStringInfoChar(json, *at);
    return at + 1;
}

static Jsonb *parse_json(const char *string)
{
    StringInfoData json;

    initStringInfo(&json);
    while (*string != '\0')
        string = respell_token(&json, string);
    return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data)));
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

Jsonb *options_from_argument(FunctionCallInfo fcinfo, int index)
{
    Oid *types;
    int count;

    if (index >= PG_NARGS() || PG_ARGISNULL(index))
        return options_from_text("");
    get_func_signature(fcinfo->flinfo->fn_oid, &types, &count);
    if (types[index] == JSONBOID)
        return PG_GETARG_JSONB_P(index);
    return options_from_text(text_to_cstring(PG_GETARG_TEXT_PP(index)));
}
