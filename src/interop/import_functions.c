/* bonsai_from_xgboost and bonsai_from_lightgbm. */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "common/utf8.h"
#include "interop/import/import.h"
#include "predict/model_cache.h"

PG_FUNCTION_INFO_V1(bonsai_from_xgboost);
PG_FUNCTION_INFO_V1(bonsai_from_lightgbm);

typedef struct Peer {
    const char *name;
    ImportReader reader;
    const char *format_hint;
} Peer;

static void destroy_import(void *import)
{
    import_destroy(import);
}

/* A message may quote a name that is not UTF-8, or have been cut within a character. */
static const char *message_of(const Import *import)
{
    const char *message = import_message(import);
    const int sound_bytes = pg_encoding_verifymbstr(PG_UTF8, message, (int)strlen(message));

    return utf8_string_to_server(pnstrdup(message, sound_bytes));
}

static void report_failure(const Peer *peer, const Import *import, ImportStatus status)
{
    if (status == IMPORT_MALFORMED)
        ereport(ERROR, (errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
                        errmsg("invalid %s model: %s", peer->name, message_of(import)),
                        errhint("%s", peer->format_hint)));
    if (status == IMPORT_UNSUPPORTED)
        ereport(ERROR,
                (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                 errmsg("cannot import this %s model: %s", peer->name, message_of(import)),
                 errhint("Train it again without that, in %s or with bonsai_train.", peer->name)));
    report_model_status(MODEL_NO_MEMORY);
}

static const char *utf8_argument(FunctionCallInfo fcinfo, int argument)
{
    return utf8_string_from_server(text_to_cstring(PG_GETARG_TEXT_PP(argument)));
}

static Datum import_from(FunctionCallInfo fcinfo, const Peer *peer)
{
    Import *import = import_create(check_for_interrupts);

    if (import == NULL)
        report_model_status(MODEL_NO_MEMORY);
    destroy_with_context(destroy_import, import);

    const ImportStatus status = import_run(import, peer->reader, utf8_argument(fcinfo, 0));
    if (status != IMPORT_OK)
        report_failure(peer, import, status);
    if (*import_message(import) != '\0')
        ereport(NOTICE, (errmsg("%s", message_of(import))));

    Model *model = import_model(import);
    if (PG_NARGS() > 1)
        model->label = utf8_argument(fcinfo, 1);

    const size_t length = model_stored_size(model);
    bytea *stored = palloc(VARHDRSZ + length);
    SET_VARSIZE(stored, VARHDRSZ + length);
    model_store(model, (uint8_t *)VARDATA(stored));
    PG_RETURN_BYTEA_P(stored);
}

Datum bonsai_from_xgboost(PG_FUNCTION_ARGS)
{
    static const Peer xgboost = {
        "XGBoost", read_xgboost,
        "Pass the whole of a file that save_model wrote under a name ending in \".json\"."};

    return import_from(fcinfo, &xgboost);
}

Datum bonsai_from_lightgbm(PG_FUNCTION_ARGS)
{
    static const Peer lightgbm = {"LightGBM", read_lightgbm,
                                  "Pass the whole of the text file that save_model wrote."};

    return import_from(fcinfo, &lightgbm);
}
