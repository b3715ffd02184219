/* The options of bonsai_from_xgboost and bonsai_from_lightgbm. */
#ifndef BONSAI_INTEROP_IMPORT_OPTIONS_H
#define BONSAI_INTEROP_IMPORT_OPTIONS_H

#include "utils/jsonb.h"

#include "interop/import/import.h"

/* `json` may be NULL. `keys`, separated by spaces, are those that apply to the peer. */
ImportOptions *import_options_read(Jsonb *json, const char *peer, const char *keys);

#endif
