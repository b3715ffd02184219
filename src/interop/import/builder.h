/* What the readers of both formats build a model with. A failure does not return to them. */
#ifndef BONSAI_INTEROP_IMPORT_BUILDER_H
#define BONSAI_INTEROP_IMPORT_BUILDER_H

#include <setjmp.h>

#include "interop/import/import.h"

#define MOST_NOTICES 8

typedef struct PeerColumn {
    const char *name;
    bool is_category;
    int32_t name_count; /* of categories, by the peer's code; with none, the codes are the names */
    const char **names;
} PeerColumn;

typedef struct PeerNode {
    ModelNode node; /* `feature` is a column, and `left` an index among the peer's nodes */
    int32_t right;
    bool zero_is_missing;
    bool tests_codes;
    bool codes_go_left; /* and all other categories the other way */
    int32_t code_count;
    const int32_t *codes; /* in the import's scratch memory; NULL if they are a run */
    int32_t first_code;   /* of that run */
} PeerNode;

typedef struct CategorySplit CategorySplit;

struct Import {
    jmp_buf on_failure;
    ImportStatus status;
    ImportMessage failure;
    int32_t notice_count;
    ImportMessage notices[MOST_NOTICES];
    const ImportOptions *options;
    void (*poll)(void);

    Model *model;
    Model *scratch;     /* an empty model, for its allocator */
    Model *tree_memory; /* the same, emptied after each tree */

    PeerColumn *columns;
    bool has_missing_code; /* whether the sentinel can be a category's code */
    int32_t missing_code;
    CategorySplit **category_splits; /* a list for each column */
};

void import_fail(Import *import, ImportStatus status, const char *format, ...)
    __attribute__((noreturn, format(printf, 3, 4)));

/* The same, where the usual hint for that status would not help. */
void import_fail_with_hint(Import *import, ImportStatus status, const char *hint,
                           const char *format, ...) __attribute__((noreturn, format(printf, 4, 5)));

/* Each place that calls it does so at most once. */
void import_notify(Import *import, const char *hint, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void import_poll(Import *import);

/* From import->model, ->scratch or ->tree_memory. Zeroed. */
void *import_allocate(Import *import, Model *memory, size_t count, size_t size);
const char *import_copy_text(Import *import, const char *text, size_t length);

/* Checks that a number from the file is whole and within bounds; `what` names it if not. */
int32_t import_integer(Import *import, double number, int32_t least, int32_t most,
                       const char *what);

/* Classes are called 0, 1 and so on. The base scores start at zero. */
void import_set_objective(Import *import, Objective objective, double output_count);

/* Makes import->columns, with names like `prefix`0. The reader may then change them. */
void import_begin_columns(Import *import, double count, const char *prefix);

/* Makes the model's columns from import->columns, and room for the trees. */
void import_begin_trees(Import *import, bool single_precision, int32_t tree_count);

/* Between import_begin_trees and the first tree: makes a value missing in every column. */
void import_set_sentinel(Import *import, float sentinel);

/* The root is first. Nodes that it does not lead to are ignored. Empties tree_memory. */
void import_add_tree(Import *import, int32_t output, PeerNode *nodes, int32_t node_count);

#endif
