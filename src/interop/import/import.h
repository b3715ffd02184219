/*
 * Reads the models of other libraries from untrusted files. This folder includes no PostgreSQL
 * header, so that it can be fuzzed on its own. All text is UTF-8.
 */
#ifndef BONSAI_INTEROP_IMPORT_IMPORT_H
#define BONSAI_INTEROP_IMPORT_IMPORT_H

#include "model/model.h"

typedef enum ImportStatus {
    IMPORT_OK,
    IMPORT_MALFORMED,
    IMPORT_UNSUPPORTED, /* sound, but a bonsai model cannot hold it exactly */
    IMPORT_BAD_OPTION,  /* an option does not suit this file */
    IMPORT_NO_MEMORY
} ImportStatus;

typedef struct NameList {
    int32_t count;
    const char **names;
} NameList;

typedef enum ImportClasses {
    CLASSES_USUAL, /* the file's if they are numbers, and otherwise 0, 1 and so on */
    CLASSES_SAVED,
    CLASSES_NUMBERED,
    CLASSES_GIVEN
} ImportClasses;

typedef enum ImportRounds {
    ROUNDS_USUAL, /* all, with a notice if an earlier one was the best */
    ROUNDS_ALL,
    ROUNDS_BEST
} ImportRounds;

/* Zeroed, they ask for nothing. They must last as long as the Import. */
typedef struct ImportOptions {
    ImportClasses classes;
    NameList class_names; /* CLASSES_GIVEN */
    ImportRounds rounds;
    bool has_missing; /* XGBoost's: the number that stood for a missing value, or NaN */
    float missing;
    bool has_pandas_categories; /* LightGBM's: the features that were of pandas' type "category" */
    NameList pandas_categories;
} ImportOptions;

typedef struct ImportMessage {
    char text[512];
    const char *hint; /* or NULL */
} ImportMessage;

/* One attempt, which owns all of its memory and the resulting model. */
typedef struct Import Import;

/* A zero byte follows the file's `length` bytes. */
typedef void (*ImportReader)(Import *import, const char *file, size_t length);

void read_xgboost(Import *import, const char *file, size_t length); /* JSON or UBJSON */
void read_lightgbm(Import *import, const char *file, size_t length);

/* NULL without memory. `poll`, if not NULL, is called now and then, and need not return. */
Import *import_create(const ImportOptions *options, void (*poll)(void));
void import_destroy(Import *import);

/* May be called once. */
ImportStatus import_run(Import *import, ImportReader reader, const char *file, size_t length);

/* After IMPORT_OK: a model that passes model_check. */
Model *import_model(const Import *import);

/* After IMPORT_OK: what the user should know. NULL after the last. */
const ImportMessage *import_notice(const Import *import, int32_t index);

/* After a failure. */
const ImportMessage *import_failure(const Import *import);

#endif
