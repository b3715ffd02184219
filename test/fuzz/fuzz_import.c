/* A libFuzzer target for an importer: READER is read_xgboost or read_lightgbm. */
#include "exercise.h"
#include "interop/import/import.h"

#ifndef READER
#define READER read_xgboost
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const ImportOptions options = {0};
    char *text = calloc(size + 1, 1);
    Import *import = import_create(&options, NULL);

    memcpy(text, data, size);
    if (import_run(import, READER, text, size) == IMPORT_OK)
        exercise(import_model(import));
    import_destroy(import);
    free(text);
    return 0;
}
