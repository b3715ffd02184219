/* The categories that a model knows of each column. */
#ifndef BONSAI_PREDICT_CATEGORIES_H
#define BONSAI_PREDICT_CATEGORIES_H

#include "nodes/pg_list.h"

#include "model/model.h"

/*
 * A continued model has a dictionary from each training. For a column that no tree tests, a model
 * may have keys without texts, or only the keys in the column's profile.
 */
typedef struct KnownCategories {
    List *dictionaries;           /* none of them empty */
    const ColumnProfile *profile; /* or NULL */
} KnownCategories;

/* Palloc'd; one for each column, and empty for those that are not categories. */
KnownCategories *known_categories(const Model *model);

/* An empty one if there is none. */
const Dictionary *largest_dictionary(const KnownCategories *known);

bool category_is_known(const KnownCategories *known, uint64 key);

/* UTF-8, or NULL if the model does not keep it. */
const char *category_text(const KnownCategories *known, uint64 key);
const char *dictionary_text(const Dictionary *dictionary, int32 code);

#endif
