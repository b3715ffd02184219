/*
 * The model keeps every label with its rank, and not only those of the training rows, so it needs
 * no catalog to score a text. A label that is added later has the middle rank.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "common/utf8.h"
#include "model/feature.h"
#include "train/enum_ranks.h"

typedef struct Label {
    const char *text;
    uint64 key;
    double order;
} Label;

static int by_order(const void *left, const void *right)
{
    const Label *a = left;
    const Label *b = right;

    return (a->order > b->order) - (a->order < b->order);
}

static int by_key(const void *left, const void *right)
{
    const Label *a = left;
    const Label *b = right;

    return (a->key > b->key) - (a->key < b->key);
}

static Label *ranked_labels(Oid type, int32 *count)
{
    CatCList *rows = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(getBaseType(type)));
    Label *labels = palloc(rows->n_members * sizeof *labels);

    *count = rows->n_members;
    for (int32 i = 0; i < *count; i++) {
        const FormData_pg_enum *row = (Form_pg_enum)GETSTRUCT(&rows->members[i]->tuple);
        const char *text = pstrdup(utf8_string_from_server(NameStr(row->enumlabel)));

        labels[i] = (Label){text, category_key(text, strlen(text)), row->enumsortorder};
    }
    ReleaseCatCacheList(rows);
    qsort(labels, *count, sizeof *labels, by_order);
    for (int32 i = 0; i < *count; i++)
        labels[i].order = i + 1;
    qsort(labels, *count, sizeof *labels, by_key);
    return labels;
}

void add_enum_ranks(Model *template, int32 field, Oid type)
{
    int32 count;
    const Label *labels = ranked_labels(type, &count);
    const Dictionary dictionary = {count, palloc(count * sizeof(uint64)),
                                   (const char **)palloc(count * sizeof(char *))};
    double *ranks = palloc((count + 1) * sizeof *ranks);

    for (int32 code = 0; code < count; code++) {
        dictionary.keys[code] = labels[code].key;
        dictionary.texts[code] = labels[code].text;
        ranks[code] = labels[code].order;
    }
    ranks[count] = (count + 1) / 2.0;
    template->features[template->feature_count++] =
        (ModelFeature){.kind = FEATURE_STATISTIC,
                       .input_count = 1,
                       .inputs = {field},
                       .dictionary = template->dictionary_count,
                       .statistics = ranks};
    template->dictionaries[template->dictionary_count++] = dictionary;
}

bool has_enum_ranks(const Model *model, int32 field)
{
    int32 features = 0;
    int32 statistics = 0;

    for (int32 i = 0; i < model->feature_count; i++) {
        if (feature_reads_field(&model->features[i], field)) {
            features++;
            statistics += model->features[i].kind == FEATURE_STATISTIC;
        }
    }
    return features == 1 && statistics == 1;
}
