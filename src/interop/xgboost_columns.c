/*
 * The remaining columns, fields and features are numbered anew. A split on an optional column is
 * replaced by the child that missing values go to. That child's subtree then stands for all the
 * rows that reached the split, so its covers are scaled up: XGBoost's SHAP values only sum to the
 * prediction if each node's cover is the sum of its children's.
 *
 * A text that was read as words stays, as the category that release 1.0 made of it. Only the splits
 * on its words go.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "common/utf8.h"
#include "interop/xgboost_columns.h"
#include "model/predict.h"

#define LEFT_OUT (-1)

static bool is_left_out(const ModelColumn *column)
{
    return column->is_optional || (column->part_count > 0 && column->document != DOCUMENT_TEXT);
}

/* Returns the new number of each of the model's fields. */
static int32 *keep_columns(const Model *model, Model *kept)
{
    int32 *fields = palloc(model->field_count * sizeof *fields);

    kept->columns = palloc(model->column_count * sizeof *kept->columns);
    kept->profiles = NULL;
    kept->column_count = kept->field_count = 0;
    for (int32 field = 0; field < model->field_count; field++)
        fields[field] = LEFT_OUT;
    if (model->profiles != NULL)
        kept->profiles = palloc(model->column_count * sizeof *kept->profiles);
    for (int32 i = 0; i < model->column_count; i++) {
        ModelColumn column = model->columns[i];
        const ModelColumn *first_part = model_part_of_field(model, column.first_field);

        if (is_left_out(&column))
            continue;
        if (column.part_count > 0)
            column = (ModelColumn){.name = column.name,
                                   .kind = COLUMN_CATEGORY,
                                   .field_count = 1,
                                   .blank_padded = column.blank_padded};
        for (int32 j = 0; first_part->vocabulary == NULL && j < column.field_count; j++)
            fields[first_part->first_field + j] = kept->field_count + j;
        if (model->profiles != NULL)
            kept->profiles[kept->column_count] = model->profiles[i];
        column.first_field = kept->field_count;
        kept->field_count += column.field_count;
        kept->columns[kept->column_count++] = column;
    }
    return fields;
}

/* Returns the new number of each of the model's features. */
static int32 *keep_features(const Model *model, const int32 *fields, Model *kept)
{
    int32 *features = palloc(model->feature_count * sizeof *features);

    kept->features = palloc(model->feature_count * sizeof *kept->features);
    kept->feature_count = 0;
    for (int32 i = 0; i < model->feature_count; i++) {
        ModelFeature feature = model->features[i];

        features[i] = LEFT_OUT;
        if (fields[feature.inputs[0]] == LEFT_OUT)
            continue;
        for (int32 j = 0; j < feature.input_count; j++)
            feature.inputs[j] = fields[feature.inputs[j]];
        features[i] = kept->feature_count;
        kept->features[kept->feature_count++] = feature;
    }
    return features;
}

static ModelTree prune_tree(const Model *model, const ModelTree *tree, const int32 *features)
{
    ModelTree pruned = {tree->output, 1, palloc(tree->node_count * sizeof(ModelNode))};

    /* A node is first copied as it is, and then mended when its own turn comes. */
    pruned.nodes[0] = tree->nodes[0];
    for (int32 i = 0; i < pruned.node_count; i++) {
        ModelNode node = pruned.nodes[i];

        while (node.feature != NODE_LEAF && features[node.feature] == LEFT_OUT)
            node = tree->nodes[split_child(model, &node, NAN)];
        node.cover = pruned.nodes[i].cover;
        if (node.feature != NODE_LEAF) {
            const ModelNode *children = &tree->nodes[node.left];
            const double both = children[0].cover + children[1].cover;

            node.feature = features[node.feature];
            node.left = pruned.node_count;
            for (int side = 0; side < 2; side++) {
                pruned.nodes[pruned.node_count] = children[side];
                pruned.nodes[pruned.node_count++].cover *= both > 0 ? node.cover / both : 1;
            }
        }
        pruned.nodes[i] = node;
    }
    return pruned;
}

typedef enum Loss {
    LOSES_NOTHING,
    LOSES_TIME, /* the optional time of option "validation" */
    LOSES_DOCUMENT,
    LOSES_WORDS,
    LOSS_COUNT
} Loss;

static Loss loss_of_column(const ModelColumn *column)
{
    if (column->part_count == 0)
        return column->is_optional ? LOSES_TIME : LOSES_NOTHING;
    return is_left_out(column) ? LOSES_DOCUMENT : LOSES_WORDS;
}

static const char *remedy(Loss loss, const char *names)
{
    if (loss == LOSES_TIME)
        return psprintf("name %s with the other columns in option \"features\"", names);
    if (loss == LOSES_WORDS)
        return psprintf("name %s in option \"categorical\"", names);
    return psprintf("replace %s with plain columns in a view", names);
}

/* Returns whether any column has that loss. */
static bool report_loss(const Model *model, Loss loss)
{
    StringInfo names = makeStringInfo();
    bool keeps_some = false;
    int count = 0;

    for (int32 i = 0; i < model->column_count; i++) {
        keeps_some |= !is_left_out(&model->columns[i]);
        if (loss_of_column(&model->columns[i]) == loss)
            appendStringInfo(names, "%s\"%s\"", count++ > 0 ? ", " : "",
                             utf8_string_to_server(model->columns[i].name));
    }
    if (count > 0 && !keeps_some)
        ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                        errmsg("cannot export to XGBoost: all of the model's columns are optional"),
                        errhint("To export it, %s, and train again.", remedy(loss, names->data))));
    if (count > 0)
        ereport(WARNING,
                (loss == LOSES_WORDS
                     ? errmsg("the words of %s are left out of the export", names->data)
                     : errmsg_plural("column %s is left out of the export",
                                     "columns %s are left out of the export", count, names->data),
                 errdetail("XGBoost will predict what this model does with NULL there."),
                 errhint("For an exact export, %s, and train again.", remedy(loss, names->data))));
    return count > 0;
}

const Model *without_optional_columns(const Model *model)
{
    bool loses = false;

    for (Loss loss = LOSES_TIME; loss < LOSS_COUNT; loss++)
        loses |= report_loss(model, loss);
    if (!loses)
        return model;

    Model *kept = memcpy(palloc(sizeof *kept), model, sizeof *kept);
    const int32 *features = keep_features(model, keep_columns(model, kept), kept);

    kept->trees = palloc(model->tree_count * sizeof *kept->trees);
    for (int32 i = 0; i < model->tree_count; i++) {
        CHECK_FOR_INTERRUPTS();
        kept->trees[i] = prune_tree(model, &model->trees[i], features);
    }
    return kept;
}
