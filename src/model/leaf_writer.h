/* Writes the leaves of a document (document.h), within its limits, as a walk meets them. */
#ifndef BONSAI_MODEL_LEAF_WRITER_H
#define BONSAI_MODEL_LEAF_WRITER_H

#include "model/document.h"
#include "model/model.h"

/* Where the next leaf lies. A caller saves it before going deeper, and then puts it back. */
typedef struct LeafPlace {
    uint64_t path;
    uint64_t position; /* a hash of the indexes of the arrays around it */
    int16_t path_length;
    int16_t depth;
    bool is_in_array;
} LeafPlace;

#define KNOWN_PATHS 256

/* A path that was met before, and needs no quotes around its last key. */
typedef struct KnownPath {
    uint64_t step; /* a hash of that key and of the path before it */
    uint64_t path;
} KnownPath;

/* It starts zeroed, but for its functions and their state. */
typedef struct LeafWriter {
    /* As realloc, but it does not return without memory. The writer never frees. */
    void *(*resize)(void *bytes, size_t size);

    /* If it is set, it is shown each path but the empty one, at least once. */
    void (*see_path)(void *state, uint64_t key, const char *path, size_t length);
    void *state;

    char *bytes;
    size_t length;
    size_t capacity;
    uint64_t hash;
    bool is_cut;
    bool is_full;
    LeafPlace place;
    char path[MAX_PATH_BYTES];
    KnownPath known[KNOWN_PATHS];
} LeafWriter;

/* Each document gets memory of its own. */
void leaves_begin(LeafWriter *writer);
Document leaves_end(LeafWriter *writer);

/* Of the last document, in any order of its objects' keys; CATEGORY_MISSING if it has no leaf. */
uint64_t leaves_key(const LeafWriter *writer);

/* These return false, and the place is as it was, if the new one would be past a limit. */
bool leaves_enter_key(LeafWriter *writer, const char *key, size_t length);
bool leaves_enter_element(LeafWriter *writer, int32_t index);

void leaves_add_number(LeafWriter *writer, double number);
void leaves_add_text(LeafWriter *writer, const char *text, size_t length);
void leaves_add_moment(LeafWriter *writer, const char *text, size_t length, bool has_time,
                       const FieldValue fields[MOMENT_FIELDS]);
void leaves_add_empty(LeafWriter *writer, bool is_array);

#endif
