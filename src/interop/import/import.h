/*
 * Reads the models of other libraries from untrusted text. This folder includes no PostgreSQL
 * header, so that it can be fuzzed on its own.
 */
#ifndef BONSAI_INTEROP_IMPORT_IMPORT_H
#define BONSAI_INTEROP_IMPORT_IMPORT_H

#include "model/model.h"

typedef enum ImportStatus {
    IMPORT_OK,
    IMPORT_MALFORMED,
    IMPORT_UNSUPPORTED, /* sound, but a bonsai model cannot hold it exactly */
    IMPORT_NO_MEMORY
} ImportStatus;

/* One attempt, which owns all of its memory and the resulting model. */
typedef struct Import Import;

typedef void (*ImportReader)(Import *import, const char *text);

/* The readers. Their text is UTF-8, and terminated. */
void read_xgboost(Import *import, const char *text);
void read_lightgbm(Import *import, const char *text);

/* NULL without memory. `poll`, if not NULL, is called between trees, and need not return. */
Import *import_create(void (*poll)(void));
void import_destroy(Import *import);

/* May be called once. */
ImportStatus import_run(Import *import, ImportReader reader, const char *text);

/* After IMPORT_OK: a model that passes model_check. */
Model *import_model(const Import *import);

/* After a failure, the reason; after success, something that the user should know, or "". */
const char *import_message(const Import *import);

#endif
