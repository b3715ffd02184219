/* UBJSON (draft 12), the binary form in which XGBoost saves its JSON by default. */
#ifndef BONSAI_INTEROP_IMPORT_UBJSON_H
#define BONSAI_INTEROP_IMPORT_UBJSON_H

#include "interop/import/builder.h"

/* Whether the file begins as an object does in UBJSON, which no text of JSON does. */
bool is_ubjson_object(const char *file, size_t length);

/* The same value as a text of JSON, in the import's scratch memory. */
const char *ubjson_to_json(Import *import, const char *file, size_t length);

#endif
