/* Builds a jsonb object from a model's UTF-8 texts and numbers. */
#ifndef BONSAI_COMMON_JSONB_BUILDER_H
#define BONSAI_COMMON_JSONB_BUILDER_H

#include "utils/jsonb.h"

/* Starts as {0}. */
typedef struct JsonbBuilder {
    JsonbParseState *state;
} JsonbBuilder;

/* `key` is NULL for the outermost object and for the elements of an array. */
void builder_open_object(JsonbBuilder *builder, const char *key);
void builder_open_array(JsonbBuilder *builder, const char *key);
void builder_close_object(JsonbBuilder *builder);
void builder_close_array(JsonbBuilder *builder);

/* A NULL text, and a number that is not finite, become null. */
void builder_add_text(JsonbBuilder *builder, const char *key, const char *text);
void builder_add_number(JsonbBuilder *builder, const char *key, double number);
void builder_add_jsonb(JsonbBuilder *builder, const char *key, Jsonb *container);

/* Closes the outermost object. */
Jsonb *builder_finish(JsonbBuilder *builder);

#endif
