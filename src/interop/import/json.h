/*
 * Reads JSON in place. PostgreSQL's parser cannot run outside a server, refuses the NaN and
 * Infinity that XGBoost writes, and builds a tree many times the size of a large model's text.
 *
 * A value is a pointer to its first character, in a text that json_check has accepted. A value of
 * the wrong type, or an absent one (NULL), fails the import; `what` names it in the message.
 */
#ifndef BONSAI_INTEROP_IMPORT_JSON_H
#define BONSAI_INTEROP_IMPORT_JSON_H

#include "interop/import/builder.h"

#define JSON_MOST_NESTING 32

typedef const char *Json;

/* The text must be one value, with nothing but white space around it. */
Json json_check(Import *import, const char *text);

/* The same, but NULL for a text that is not JSON. */
Json json_if_sound(const char *text);

/* NULL if `object` is NULL, is not an object, or lacks the key. */
Json json_find(Json object, const char *key);
Json json_member(Import *import, Json object, const char *key);

/* An array's elements; NULL after the last. */
Json json_first(Import *import, Json array, const char *what);
Json json_next(Json element);
int32_t json_length(Import *import, Json array, const char *what);

/* In the model's memory. */
const char *json_string(Import *import, Json value, const char *what);

/* Takes true and false too, and a number in a string. */
double json_number(Import *import, Json value, const char *what);

/* The same, rounded straight to a float. */
float json_float(Import *import, Json value, const char *what);

/* The name of a category: a string, or the text that a number or a boolean has in PostgreSQL. */
const char *json_category(Import *import, Json value);

#endif
