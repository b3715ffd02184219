#include "postgres.h"

#include "mb/pg_wchar.h"

#include "common/utf8.h"

static bool is_ascii(const char *bytes, size_t length)
{
    unsigned char seen = 0;

    for (size_t i = 0; i < length; i++)
        seen |= (unsigned char)bytes[i];
    return !IS_HIGHBIT_SET(seen);
}

Utf8Text utf8_from_server(const char *bytes, size_t length)
{
    /* Every server encoding extends ASCII, and looking for a conversion costs a catalog search. */
    if (GetDatabaseEncoding() == PG_UTF8 || is_ascii(bytes, length))
        return (Utf8Text){bytes, length};

    const char *converted = pg_server_to_any(bytes, (int)length, PG_UTF8);
    return (Utf8Text){converted, converted == bytes ? length : strlen(converted)};
}

const char *utf8_string_from_server(const char *string)
{
    return utf8_from_server(string, strlen(string)).bytes;
}

const char *utf8_string_to_server(const char *string)
{
    const size_t length = strlen(string);

    return is_ascii(string, length) ? string : pg_any_to_server(string, (int)length, PG_UTF8);
}

Utf8Text utf8_without_padding(Utf8Text text)
{
    while (text.length > 0 && text.bytes[text.length - 1] == ' ')
        text.length--;
    return text;
}
