/*
 * json_check goes over the text once, to see that it is nested and punctuated as JSON. After that
 * a value is found by skipping over the ones before it, and is only converted when it is used.
 */
#include "interop/import/json.h"

#include <stdlib.h>
#include <string.h>

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

/* Whether it can be part of a number or of a word such as null. Those are checked when used. */
static bool is_bare(char character)
{
    return (character >= '0' && character <= '9') || character == '.' || character == '-' ||
           character == '+' || ((character | 0x20) >= 'a' && (character | 0x20) <= 'z');
}

/* Stops at the closing quote, or at the end of the text. */
static const char *string_end(const char *at)
{
    for (at++; *at != '"' && *at != '\0'; at++)
        at += *at == '\\' && at[1] != '\0';
    return at;
}

/* Moves *at past a value, or to where it is faulty. */
static bool check_value(const char **at, int nesting)
{
    const char first = **at;

    if (first == '"') {
        *at = string_end(*at);
        return **at == '"' && *(*at)++;
    }
    if (first != '[' && first != '{') {
        while (is_bare(**at))
            ++*at;
        return is_bare(first);
    }

    const char last = first == '[' ? ']' : '}';
    *at = skip_space(*at + 1);
    for (bool more = **at != last; more;) {
        if (first == '{') {
            if (**at != '"' || !check_value(at, nesting) || *(*at = skip_space(*at)) != ':')
                return false;
            *at = skip_space(*at + 1);
        }
        if (nesting == JSON_MOST_NESTING || !check_value(at, nesting + 1))
            return false;
        *at = skip_space(*at);
        if ((more = **at == ','))
            *at = skip_space(*at + 1);
    }
    return **at == last && *(*at)++;
}

Json json_check(Import *import, const char *text)
{
    const char *at = skip_space(text);
    const bool is_sound = check_value(&at, 0);

    if (*skip_space(at) != '\0')
        import_fail(import, IMPORT_MALFORMED, "the JSON has a syntax error at byte %td",
                    at - text + 1);
    if (!is_sound)
        import_fail(import, IMPORT_MALFORMED, "the JSON ends too soon");
    return skip_space(text);
}

Json json_if_sound(const char *text)
{
    const char *at = skip_space(text);

    return check_value(&at, 0) && *skip_space(at) == '\0' ? skip_space(text) : NULL;
}

static const char *value_end(Json value)
{
    if (*value == '"')
        return string_end(value) + 1;
    if (is_bare(*value)) {
        while (is_bare(*value))
            value++;
        return value;
    }
    for (int nesting = 0;; value++) {
        value += strcspn(value, "\"[]{}");
        if (*value == '"')
            value = string_end(value);
        else if ((nesting += *value == '[' || *value == '{' ? 1 : -1) == 0)
            return value + 1;
    }
}

Json json_next(Json element)
{
    const char *after = skip_space(value_end(element));

    return *after == ',' || *after == ':' ? skip_space(after + 1) : NULL;
}

Json json_find(Json object, const char *key)
{
    const size_t length = strlen(key);

    if (object == NULL || *object != '{')
        return NULL;
    for (Json name = skip_space(object + 1); name != NULL && *name == '"';) {
        Json value = json_next(name);

        if (strncmp(name + 1, key, length) == 0 && name[length + 1] == '"')
            return value;
        name = json_next(value);
    }
    return NULL;
}

Json json_member(Import *import, Json object, const char *key)
{
    Json value = json_find(object, key);

    if (value == NULL)
        import_fail(import, IMPORT_MALFORMED, "\"%s\" is missing", key);
    return value;
}

Json json_first(Import *import, Json array, const char *what)
{
    if (array == NULL || *array != '[')
        import_fail(import, IMPORT_MALFORMED, "\"%s\" is missing, or is not an array", what);
    array = skip_space(array + 1);
    return *array != ']' ? array : NULL;
}

int32_t json_length(Import *import, Json array, const char *what)
{
    int32_t length = 0;

    for (Json element = json_first(import, array, what); element; element = json_next(element))
        length++;
    return length;
}

/* Reads \uXXXX, or gives -1. */
static int32_t take_code_unit(const char **at)
{
    char digits[5] = {0};

    if (strncmp(*at, "\\u", 2) != 0 || strspn(*at + 2, "0123456789abcdefABCDEF") < 4)
        return -1;
    memcpy(digits, *at + 2, 4);
    *at += 6;
    return (int32_t)strtol(digits, NULL, 16);
}

/* Gives 0 or less for a faulty escape. A lone low surrogate is left for the check of UTF-8. */
static int32_t take_escape(const char **at)
{
    static const char letters[] = "\"\\/bfnrt";
    const char *letter = strchr(letters, (*at)[1]);

    if (letter != NULL) {
        *at += 2;
        return "\"\\/\b\f\n\r\t"[letter - letters];
    }

    const int32_t unit = take_code_unit(at);
    if (unit < 0xd800 || unit >= 0xdc00)
        return unit;

    const int32_t low = take_code_unit(at);
    return low >= 0xdc00 && low < 0xe000 ? 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00) : -1;
}

static char *put_utf8(char *out, int32_t point)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

    *out++ = (char)(leads[more] | point >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return out;
}

const char *json_string(Import *import, Json value, const char *what)
{
    if (value == NULL || *value != '"')
        import_fail(import, IMPORT_MALFORMED, "\"%s\" is missing, or is not a string", what);

    const char *end = string_end(value);
    char *string = import_allocate(import, import->model, end - value, 1);
    char *out = string;
    for (const char *at = value + 1; at < end;) {
        if (*at != '\\') {
            *out++ = *at++;
            continue;
        }

        const int32_t point = take_escape(&at);
        if (point <= 0)
            import_fail(import, IMPORT_MALFORMED, "\"%s\" has an escape that is not valid", what);
        out = put_utf8(out, point);
    }
    return string;
}

static const char *number_start(Json value)
{
    return value == NULL ? "" : value + (*value == '"');
}

static void check_number(Import *import, const char *start, const char *end, const char *what)
{
    if (end == start || is_bare(*end))
        import_fail(import, IMPORT_MALFORMED, "\"%s\" lacks a number where one belongs", what);
}

double json_number(Import *import, Json value, const char *what)
{
    const char *start = number_start(value);
    char *end;

    if (strncmp(start, "true", 4) == 0 || strncmp(start, "false", 5) == 0)
        return *start == 't';

    const double number = strtod(start, &end);
    check_number(import, start, end, what);
    return number;
}

float json_float(Import *import, Json value, const char *what)
{
    const char *start = number_start(value);
    char *end;
    const float number = strtof(start, &end);

    check_number(import, start, end, what);
    return number;
}

const char *json_category(Import *import, Json value)
{
    if (*value == '"')
        return json_string(import, value, "a category");

    size_t length = value_end(value) - value;
    if (strspn(value, "-.0123456789") < length && strncmp(value, "true", length) != 0 &&
        strncmp(value, "false", length) != 0)
        import_fail(import, IMPORT_UNSUPPORTED,
                    "a category is neither a string, a boolean nor a number without an exponent");
    if (length > 2 && strncmp(value + length - 2, ".0", 2) == 0)
        length -= 2;
    return import_copy_text(import, value, length);
}
