/*
 * The remaining columns, fields and features are numbered anew. A split on an optional column is
 * replaced by the child that missing values go to. That child's subtree then stands for all the
 * rows that reached the split, so its covers are scaled up: XGBoost's SHAP values only sum to the
 * prediction if each node's cover is the sum of its children's.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "common/utf8.h"
#include "interop/xgboost_columns.h"
#include "model/predict.h"

#define LEFT_OUT (-1)

/* Returns the new number of each of the model's fields. */
static int32 *keep_columns(const Model *model, Model *kept)
{
    int32 *fields = palloc(model->field_count * sizeof *fields);

    kept->columns = palloc(model->column_count * sizeof *kept->columns);
    if (model->profiles != NULL)
        kept->profiles = palloc(model->column_count * sizeof *kept->profiles);
    kept->column_count = kept->field_count = 0;
    for (int32 i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];

        for (int32 j = 0; j < column->field_count; j++)
            fields[column->first_field + j] = column->is_optional ? LEFT_OUT : kept->field_count++;
        if (column->is_optional)
            continue;
        if (model->profiles != NULL)
            kept->profiles[kept->column_count] = model->profiles[i];
        kept->columns[kept->column_count] = *column;
        kept->columns[kept->column_count++].first_field = fields[column->first_field];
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
        if (model->columns[feature_column(model, &feature)].is_optional)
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

static void report_left_out(const Model *model, const char *names, int count)
{
    if (count == model->column_count)
        ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                        errmsg("cannot export to XGBoost: all of the model's columns are optional"),
                        errhint("Name %s in option \"features\", and train again.", names)));
    ereport(WARNING,
            (errmsg_plural("column %s is left out of the export",
                           "columns %s are left out of the export", count, names),
             errdetail("XGBoost will predict what this model does with NULL there."),
             errhint("For an exact export, name %s with the other columns in option \"features\", "
                     "and train again.",
                     names)));
}

const Model *without_optional_columns(const Model *model)
{
    StringInfo names = makeStringInfo();
    int count = 0;

    for (int32 i = 0; i < model->column_count; i++)
        if (model->columns[i].is_optional)
            appendStringInfo(names, "%s\"%s\"", count++ > 0 ? ", " : "",
                             utf8_string_to_server(model->columns[i].name));
    if (count == 0)
        return model;
    report_left_out(model, names->data, count);

    Model *kept = memcpy(palloc(sizeof *kept), model, sizeof *kept);
    const int32 *features = keep_features(model, keep_columns(model, kept), kept);

    kept->trees = palloc(model->tree_count * sizeof *kept->trees);
    for (int32 i = 0; i < model->tree_count; i++) {
        CHECK_FOR_INTERRUPTS();
        kept->trees[i] = prune_tree(model, &model->trees[i], features);
    }
    return kept;
}
