/*
 * A report is passed around more freely than the rows, so it must not list e-mail addresses or
 * customers' names. A category is named only if many rows have it, both in number and as a share,
 * and its column is not one of individuals.
 */
#include "postgres.h"

#include <math.h>

#include "evaluate/report/privacy.h"

#define FEWEST_ROWS 10
#define LEAST_SHARE 0.005

/* An imported model does not know how common a value is, only how many there are. */
#define MOST_UNCOUNTED_CATEGORIES 32

static bool is_handful(const Model *model, const ColumnProfile *profile, int32 edge)
{
    return rint(profile->shares[edge] * (1 - profile->null_rate) * (double)model->rows) <
           FEWEST_ROWS;
}

/* Whether most rows have a value that only a handful have. */
static bool is_nearly_unique(const Model *model, const KnownCategories *known)
{
    const ColumnProfile *profile = known->profile;
    const int32 others = largest_dictionary(known)->count - profile->edge_count;
    double rare = 0;

    for (int32 i = 0; i < profile->edge_count; i++)
        rare += is_handful(model, profile, i) ? profile->shares[i] : 0;
    /* The values outside the profile are rarer than those in it, or too rare for a dictionary. */
    if (rare > 0 || others <= 0)
        rare += profile->shares[profile->edge_count];
    return rare > 0.5;
}

static bool is_named(const char *name, const char *column)
{
    return name != NULL && strcmp(name, column) == 0;
}

/* Whether training found, or was told, that the column says whose row it is. */
static bool names_entities(const Diagnosis *diagnosis, const char *column)
{
    for (int32 i = 0; i < diagnosis->finding_count; i++) {
        const Finding *finding = &diagnosis->findings[i];

        if (is_named(finding->column, column) &&
            (strcmp(finding->kind, "entities") == 0 || strcmp(finding->kind, "identifier") == 0))
            return true;
    }
    return is_named(diagnosis->split_by, column);
}

static int by_falling_share(const void *left, const void *right, void *shares)
{
    const int32 a = *(const int32 *)left;
    const int32 b = *(const int32 *)right;
    const double *share = shares;

    return share[a] != share[b] ? (share[a] < share[b]) - (share[a] > share[b]) : a - b;
}

static int32 commonest_categories(const Model *model, const KnownCategories *known,
                                  FieldValue *values, int32 most)
{
    const ColumnProfile *profile = known->profile;
    int32 *edges = palloc(profile->edge_count * sizeof *edges);
    int32 count = 0;

    for (int32 i = 0; i < profile->edge_count; i++)
        if (!is_handful(model, profile, i) && profile->shares[i] >= LEAST_SHARE &&
            category_text(known, profile->edges[i].key) != NULL)
            edges[count++] = i;
    qsort_arg(edges, count, sizeof *edges, by_falling_share, profile->shares);
    for (int32 i = 0; i < Min(count, most); i++)
        values[i] = profile->edges[edges[i]];
    return Min(count, most);
}

int32 nameable_categories(const Model *model, int32 column, const KnownCategories *known,
                          FieldValue *values, int32 most)
{
    const Dictionary *dictionary = largest_dictionary(known);
    int32 count = 0;

    if (names_entities(&model->diagnosis, model->columns[column].name))
        return 0;
    if (known->profile != NULL)
        return is_nearly_unique(model, known) ? 0
                                              : commonest_categories(model, known, values, most);
    if (dictionary->count > MOST_UNCOUNTED_CATEGORIES)
        return 0;
    for (int32 code = 0; code < dictionary->count && count < most; code++)
        if (dictionary_text(dictionary, code) != NULL)
            values[count++].key = dictionary->keys[code];
    return count;
}

bool is_nameable_part(const Model *model, const PartImportance *line)
{
    return line->name != NULL &&
           rint(line->least_rows) >= fmax(FEWEST_ROWS, LEAST_SHARE * (double)model->rows);
}
