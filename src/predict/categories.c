#include "postgres.h"

#include "model/feature.h"
#include "predict/categories.h"

KnownCategories *known_categories(const Model *model)
{
    KnownCategories *columns = palloc0(model->column_count * sizeof *columns);

    for (int32 i = 0; model->profiles != NULL && i < model->column_count; i++)
        if (model->columns[i].kind == COLUMN_CATEGORY)
            columns[i].profile = &model->profiles[i];
    for (int32 i = 0; i < model->feature_count; i++) {
        const ModelFeature *feature = &model->features[i];

        if (feature_is_coded(feature) &&
            model->columns[feature_column(model, feature)].kind == COLUMN_CATEGORY &&
            model->dictionaries[feature->dictionary].count > 0) {
            KnownCategories *known = &columns[feature_column(model, feature)];

            known->dictionaries = list_append_unique_ptr(known->dictionaries,
                                                         &model->dictionaries[feature->dictionary]);
        }
    }
    return columns;
}

const Dictionary *largest_dictionary(const KnownCategories *known)
{
    static const Dictionary empty = {0};
    const Dictionary *largest = &empty;
    const ListCell *cell;

    foreach (cell, known->dictionaries)
        if (((const Dictionary *)lfirst(cell))->count > largest->count)
            largest = lfirst(cell);
    return largest;
}

bool category_is_known(const KnownCategories *known, uint64 key)
{
    const ListCell *cell;

    foreach (cell, known->dictionaries) {
        const Dictionary *dictionary = lfirst(cell);

        if (dictionary_code(dictionary, key) < dictionary->count)
            return true;
    }
    for (int32 i = 0; known->profile != NULL && i < known->profile->edge_count; i++)
        if (known->profile->edges[i].key == key)
            return true;
    return false;
}

/* A text that is not kept is stored as an empty one, with the key of another. */
const char *dictionary_text(const Dictionary *dictionary, int32 code)
{
    const char *text = dictionary->texts[code];

    return text[0] != '\0' || dictionary->keys[code] == category_key("", 0) ? text : NULL;
}

const char *category_text(const KnownCategories *known, uint64 key)
{
    const ListCell *cell;

    foreach (cell, known->dictionaries) {
        const Dictionary *dictionary = lfirst(cell);
        const int32 code = dictionary_code(dictionary, key);

        if (code < dictionary->count && dictionary_text(dictionary, code) != NULL)
            return dictionary->texts[code];
    }
    return NULL;
}
