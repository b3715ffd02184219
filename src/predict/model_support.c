#include "postgres.h"

#include "miscadmin.h"

#include "predict/model_support.h"

void report_model_status(ModelStatus status)
{
    static const char *const unknown_parts[MODEL_NO_MEMORY + 1] = {
        [MODEL_LATER_FORMAT] = "a format",
        [MODEL_LATER_SECTION] = "a required section",
        [MODEL_LATER_OBJECTIVE] = "an objective",
        [MODEL_LATER_METRIC] = "a metric",
        [MODEL_LATER_COLUMN_KIND] = "a kind of column",
        [MODEL_LATER_OPERATOR] = "a feature operator",
    };
    static const char restore[] = "Restore it from a backup, or train it again.";
    static const struct {
        int code;
        const char *message;
        const char *hint;
    } errors[] = {
        [MODEL_NOT_A_MODEL] = {ERRCODE_INVALID_BINARY_REPRESENTATION, "value is not a bonsai model",
                               "Pass the result of bonsai_train, bonsai_from_xgboost or "
                               "bonsai_from_lightgbm."},
        [MODEL_TRUNCATED] = {ERRCODE_INVALID_BINARY_REPRESENTATION, "model is truncated", restore},
        [MODEL_DAMAGED] = {ERRCODE_INVALID_BINARY_REPRESENTATION,
                           "model is damaged: its checksum does not match", restore},
        [MODEL_INVALID] = {ERRCODE_INVALID_BINARY_REPRESENTATION,
                           "model is damaged: its content is inconsistent", restore},
        [MODEL_NO_MEMORY] = {ERRCODE_OUT_OF_MEMORY, "out of memory for a model",
                             "Use a smaller model, or lower bonsai.model_cache_size."},
    };

    Assert(status != MODEL_OK);
    if (unknown_parts[status] != NULL)
        ereport(ERROR,
                (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                 errmsg("model was made by a later release of bonsai"),
                 errdetail("It has %s that this release does not know.", unknown_parts[status]),
                 errhint("Upgrade the extension, or train the model again here.")));
    ereport(ERROR, (errcode(errors[status].code), errmsg("%s", errors[status].message),
                    errhint("%s", errors[status].hint)));
}

void destroy_with_context(void (*destroy)(void *), void *object)
{
    MemoryContextCallback *callback = palloc_extended(sizeof *callback, MCXT_ALLOC_NO_OOM);

    if (callback == NULL) {
        destroy(object);
        report_model_status(MODEL_NO_MEMORY);
    }
    *callback = (MemoryContextCallback){.func = destroy, .arg = object};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
}

void check_for_interrupts(void)
{
    CHECK_FOR_INTERRUPTS();
}
