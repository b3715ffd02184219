#include "model_file.h"

#include <string.h>

#define UNPACK "unpack it first"
#define UNPICKLE "load it in Python, and call the booster's save_model"
#define SAVE_AGAIN "load it there, and call save_model"

/* clang-format off */
#define MAGIC(bytes) {bytes, sizeof(bytes) - 1}
/* clang-format on */

/* What people are likely to have in place of a model's own file. */
static const struct {
    Bytes start;
    const char *kind;
    const char *remedy;
} other_files[] = {
    {MAGIC("\x80\x02"), "a Python pickle", UNPICKLE},
    {MAGIC("\x80\x03"), "a Python pickle", UNPICKLE},
    {MAGIC("\x80\x04"), "a Python pickle", UNPICKLE},
    {MAGIC("\x80\x05"), "a Python pickle", UNPICKLE},
    {MAGIC("ccopy_reg\n"), "a Python pickle", UNPICKLE},
    {MAGIC("\x1f\x8b"), "compressed with gzip", UNPACK},
    {MAGIC("BZh"), "compressed with bzip2", UNPACK},
    {MAGIC("\xfd"
           "7zXZ"),
     "compressed with xz", UNPACK},
    {MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd", UNPACK},
    {MAGIC("\x78\x5e"), "compressed with zlib, as joblib's pickles are", UNPICKLE},
    {MAGIC("\x78\x9c"), "compressed with zlib, as joblib's pickles are", UNPICKLE},
    {MAGIC("\x78\xda"), "compressed with zlib, as joblib's pickles are", UNPICKLE},
    {MAGIC("PK\x03\x04"), "a ZIP archive", UNPACK},
    {MAGIC("\xff\xfe"), "text in UTF-16", "save it as UTF-8"},
    {MAGIC("\xfe\xff"), "text in UTF-16", "save it as UTF-8"},
    {MAGIC("binf"), "in XGBoost's old binary format", SAVE_AGAIN},
    {MAGIC("booster[0]"), "a dump of XGBoost's trees, which lacks the rest of the model",
     SAVE_AGAIN},
    {MAGIC("{\"name\": \"tree\""), "what LightGBM's dump_model returns", SAVE_AGAIN},
    {MAGIC("version https://git-lfs"), "a pointer to a file in Git LFS", "run \"git lfs pull\""},
};

static bool starts_with(Bytes file, Bytes start)
{
    return file.length >= start.length && memcmp(file.data, start.data, start.length) == 0;
}

/*
 * Text goes to the forms that release 1.0 has, unless there are options, so that a database that
 * has not been updated still takes it.
 */
static const char *call_of(const char *peer, const char *type, bool has_options)
{
    if (!has_options)
        return format_text("@.bonsai_from_%s($3::pg_catalog.%s)", peer, type);
    return format_text(
        "@.bonsai_from_%s($4::pg_catalog.%s, NULL::pg_catalog.text, $3::pg_catalog.text)", peer,
        type);
}

const char *import_expression(const char *path, Bytes file, bool has_options)
{
    const char *start = file.data + strspn(file.data, " \t\r\n");
    const bool is_text = strlen(file.data) == file.length;

    if (starts_with(file, (Bytes)MAGIC("BONSAI"))) {
        if (has_options)
            quit(EXIT_USAGE, "option --options does not apply to a file of bonsai's own");
        return "$3::pg_catalog.bytea";
    }
    for (size_t i = 0; i < sizeof other_files / sizeof *other_files; i++)
        if (starts_with(file, other_files[i].start))
            quit(EXIT_FAILED, "\"%s\" is %s; %s", path, other_files[i].kind, other_files[i].remedy);
    if (*start == '{')
        return call_of("xgboost", is_text ? "text" : "bytea", has_options);
    if (is_text && strncmp(start, "tree", 4) == 0)
        return call_of("lightgbm", "text", has_options);
    quit(EXIT_FAILED,
         "\"%s\" is not a model of bonsai, XGBoost (UBJSON or JSON) or LightGBM (text)", path);
}
