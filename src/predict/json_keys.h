/* What the keys of JSON rows stand for. */
#ifndef BONSAI_PREDICT_JSON_KEYS_H
#define BONSAI_PREDICT_JSON_KEYS_H

#include "predict/row_forms.h"

typedef enum KeyKind {
    KEY_UNKNOWN,
    KEY_UNWANTED, /* the model's label, weight or group, where the shape has no use for it */
    KEY_NEAR,     /* perhaps meant for a column, but not taken for it */
    KEY_ALIKE,    /* a column's name, but for case or underscores */
    KEY_EXACT
} KeyKind;

typedef struct KeyMeaning {
    KeyKind kind;
    int32 column; /* of the shape, from KEY_NEAR on; the first, if several have one name */
} KeyMeaning;

typedef struct JsonKeys JsonKeys;

/* It lives in the shape's context. */
JsonKeys *json_keys_create(const RowShape *shape);

/* The key is in the server's encoding. */
KeyMeaning json_key_meaning(JsonKeys *keys, const RowShape *shape, const char *key, int length);

#endif
