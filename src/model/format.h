/* What the writer and the loader of stored models share. docs/model-format.md has the layout. */
#ifndef BONSAI_MODEL_FORMAT_H
#define BONSAI_MODEL_FORMAT_H

#include "model/model.h"

#define LATEST_MODEL_FORMAT 2

#define MODEL_MAGIC "BONSAI"
#define MODEL_MAGIC_BYTES 6
#define MODEL_FORMAT_AT 6
#define MODEL_LENGTH_AT 8
#define MODEL_HASH_AT 16
#define MODEL_HASH_BYTES 16
#define MODEL_HEADER_BYTES 32

/* In format 2 a section starts with a varint, twice its tag plus this bit, and then its length. */
#define SECTION_OPTIONAL 1
#define SECTION_LENGTH_BYTES 4

/* How many of each release 1.0 knows. These never change: any more need format 2. */
#define FORMAT_1_OBJECTIVES 10
#define FORMAT_1_METRICS 9
#define FORMAT_1_COLUMN_KINDS 6
#define FORMAT_1_OPERATORS 3

/* The shortest of these that is exact is used for a number. */
typedef enum NumberForm {
    FORM_DOUBLE = 0,
    FORM_FLOAT = 1,
    FORM_WHOLE = 2 /* a varint */
} NumberForm;

/*
 * Writes a model in the earliest format, from `least_format` on, that can hold it, and returns the
 * length. With NULL for `bytes` it only measures.
 */
size_t model_write(const Model *model, int32_t least_format, uint8_t *bytes);

/* The hash that the header of these bytes, at least MODEL_HEADER_BYTES of them, should hold. */
void model_hash(const uint8_t *bytes, size_t length, int32_t format,
                uint8_t hash[MODEL_HASH_BYTES]);

/* Writes the header for the body that follows it. */
void model_seal(uint8_t *bytes, size_t length, int32_t format);

#endif
