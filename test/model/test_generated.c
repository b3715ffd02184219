/* Generated features in every scorer, in the format and in SHAP, against their definitions. */
#include "model/block_scorer.h"
#include "model/scorer.h"
#include "model/shap.h"
#include "random_model.h"
#include "tap.h"

#define COLUMNS 4
#define GENERATED 6
#define OUTPUTS 2
#define ROWS 40
#define MOST_FIELDS (5 * COLUMNS)

static FieldValue rows[ROWS][MOST_FIELDS];

static double number_of(const Model *model, const FieldValue *fields, int32_t field)
{
    return model->columns[column_of(model, field)].single_precision ? (float)fields[field].number
                                                                    : fields[field].number;
}

static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* As docs/model-format.md has it. Stored models depend on every bit. */
static uint64_t naive_key(const Model *model, const ModelFeature *feature, const FieldValue *fields)
{
    uint64_t key = 0;

    for (int32_t i = 0; i < (feature->kind == FEATURE_CROSS ? feature->input_count : 1); i++) {
        FieldValue value = fields[feature->inputs[i]];

        if (model->columns[column_of(model, feature->inputs[i])].kind != COLUMN_CATEGORY) {
            value.number = number_of(model, fields, feature->inputs[i]);
            value.key = isnan(value.number) ? UINT64_MAX : value.number == 0 ? 0 : value.key;
        }
        key = mix(key + (mix(value.key) + 1) * 0x9e3779b97f4a7c15);
    }
    return key != 0 ? key : 1;
}

static double naive_value(const Model *model, const ModelFeature *feature, const FieldValue *fields)
{
    const double a = number_of(model, fields, feature->inputs[0]);
    const double b = number_of(model, fields, feature->inputs[1]);
    const double arithmetic[] = {a + b, a - b, a * b, a / (b == 0 ? 0.0 : b)};
    int32_t code = 0;

    if (feature->kind <= FEATURE_RATIO)
        return arithmetic[feature->kind - FEATURE_SUM];

    const Dictionary *dictionary = &model->dictionaries[feature->dictionary];
    while (code < dictionary->count && dictionary->keys[code] != naive_key(model, feature, fields))
        code++;
    return feature->kind == FEATURE_CROSS ? feature->statistics[code]
                                          : b - feature->statistics[code];
}

/* Half of the rows' combinations are known. */
static void fill_combinations(Model *model, ModelFeature *feature)
{
    Dictionary *dictionary = &model->dictionaries[model->dictionary_count];
    uint64_t keys[ROWS / 2];

    feature->dictionary = model->dictionary_count++;
    for (int row = 0; row < ROWS / 2; row++)
        keys[row] = naive_key(model, feature, rows[row]);
    qsort(keys, ROWS / 2, sizeof *keys, compare_keys);
    ALLOCATE(model, dictionary->keys, ROWS);
    ALLOCATE(model, dictionary->texts, ROWS);
    ALLOCATE(model, feature->statistics, ROWS);
    for (int i = 0; i < ROWS / 2; i++) {
        feature->statistics[i] = random_unit() - 0.5;
        dictionary->texts[i] = "";
        if (i == 0 || keys[i] != keys[i - 1])
            dictionary->keys[dictionary->count++] = keys[i];
    }
}

static ModelFeature random_generated(Model *model, FeatureKind kind)
{
    ModelFeature feature = {.kind = kind,
                            .input_count =
                                kind == FEATURE_CROSS ? 1 + random_below(MAX_FEATURE_INPUTS) : 2,
                            .dictionary = -1};

    for (int32_t i = 0; i < feature.input_count; i++) {
        const bool may_be_key = kind == FEATURE_CROSS || (kind == FEATURE_DEVIATION && i == 0);
        bool is_key;

        do {
            feature.inputs[i] = random_below(model->field_count);
            is_key = model->columns[column_of(model, feature.inputs[i])].kind == COLUMN_CATEGORY;
        } while (is_key && !may_be_key);
        feature.key_inputs |= is_key << i;
    }
    if (kind >= FEATURE_CROSS)
        fill_combinations(model, &feature);
    return feature;
}

/* One feature of each operator, on which half of the splits are. NULL if it has no number. */
static Model *generated_model(uint64_t seed, int32_t most_leaves)
{
    Model *model =
        with_vector_trees(random_model(seed * 4, (Shape){COLUMNS, 3, most_leaves, OUTPUTS}), 2);
    const Model plain = *model;

    if (model->dictionary_count == COLUMNS) {
        model_destroy(model);
        return NULL;
    }
    for (int row = 0; row < ROWS; row++)
        random_row(model, rows[row]);
    memcpy(ALLOCATE(model, model->features, plain.feature_count + GENERATED), plain.features,
           plain.feature_count * sizeof *plain.features);
    memcpy(ALLOCATE(model, model->dictionaries, COLUMNS + GENERATED), plain.dictionaries,
           plain.dictionary_count * sizeof *plain.dictionaries);
    for (int i = 0; i < GENERATED; i++)
        model->features[model->feature_count++] = random_generated(model, FEATURE_SUM + i);

    for (ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++) {
        for (ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            if (node->feature != NODE_LEAF && random_below(2)) {
                node->feature = plain.feature_count + random_below(GENERATED);
                node->threshold = random_below(2) ? random_unit() - 0.5 : awkward_number();
            }
        }
    }
    return model;
}

/* A bit for each column that the feature reads. */
static unsigned columns_of(const Model *model, const ModelFeature *feature)
{
    unsigned columns = 0;

    for (int32_t i = 0; i < feature->input_count; i++)
        columns |= 1U << column_of(model, feature->inputs[i]);
    return columns;
}

/* The players in `known` follow the row; at the others, both children count by their cover. */
static double expectation(const Model *model, const ModelTree *tree, const ModelNode *node,
                          const FieldValue *fields, unsigned known)
{
    if (node->feature == NODE_LEAF)
        return leaf_value(tree, node, 0);

    const ModelFeature *feature = &model->features[node->feature];
    const ModelNode *left = &tree->nodes[node->left];
    const unsigned columns = columns_of(model, feature);
    const unsigned player = __builtin_popcount(columns) == 1
                                ? columns
                                : 1U << (COLUMNS + (int)feature->kind - FEATURE_SUM);

    if (!(known & player))
        return (left[0].cover * expectation(model, tree, &left[0], fields, known) +
                left[1].cover * expectation(model, tree, &left[1], fields, known)) /
               node->cover;
    if (feature->kind < FEATURE_SUM)
        return expectation(model, tree, left + !naive_goes_left(model, node, fields), fields,
                           known);

    const double value = naive_value(model, feature, fields);
    const bool goes_left = isnan(value) ? node->missing_left : value <= node->threshold;
    return expectation(model, tree, left + !goes_left, fields, known);
}

/* Of the first output. */
static double coalition_value(const Model *model, const FieldValue *fields, unsigned known)
{
    double value = model->base_scores[0];

    for (const ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++)
        if (tree->output <= 0)
            value += expectation(model, tree, tree->nodes, fields, known);
    return value;
}

static bool scorers_agree(const Model *model)
{
    const size_t size = model_stored_size(model);
    uint8_t *bytes = malloc(size);
    BlockScorer *blocks = block_scorer_create(model);
    double in_block[ROWS * OUTPUTS];
    Model *outline = NULL;
    Scorer *scorer = NULL;

    model_store(model, bytes);

    bool agree = scorer_load(bytes, size, &outline, &scorer) == MODEL_OK &&
                 block_scorer_lay_out(blocks, NULL);
    RowBlock *block = row_block_create(blocks);
    for (int32_t row = 0; row < ROWS; row++)
        row_block_set_row(block, row, rows[row]);
    row_block_score(block, ROWS, in_block, NULL);
    for (size_t row = 0; agree && row < ROWS; row++) {
        const double expected = coalition_value(model, rows[row], ~0U);
        double alone[OUTPUTS];

        scorer_raw_scores(scorer, rows[row], alone);
        agree = alone[0] == expected && in_block[row * OUTPUTS] == expected;
    }
    row_block_destroy(block);
    block_scorer_destroy(blocks);
    scorer_destroy(scorer);
    model_destroy(outline);
    free(bytes);
    return agree;
}

static double shap_error(const Model *model, const FieldValue *fields)
{
    const int players = COLUMNS + GENERATED;
    Explainer *explainer = explainer_create(model);
    double found[OUTPUTS * (COLUMNS + 1)];
    double error = 0;

    explainer_explain(explainer, fields, found, NULL);
    found[COLUMNS] -= coalition_value(model, fields, 0);
    for (unsigned known = 0; known < 1U << players; known++) {
        const double value = coalition_value(model, fields, known);

        for (int player = 0; player < players; player++) {
            const int has = (int)(known >> player & 1);
            const int others = __builtin_popcount(known) - has;
            const double term = (has ? value : -value) * tgamma(others + 1) *
                                tgamma(players - others) / tgamma(players + 1);
            const unsigned columns =
                player < COLUMNS
                    ? 1U << player
                    : columns_of(model, &model->features[model->feature_count - players + player]);

            for (int column = 0; column < COLUMNS; column++)
                found[column] -= (columns >> column & 1) * term / __builtin_popcount(columns);
        }
    }
    for (int i = 0; i <= COLUMNS; i++)
        error += fabs(found[i]);
    explainer_destroy(explainer);
    return error;
}

/* A key that were read as a number, or the reverse, would be rounded or hashed otherwise. */
static bool wrong_input_is_refused(Model *model)
{
    model->features[model->feature_count - 2].key_inputs ^= 1;
    return model_check(model) == MODEL_INVALID;
}

int main(void)
{
    int models = 0;
    int agreeing = 0;
    int explained = 0;
    int refused = 0;

    for (uint64_t seed = 0; seed < 60; seed++) {
        /* The block scorer walks a tree with that many leaves. */
        Model *model = generated_model(seed, seed % 20 == 0 ? 3000 : 12);

        if (model == NULL)
            continue;
        models++;
        agreeing += scorers_agree(model);
        explained += seed % 20 == 0 || shap_error(model, rows[seed % ROWS]) < 1e-10;
        refused += wrong_input_is_refused(model);
        model_destroy(model);
    }
    check(models > 50 && agreeing == models, "a stored model scores as its operators are defined");
    check(explained == models, "a feature's Shapley value is shared equally by its columns");
    check(refused == models, "a cross that mistakes an input's type is refused");
    return done_testing();
}
