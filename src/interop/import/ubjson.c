/*
 * Rewrites UBJSON as a text of JSON, so that one reader serves both of XGBoost's formats.
 *
 * A value is a letter that tells its type, and then its bytes, with numbers big-endian. A string or
 * a key has its length first. An array or object runs to its closing bracket, unless it opens with
 * "#" and a count. Before that may come "$" and a type, which its elements then leave out.
 *
 * The file is walked twice: to check it and bound the size of the text, and then to write that.
 * Each value must take up at least one byte, so the time and memory are in proportion to the file's
 * size, whatever counts it claims.
 */
#include "interop/import/ubjson.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "interop/import/json.h"

/* As large as a text can be in PostgreSQL, and so the limit of a model in JSON too. */
#define MOST_TEXT_BYTES ((size_t)1 << 30)
#define VALUES_BETWEEN_POLLS 65536

/* Room for "-1.17549435e-38", for any double, and for any integer; each with its terminator. */
#define FLOAT_BYTES 16
#define DOUBLE_BYTES 25
#define INTEGER_BYTES 21

typedef struct Rewriter {
    Import *import;
    const uint8_t *file;
    size_t length;
    size_t position;
    size_t value_count;
    char *text; /* NULL in the first walk */
    size_t text_length;
} Rewriter;

static void fail(const Rewriter *rewriter, const char *fault) __attribute__((noreturn));

static void fail(const Rewriter *rewriter, const char *fault)
{
    import_fail(rewriter->import, IMPORT_MALFORMED, "the UBJSON %s at byte %zu", fault,
                rewriter->position);
}

static void require_bytes(const Rewriter *rewriter, uint64_t count)
{
    if (count > rewriter->length - rewriter->position)
        import_fail(rewriter->import, IMPORT_MALFORMED, "the UBJSON ends too soon");
}

static uint64_t take_unsigned(Rewriter *rewriter, int bytes)
{
    uint64_t bits = 0;

    require_bytes(rewriter, bytes);
    for (int i = 0; i < bytes; i++)
        bits = bits << 8 | rewriter->file[rewriter->position++];
    return bits;
}

static char take_marker(Rewriter *rewriter)
{
    return (char)take_unsigned(rewriter, 1);
}

static bool take_if(Rewriter *rewriter, char marker)
{
    require_bytes(rewriter, 1);
    if (rewriter->file[rewriter->position] != (uint8_t)marker)
        return false;
    rewriter->position++;
    return true;
}

static int64_t take_integer(Rewriter *rewriter, char type)
{
    switch (type) {
    case 'i':
        return (int8_t)take_unsigned(rewriter, 1);
    case 'U':
        return (uint8_t)take_unsigned(rewriter, 1);
    case 'I':
        return (int16_t)take_unsigned(rewriter, 2);
    case 'l':
        return (int32_t)take_unsigned(rewriter, 4);
    case 'L':
        return (int64_t)take_unsigned(rewriter, 8);
    default:
        fail(rewriter, "has an unexpected type");
    }
}

static size_t take_count(Rewriter *rewriter)
{
    const int64_t count = take_integer(rewriter, take_marker(rewriter));

    if (count < 0)
        fail(rewriter, "has a negative length");
    require_bytes(rewriter, count);
    return count;
}

static void put_text(Rewriter *rewriter, const char *text)
{
    const size_t length = strlen(text);

    if (rewriter->text != NULL)
        memcpy(rewriter->text + rewriter->text_length, text, length);
    rewriter->text_length += length;
}

static void put_character(Rewriter *rewriter, char character)
{
    put_text(rewriter, (char[]){character, '\0'});
}

static void put_integer(Rewriter *rewriter, int64_t integer)
{
    char digits[INTEGER_BYTES];

    (void)snprintf(digits, sizeof digits, "%" PRId64, integer);
    put_text(rewriter, digits);
}

/* `digits` are enough to read the same number back. Printing is slow, so the first walk does not.
 */
static void put_real(Rewriter *rewriter, double real, int digits, size_t most_bytes)
{
    if (rewriter->text == NULL)
        rewriter->text_length += most_bytes;
    else
        rewriter->text_length +=
            snprintf(rewriter->text + rewriter->text_length, most_bytes, "%.*g", digits, real);
}

static void rewrite_float(Rewriter *rewriter)
{
    const uint32_t bits = (uint32_t)take_unsigned(rewriter, sizeof bits);
    float real;

    memcpy(&real, &bits, sizeof real);
    put_real(rewriter, real, 9, FLOAT_BYTES);
}

static void rewrite_double(Rewriter *rewriter)
{
    const uint64_t bits = take_unsigned(rewriter, sizeof bits);
    double real;

    memcpy(&real, &bits, sizeof real);
    put_real(rewriter, real, 17, DOUBLE_BYTES);
}

/* json.c takes control characters as they are, so only these three need an escape. */
static void rewrite_string(Rewriter *rewriter, size_t length)
{
    put_character(rewriter, '"');
    for (size_t i = 0; i < length; i++) {
        const char character = take_marker(rewriter);

        if (character == '"' || character == '\\')
            put_character(rewriter, '\\');
        if (character == '\0')
            put_text(rewriter, "\\u0000");
        else
            put_character(rewriter, character);
    }
    put_character(rewriter, '"');
}

static void rewrite_value(Rewriter *rewriter, char type, int nesting);

/* "N" is padding, which may stand wherever an element may. */
static void skip_padding(Rewriter *rewriter)
{
    while (take_if(rewriter, 'N'))
        continue;
}

static void rewrite_container(Rewriter *rewriter, char opening, int nesting)
{
    const char closing = opening == '[' ? ']' : '}';
    const bool is_typed = take_if(rewriter, '$');
    const char common_type = (char)(is_typed ? take_marker(rewriter) : '\0');
    const bool is_counted = take_if(rewriter, '#');

    if (nesting == JSON_MOST_NESTING)
        fail(rewriter, "is nested too deeply");
    if (is_typed && !is_counted)
        fail(rewriter, "lacks a count");
    if (common_type == 'Z' || common_type == 'T' || common_type == 'F')
        fail(rewriter, "has elements of no size");

    const size_t count = is_counted ? take_count(rewriter) : SIZE_MAX;
    put_character(rewriter, opening);
    for (size_t i = 0; i < count; i++) {
        if (!is_typed)
            skip_padding(rewriter);
        if (!is_counted && take_if(rewriter, closing))
            break;
        if (i > 0)
            put_character(rewriter, ',');
        if (opening == '{') {
            rewrite_string(rewriter, take_count(rewriter));
            put_character(rewriter, ':');
        }
        rewrite_value(rewriter, (char)(is_typed ? common_type : take_marker(rewriter)),
                      nesting + 1);
    }
    put_character(rewriter, closing);
}

static void rewrite_value(Rewriter *rewriter, char type, int nesting)
{
    if (++rewriter->value_count % VALUES_BETWEEN_POLLS == 0)
        import_poll(rewriter->import);
    switch (type) {
    case 'Z':
        put_text(rewriter, "null");
        break;
    case 'T':
        put_text(rewriter, "true");
        break;
    case 'F':
        put_text(rewriter, "false");
        break;
    case 'd':
        rewrite_float(rewriter);
        break;
    case 'D':
        rewrite_double(rewriter);
        break;
    case 'C':
        rewrite_string(rewriter, 1);
        break;
    case 'S':
    case 'H': /* a number as text, which json_number reads from a string too */
        rewrite_string(rewriter, take_count(rewriter));
        break;
    case '[':
    case '{':
        rewrite_container(rewriter, type, nesting);
        break;
    default:
        put_integer(rewriter, take_integer(rewriter, type));
    }
    if (rewriter->text_length > MOST_TEXT_BYTES)
        import_fail(rewriter->import, IMPORT_UNSUPPORTED, "as JSON it could take over %zu MB",
                    MOST_TEXT_BYTES >> 20);
}

/* Returns the length of the text, or without `text` a bound on it. */
static size_t walk(Rewriter rewriter)
{
    rewrite_value(&rewriter, take_marker(&rewriter), 0);
    if (rewriter.position < rewriter.length)
        fail(&rewriter, "has more after its end");
    return rewriter.text_length;
}

bool is_ubjson_object(const char *file, size_t length)
{
    /* A key's length has a type of integer. The third byte tells it from a word, as in "{Lost". */
    return length > 2 && file[0] == '{' && file[1] != '\0' && strchr("iUIlL$#", file[1]) != NULL &&
           (file[1] == '$' || file[1] == '#' || (uint8_t)file[2] < ' ');
}

const char *ubjson_to_json(Import *import, const char *file, size_t length)
{
    Rewriter rewriter = {.import = import, .file = (const uint8_t *)file, .length = length};

    rewriter.text = import_allocate(import, import->scratch, walk(rewriter) + 1, 1);
    walk(rewriter);
    return rewriter.text;
}
