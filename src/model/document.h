/*
 * A *document* is a value whose shape only the data can tell, such as a jsonb, an array of tags or
 * a text. Whatever its type, it is first flattened into a list of *leaves*, each a scalar with its
 * path. Training and scoring both start from that list, so they cannot read a value differently.
 *
 * A path is the keys that lead to a leaf, joined by dots. Arrays add nothing to it: all of their
 * elements share one path. The value itself has the empty path.
 *
 * Leaves travel between programs of one build and are never stored, so their layout is free to
 * change. A large table's go through a temporary file, so it is compact: a byte of kind and flags,
 * the path's key, and then the value.
 */
#ifndef BONSAI_MODEL_DOCUMENT_H
#define BONSAI_MODEL_DOCUMENT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "model/category.h"

/* What lies past any of these is left out of a document. */
#define MAX_LEAF_TEXT (32 * 1024)
#define MAX_PATH_BYTES 255
#define MAX_DOCUMENT_DEPTH 16
#define MAX_CONTAINER_ITEMS 4096
#define MAX_DOCUMENT_BYTES (512 * 1024)

typedef enum LeafKind {
    LEAF_NUMBER, /* also a boolean, as 0 or 1, and a null in an array, as NaN */
    LEAF_TEXT,
    LEAF_MOMENT, /* a text that is an ISO 8601 date or timestamp */
    LEAF_EMPTY,  /* an array or object with nothing in it */
    LEAF_CUT     /* the last leaf of a document that passed a limit */
} LeafKind;

/* The fields of a COLUMN_TIMESTAMPTZ. Only PostgreSQL knows the rules of time zones. */
#define MOMENT_FIELDS 5

typedef struct LeafHeader {
    uint64_t path; /* category_key of the path */
    union {
        double number;
        uint64_t key; /* category_key of the whole text */
    };
    uint16_t length; /* of the text, which follows; then a moment has its fields, as doubles */
    uint8_t kind;
    bool is_in_array;
    bool has_time; /* a moment that is more than a date */
} LeafHeader;

/* In a leaf's first byte, above its kind. */
enum {
    LEAF_KIND_BITS = 7,
    LEAF_IN_ARRAY = 8,
    LEAF_HAS_TIME = 16,
    LEAF_IS_SHORT = 32 /* a number is a float; a text has one byte of length, and no key */
};

typedef struct DocumentLeaf {
    LeafHeader head;
    const char *text; /* UTF-8, not terminated */
} DocumentLeaf;

typedef struct Document {
    const char *bytes;
    size_t length;
} Document;

static inline bool leaf_has_text(const DocumentLeaf *leaf)
{
    return leaf->head.kind == LEAF_TEXT || leaf->head.kind == LEAF_MOMENT;
}

/* Takes the first leaf off the document. */
bool next_leaf(Document *rest, DocumentLeaf *leaf);

/* The longest start of a UTF-8 text that has at most `most` bytes and no part of a character. */
static inline size_t utf8_prefix_length(const char *text, size_t length, size_t most)
{
    if (length <= most)
        return length;
    while (most > 0 && (text[most] & 0xC0) == 0x80)
        most--;
    return most;
}

typedef enum NumberSpelling {
    SPELLS_NO_NUMBER,
    SPELLS_NUMBER,
    SPELLS_CODE /* with a leading zero, or more digits than a double holds */
} NumberSpelling;

/* Reads a decimal number as exports write it, as in " -1,234.5", "$12" or "7%". */
NumberSpelling text_number(const char *text, size_t length, double *number);

/* A number's own value, or that of a text that spells one; otherwise NaN. */
double leaf_number(const DocumentLeaf *leaf);

#endif
