/* Writes the leaves of a document (model/document.h), within its limits. */
#ifndef BONSAI_COLUMNS_LEAVES_H
#define BONSAI_COLUMNS_LEAVES_H

#include "lib/stringinfo.h"

#include "columns/calendar.h"
#include "common/utf8.h"
#include "model/document.h"

/* Where the next leaf lies. A caller saves it before going deeper, and then puts it back. */
typedef struct LeafPlace {
    uint64 path;
    uint64 position; /* a hash of the indexes of the arrays around it */
    int16 path_length;
    int16 depth;
    bool is_in_array;
} LeafPlace;

typedef struct LeafWriter {
    Zone zone;

    /* If it is set, it is shown the path of each leaf that has one. */
    void (*see_path)(void *state, uint64 key, Utf8Text path);
    void *state;

    StringInfoData bytes;
    uint64 hash;
    bool is_cut;
    bool is_full;
    LeafPlace place;
    char path[MAX_PATH_BYTES];
} LeafWriter;

/* The document lies in CurrentMemoryContext. */
void leaves_begin(LeafWriter *writer);
Document leaves_end(LeafWriter *writer);

/* Of the last document, whatever the order of its objects' keys; CATEGORY_MISSING if it is empty.
 */
uint64 leaves_key(const LeafWriter *writer);

/* These return false, and the place is as it was, if the new one would be past a limit. */
bool leaves_enter_key(LeafWriter *writer, Utf8Text key);
bool leaves_enter_element(LeafWriter *writer, int32 index);

void leaves_add_number(LeafWriter *writer, double number);
void leaves_add_text(LeafWriter *writer, Utf8Text text);
void leaves_add_empty(LeafWriter *writer, bool is_array);

/* An ISO 8601 date or timestamp, perhaps between blanks. */
bool text_moment(Utf8Text text, Moment *moment);

#endif
