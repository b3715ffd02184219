/* What must hold of the tokeniser and of the writer of leaves for any input, random or fuzzed. */
#ifndef BONSAI_TEST_DOCUMENT_RULES_H
#define BONSAI_TEST_DOCUMENT_RULES_H

#include <math.h>
#include <stdlib.h>

#include "model/check.h"
#include "model/leaf_writer.h"
#include "model/tokeniser.h"

#define MOST_LISTED_BYTES (1 << 20)
#define MOST_STEPS 4096

/* Terms, each followed by a bar. Those past the room are left out. */
typedef struct Terms {
    char list[MOST_LISTED_BYTES];
    size_t length;
    bool are_sound;
} Terms;

static inline void list_term(void *state, const char *term, size_t length, bool is_pair)
{
    Terms *terms = state;
    char *copy = terms->list + terms->length;

    if (terms->length + length + 2 > sizeof terms->list)
        return;
    memcpy(copy, term, length);
    copy[length] = '\0';
    terms->are_sound &= length > 0 && strlen(copy) == length && is_utf8(copy) &&
                        length <= (is_pair ? 2 * MAX_WORD_BYTES + 1 : MAX_WORD_BYTES) &&
                        strcspn(copy, is_pair ? "|.AZ" : "|.AZ ") == length;
    memcpy(copy + length, "|", 2);
    terms->length += length + 1;
}

static inline const char *list_terms(Terms *terms, const char *text, size_t length)
{
    terms->list[terms->length = 0] = '\0';
    terms->are_sound = true;
    terms->are_sound &= visit_words(text, length, list_term, terms);
    return terms->list;
}

/* Terms are short lowercase UTF-8, and neither ASCII's case nor blanks at the ends change them. */
static inline bool tokeniser_holds(const char *text, size_t length)
{
    static Terms given;
    static Terms changed;
    char *shouted = malloc(length + 2);

    shouted[0] = shouted[length + 1] = ' ';
    for (size_t i = 0; i < length; i++)
        shouted[i + 1] = (char)(text[i] >= 'a' && text[i] <= 'z' ? text[i] - 'a' + 'A' : text[i]);
    list_terms(&given, text, length);
    list_terms(&changed, shouted, length + 2);
    free(shouted);
    return given.are_sound && strcmp(given.list, changed.list) == 0;
}

/* A leaf that a walk has added. Its path is built without limits, and without the writer. */
typedef struct Added {
    uint64_t path;
    const char *text; /* NULL for a number */
    size_t length;
    double number;
    bool is_in_array;
} Added;

typedef struct Walk {
    const uint8_t *next; /* its instructions */
    const uint8_t *end;
    LeafWriter writer;
    char path[(MAX_DOCUMENT_DEPTH + 1) * (2 * UINT8_MAX + 3)];
    Added added[MOST_STEPS];
    int32_t count;
    bool passed_a_limit;
    bool is_sound;
} Walk;

static inline Document take_text(Walk *walk)
{
    const size_t wanted = walk->next < walk->end ? *walk->next++ : 0;
    const size_t left = (size_t)(walk->end - walk->next);
    const Document text = {(const char *)walk->next, wanted < left ? wanted : left};

    walk->next += text.length;
    return text;
}

static inline size_t append_key(char *path, size_t length, Document key)
{
    const bool is_quoted =
        key.length == 0 || memchr(key.bytes, '.', key.length) || memchr(key.bytes, '"', key.length);

    if (length > 0)
        path[length++] = '.';
    if (is_quoted)
        path[length++] = '"';
    for (size_t i = 0; i < key.length; i++)
        for (int copy = 0; copy <= (key.bytes[i] == '"'); copy++)
            path[length++] = key.bytes[i];
    if (is_quoted)
        path[length++] = '"';
    return length;
}

/* Each instruction adds a text or a number, enters a key or an element, or leaves this level. */
static inline void walk_level(Walk *walk, size_t path_length, int depth, bool is_in_array)
{
    LeafWriter *writer = &walk->writer;
    const LeafPlace place = writer->place;

    while (walk->next < walk->end && walk->count < MOST_STEPS) {
        const int step = *walk->next++ % 5;
        const Document text = step < 3 ? take_text(walk) : (Document){"", 0};
        Added leaf = {category_key(walk->path, path_length), .is_in_array = is_in_array};

        if (step == 4 && depth > 0)
            return;
        if (step == 0) {
            leaves_add_text(writer, leaf.text = text.bytes, leaf.length = text.length);
            walk->added[walk->count++] = leaf;
        } else if (step == 1) {
            memcpy(&leaf.number, text.bytes, text.length < 8 ? text.length : 8);
            leaves_add_number(writer, leaf.number);
            walk->added[walk->count++] = leaf;
        } else if (step < 4) {
            const size_t longer =
                step == 2 ? append_key(walk->path, path_length, text) : path_length;
            const bool fits = longer <= MAX_PATH_BYTES && depth < MAX_DOCUMENT_DEPTH;

            walk->is_sound &= fits == (step == 2 ? leaves_enter_key(writer, text.bytes, text.length)
                                                 : leaves_enter_element(writer, 0));
            walk->passed_a_limit |= !fits;
            if (fits)
                walk_level(walk, longer, depth + 1, is_in_array || step == 3);
            writer->place = place;
        }
    }
}

static inline bool leaf_is(const DocumentLeaf *leaf, const Added *added)
{
    if (leaf->head.path != added->path || leaf->head.is_in_array != added->is_in_array)
        return false;
    if (added->text == NULL)
        return leaf->head.kind == LEAF_NUMBER &&
               (isnan(added->number) ? isnan(leaf->head.number)
                                     : leaf->head.number == added->number);
    return leaf->head.kind == LEAF_TEXT && leaf->head.length == added->length &&
           memcmp(leaf->text, added->text, added->length) == 0 &&
           leaf->head.key == category_key(added->text, added->length);
}

/* Reading gives back what the walk added, and says whether it passed a limit. */
static inline bool walk_holds(const uint8_t *instructions, size_t length)
{
    static Walk walk;
    DocumentLeaf leaf;

    /* The writer keeps the paths that it knows from one walk to the next, as it does in a scan. */
    walk.writer.resize = realloc;
    walk.next = instructions;
    walk.end = instructions + length;
    walk.count = 0;
    walk.passed_a_limit = false;
    walk.is_sound = true;
    leaves_begin(&walk.writer);
    walk_level(&walk, 0, 0, false);

    Document document = leaves_end(&walk.writer);
    bool holds = walk.is_sound;
    for (int32_t i = 0; i < walk.count; i++)
        holds = holds && next_leaf(&document, &leaf) && leaf_is(&leaf, &walk.added[i]);
    if (walk.passed_a_limit)
        holds = holds && next_leaf(&document, &leaf) && leaf.head.kind == LEAF_CUT;
    free(walk.writer.bytes);
    return holds && document.length == 0;
}

#endif
