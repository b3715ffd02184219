/*
 * A flag reaches a model in many spellings: PostgreSQL casts it to "true" and prints it as "t",
 * pandas writes "True", and other tables hold 1. A spelling that the model does not know stands
 * for one that it does.
 *
 * That must not turn an unseen 0 into the "F" of "F" and "M", nor an unseen "t" into shop 1 of 50.
 * So the column has to look like a flag: it has few other categories, such as "unknown", and if it
 * has any, then also both truth values or a whole word for one.
 */
#include "postgres.h"

#include "predict/truth_values.h"

#define SPELLINGS 7
#define WHOLE_WORDS 3 /* they come first */
#define MOST_OTHERS 2
#define MOST_CATEGORIES (2 * SPELLINGS + MOST_OTHERS)

static const char *const spellings[2][SPELLINGS] = {
    {"false", "False", "FALSE", "f", "F", "0", "0.0"},
    {"true", "True", "TRUE", "t", "T", "1", "1.0"},
};

struct TruthValues {
    uint64 trained[2]; /* false and true, or CATEGORY_MISSING */
    int count;
    uint64 given[2 * SPELLINGS];
    uint64 meant[2 * SPELLINGS];
};

static bool has_key(const uint64 *keys, int32 count, uint64 key)
{
    for (int32 i = 0; i < count; i++)
        if (keys[i] == key)
            return true;
    return false;
}

static uint64 spelling_key(int truth, int spelling)
{
    return category_key(spellings[truth][spelling], strlen(spellings[truth][spelling]));
}

TruthValues *truth_values_of_keys(const uint64 *keys, int32 count)
{
    TruthValues values = {0};
    int32 others = count;
    bool has_word = false;

    for (int truth = 0; truth < 2; truth++) {
        for (int i = SPELLINGS - 1; i >= 0; i--) {
            if (has_key(keys, count, spelling_key(truth, i))) {
                values.trained[truth] = spelling_key(truth, i);
                has_word |= i < WHOLE_WORDS;
                others--;
            }
        }
        for (int i = 0; values.trained[truth] != CATEGORY_MISSING && i < SPELLINGS; i++) {
            if (!has_key(keys, count, spelling_key(truth, i))) {
                values.given[values.count] = spelling_key(truth, i);
                values.meant[values.count++] = values.trained[truth];
            }
        }
    }

    const bool has_both =
        values.trained[0] != CATEGORY_MISSING && values.trained[1] != CATEGORY_MISSING;
    if (values.count == 0 || others > (has_both || has_word ? MOST_OTHERS : 0))
        return NULL;
    return memcpy(palloc(sizeof values), &values, sizeof values);
}

/* False if the key is one too many for a flag. */
static bool add_key(uint64 *keys, int32 *count, uint64 key)
{
    if (has_key(keys, *count, key))
        return true;
    if (*count == MOST_CATEGORIES)
        return false;
    keys[(*count)++] = key;
    return true;
}

TruthValues *truth_values_of_column(const KnownCategories *known)
{
    uint64 keys[MOST_CATEGORIES];
    int32 count = 0;
    const ListCell *cell;

    foreach (cell, known->dictionaries) {
        const Dictionary *dictionary = lfirst(cell);

        for (int32 i = 0; i < dictionary->count; i++)
            if (!add_key(keys, &count, dictionary->keys[i]))
                return NULL;
    }
    for (int32 i = 0; known->profile != NULL && i < known->profile->edge_count; i++)
        if (!add_key(keys, &count, known->profile->edges[i].key))
            return NULL;
    return count > 0 ? truth_values_of_keys(keys, count) : NULL;
}

uint64 truth_value_as_trained(const TruthValues *values, uint64 key)
{
    /* One test that nearly always passes, where two would each be a coin toss. */
    if (likely((key == values->trained[0]) | (key == values->trained[1])))
        return key;
    for (int i = 0; i < values->count; i++)
        if (values->given[i] == key)
            return values->meant[i];
    return key;
}
