/* bonsai_from_xgboost and bonsai_from_lightgbm. */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "common/utf8.h"
#include "interop/import_options.h"
#include "options/text.h"
#include "predict/model_cache.h"

/* "_file" takes bytea and not text. "_text" takes its options as text or json, and not jsonb. */
PG_FUNCTION_INFO_V1(bonsai_from_xgboost);
PG_FUNCTION_INFO_V1(bonsai_from_xgboost_text);
PG_FUNCTION_INFO_V1(bonsai_from_xgboost_file);
PG_FUNCTION_INFO_V1(bonsai_from_xgboost_file_text);
PG_FUNCTION_INFO_V1(bonsai_from_lightgbm);
PG_FUNCTION_INFO_V1(bonsai_from_lightgbm_text);

enum {
    FILE_ARGUMENT,
    LABEL_ARGUMENT,
    OPTIONS_ARGUMENT
};

#define XGBOOST_OPTIONS "classes missing rounds"

typedef struct Format {
    const char *peer;
    ImportReader reader;
    const char *option_keys;
    bool is_bytea;
    const char *hint; /* for a file that is malformed */
} Format;

static const Format xgboost_text = {
    "XGBoost", read_xgboost, XGBOOST_OPTIONS, false,
    "Pass the whole of a file that save_model wrote: JSON as text, or UBJSON as bytea."};
static const Format xgboost_file = {
    "XGBoost", read_xgboost, XGBOOST_OPTIONS, true,
    "Pass the whole of a file that save_model wrote under a name ending in \".ubj\" or \".json\"."};
static const Format lightgbm_text = {"LightGBM", read_lightgbm, "classes pandas_categories", false,
                                     "Pass the whole of the text file that save_model wrote."};

static void destroy_import(void *import)
{
    import_destroy(import);
}

/* A message may quote a name that is not UTF-8, or have been cut within a character. */
static const char *text_of(const ImportMessage *message)
{
    const char *text = message->text;
    const int sound_bytes = pg_encoding_verifymbstr(PG_UTF8, text, (int)strlen(text));

    return utf8_string_to_server(pnstrdup(text, sound_bytes));
}

static void report_failure(const Format *format, const ImportMessage *failure, ImportStatus status)
{
    const char *peer = format->peer;
    const char *hint = failure->hint;

    if (status == IMPORT_NO_MEMORY)
        report_model_status(MODEL_NO_MEMORY);
    if (status == IMPORT_MALFORMED)
        ereport(ERROR, (errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
                        errmsg("invalid %s model: %s", peer, text_of(failure)),
                        errhint("%s", hint != NULL ? hint : format->hint)));
    if (status == IMPORT_UNSUPPORTED && hint == NULL)
        hint = psprintf("Train it again without that, in %s or with bonsai_train.", peer);
    ereport(ERROR, (errcode(status == IMPORT_UNSUPPORTED ? ERRCODE_FEATURE_NOT_SUPPORTED
                                                         : ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("cannot import this %s model: %s", peer, text_of(failure)),
                    hint != NULL ? errhint("%s", hint) : 0));
}

static void report_notices(const Import *import)
{
    const ImportMessage *notice;

    for (int32 i = 0; (notice = import_notice(import, i)) != NULL; i++)
        ereport(NOTICE, (errmsg("%s", text_of(notice)),
                         notice->hint != NULL ? errhint("%s", notice->hint) : 0));
}

static bool has_argument(FunctionCallInfo fcinfo, int argument)
{
    return PG_NARGS() > argument && !PG_ARGISNULL(argument);
}

static const char *string_argument(FunctionCallInfo fcinfo, int argument)
{
    return text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

static Jsonb *jsonb_options(FunctionCallInfo fcinfo)
{
    return has_argument(fcinfo, OPTIONS_ARGUMENT) ? PG_GETARG_JSONB_P(OPTIONS_ARGUMENT) : NULL;
}

static Jsonb *text_options(FunctionCallInfo fcinfo)
{
    if (!has_argument(fcinfo, OPTIONS_ARGUMENT))
        return NULL;
    return options_from_text(string_argument(fcinfo, OPTIONS_ARGUMENT));
}

/* With a zero byte after it. */
static Utf8Text file_argument(FunctionCallInfo fcinfo, const Format *format)
{
    const bytea *file = PG_GETARG_BYTEA_PP(FILE_ARGUMENT);
    const size_t length = VARSIZE_ANY_EXHDR(file);
    char *bytes = memcpy(palloc(length + 1), VARDATA_ANY(file), length);

    bytes[length] = '\0';
    return format->is_bytea ? (Utf8Text){bytes, length} : utf8_from_server(bytes, length);
}

static Datum import_from(FunctionCallInfo fcinfo, const Format *format, Jsonb *json)
{
    if (PG_ARGISNULL(FILE_ARGUMENT))
        PG_RETURN_NULL();

    const Utf8Text file = file_argument(fcinfo, format);
    const ImportOptions *options = import_options_read(json, format->peer, format->option_keys);
    Import *import = import_create(options, check_for_interrupts);
    if (import == NULL)
        report_model_status(MODEL_NO_MEMORY);
    destroy_with_context(destroy_import, import);

    const ImportStatus status = import_run(import, format->reader, file.bytes, file.length);
    if (status != IMPORT_OK)
        report_failure(format, import_failure(import), status);
    report_notices(import);

    Model *model = import_model(import);
    if (has_argument(fcinfo, LABEL_ARGUMENT) && *string_argument(fcinfo, LABEL_ARGUMENT) != '\0')
        model->label = utf8_string_from_server(string_argument(fcinfo, LABEL_ARGUMENT));

    const size_t length = model_stored_size(model);
    bytea *stored = palloc(VARHDRSZ + length);
    SET_VARSIZE(stored, VARHDRSZ + length);
    model_store(model, (uint8_t *)VARDATA(stored));
    PG_RETURN_BYTEA_P(stored);
}

Datum bonsai_from_xgboost(PG_FUNCTION_ARGS)
{
    return import_from(fcinfo, &xgboost_text, jsonb_options(fcinfo));
}

Datum bonsai_from_xgboost_text(PG_FUNCTION_ARGS)
{
    return import_from(fcinfo, &xgboost_text, text_options(fcinfo));
}

Datum bonsai_from_xgboost_file(PG_FUNCTION_ARGS)
{
    return import_from(fcinfo, &xgboost_file, jsonb_options(fcinfo));
}

Datum bonsai_from_xgboost_file_text(PG_FUNCTION_ARGS)
{
    return import_from(fcinfo, &xgboost_file, text_options(fcinfo));
}

Datum bonsai_from_lightgbm(PG_FUNCTION_ARGS)
{
    return import_from(fcinfo, &lightgbm_text, jsonb_options(fcinfo));
}

Datum bonsai_from_lightgbm_text(PG_FUNCTION_ARGS)
{
    return import_from(fcinfo, &lightgbm_text, text_options(fcinfo));
}
