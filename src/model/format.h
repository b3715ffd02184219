/* What the writer and the loader of stored models share. docs/model-format.md has the layout. */
#ifndef BONSAI_MODEL_FORMAT_H
#define BONSAI_MODEL_FORMAT_H

#include "model/model.h"

#define MODEL_MAGIC "BONSAI"
#define MODEL_MAGIC_BYTES 6
#define MODEL_FORMAT_AT 6
#define MODEL_LENGTH_AT 8
#define MODEL_HASH_AT 16
#define MODEL_HASH_BYTES 16
#define MODEL_HEADER_BYTES 32

/* The shortest of these that is exact is used for a number. */
typedef enum NumberForm {
    FORM_DOUBLE = 0,
    FORM_FLOAT = 1,
    FORM_WHOLE = 2 /* a varint */
} NumberForm;

/* A node's first byte. */
#define NODE_IS_SPLIT 0x01
#define NODE_MISSING_LEFT 0x02
#define NODE_HAS_LEFT 0x04 /* else its children follow those of the split before it */
#define NODE_FLOAT_GAIN 0x08
#define NODE_COVER_SHIFT 4
#define NODE_NUMBER_SHIFT 6 /* the form of the threshold, or of a leaf's value */
#define FORM_MASK 3

/* The hash that the header of these bytes, at least MODEL_HEADER_BYTES of them, should hold. */
void model_hash(const uint8_t *bytes, size_t length, uint8_t hash[MODEL_HASH_BYTES]);

/* Writes the header for the body that follows it. */
void model_seal(uint8_t *bytes, size_t length);

#endif
