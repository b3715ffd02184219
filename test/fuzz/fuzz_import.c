/* A libFuzzer target for an importer: READER is read_xgboost or read_lightgbm. */
#include "exercise.h"
#include "interop/import/ubjson.h"

#ifndef READER
#define READER read_xgboost
#endif

static void import_with(const ImportOptions *options, const char *file, size_t size)
{
    Import *import = import_create(options, NULL);

    if (import_run(import, READER, file, size) == IMPORT_OK)
        exercise(import_model(import));
    import_destroy(import);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *columns[] = {"grade"};
    static const ImportOptions choices[] = {
        {.classes = CLASSES_USUAL},
        {.classes = CLASSES_NUMBERED, .rounds = ROUNDS_BEST},
        {.has_missing = true,
         .missing = 1,
         .has_pandas_categories = true,
         .pandas_categories = {1, columns}},
    };
    char *file = calloc(size + 1, 1);

    memcpy(file, data, size);
#ifdef ONLY_UBJSON
    /* Refused inputs stay out of the corpus, which would otherwise drift towards JSON. */
    if (!is_ubjson_object(file, size)) {
        free(file);
        return -1;
    }
#endif
    /* The size chooses the options, so that a seed can be a plain file. */
    import_with(&choices[size % (sizeof choices / sizeof *choices)], file, size);
    free(file);
    return 0;
}
