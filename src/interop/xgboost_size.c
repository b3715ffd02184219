/*
 * bonsai stores a split on a category's statistic as one threshold. XGBoost needs the list of the
 * categories on one side, which for a column of 50,000 is some 100 kB a split. So a small model can
 * have a huge export. The lists are measured here one at a time, until they pass the limit.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "common/utf8.h"
#include "interop/xgboost_size.h"
#include "model/feature.h"

#define MEGABYTE (1024 * 1024)
#define MOST_CATEGORY_MEGABYTES 256

/* Four floats of 14 characters and six integers, each with its comma. */
#define LEAST_NODE_BYTES 72

/* Each byte of a name is written twice, as a number of up to three digits and a comma. */
#define BYTES_FOR_NAME_BYTE 8

typedef struct CategoryBytes {
    int64 total;
    int64 *of_fields;
} CategoryBytes;

static void refuse_categories(const SplitTranslator *translator, const CategoryBytes *bytes)
{
    const Model *model = translator->model;
    int32 worst = 0;

    for (int32 field = 1; field < model->field_count; field++)
        if (bytes->of_fields[field] > bytes->of_fields[worst])
            worst = field;
    ereport(ERROR,
            (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
             errmsg("cannot export column \"%s\" to XGBoost: lists of categories would take over "
                    "%d MB",
                    utf8_string_to_server(model->columns[model_column_of_field(model, worst)].name),
                    MOST_CATEGORY_MEGABYTES),
             errdetail("The column has %d categories, and XGBoost's file lists those on one side "
                       "of each split.",
                       translator->encodings[worst].count - 1),
             errhint("Leave the column out with option \"exclude\", group its rare values, or "
                     "train fewer trees.")));
}

static void add_bytes(const SplitTranslator *translator, CategoryBytes *bytes, int32 field,
                      int64 more)
{
    bytes->of_fields[field] += more;
    bytes->total += more;
    if (bytes->total > (int64)MOST_CATEGORY_MEGABYTES * MEGABYTE)
        refuse_categories(translator, bytes);
}

/* The codes in decimal, each with a comma. They ascend. */
static int64 list_bytes(const SplitTranslator *translator, const ModelNode *node)
{
    const XgboostSplit split = translate_split(translator, node);
    int64 bytes = 0;
    int64 longer_from = 10;
    int width = 2;

    for (int32 i = 0; i < split.code_count; i++) {
        for (; split.codes[i] >= longer_from; longer_from *= 10)
            width++;
        bytes += width;
    }
    pfree(split.codes);
    return bytes;
}

void check_export_size(const SplitTranslator *translator)
{
    const Model *model = translator->model;
    CategoryBytes bytes = {0, palloc0(model->field_count * sizeof(int64))};
    int64 node_count = 0;

    for (int32 field = 0; field < model->field_count; field++)
        for (int32 i = 0; i < translator->encodings[field].count; i++)
            add_bytes(translator, &bytes, field,
                      BYTES_FOR_NAME_BYTE * (int64)strlen(translator->encodings[field].names[i]));
    for (const ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++) {
        const int64 copies = tree_output_count(model, tree);

        node_count += copies * tree->node_count;
        for (const ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            CHECK_FOR_INTERRUPTS();
            if (node->feature != NODE_LEAF && feature_is_coded(&model->features[node->feature]))
                add_bytes(translator, &bytes, feature_sole_field(&model->features[node->feature]),
                          copies * list_bytes(translator, node));
        }
    }
    if (bytes.total + node_count * LEAST_NODE_BYTES > (int64)MaxAllocSize)
        ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                        errmsg("cannot export to XGBoost: the file would take over 1 GB"),
                        errdetail("The model has %lld nodes.", (long long)node_count),
                        errhint("Train fewer or smaller trees.")));
}
