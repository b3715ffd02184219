/* A stored model comes back as it was, and no bytes make the loader or the scorer misbehave. */
#include "model/format.h"
#include "model/scorer.h"
#include "random_model.h"
#include "tap.h"

typedef struct Stored {
    uint8_t *bytes;
    size_t length;
} Stored;

static Stored store(const Model *model, int32_t format)
{
    const size_t length = model_write(model, format, NULL);
    Stored stored = {malloc(length), length};

    model_write(model, format, stored.bytes);
    return stored;
}

/* Whether loading only the outline has always given the same status as loading the whole. */
static bool loaders_agree = true;

/* From a copy of exactly that length, so that a sanitizer sees any read beyond it. */
static ModelStatus status_of(const uint8_t *bytes, size_t length)
{
    uint8_t *copy = malloc(length > 0 ? length : 1);
    Model *model;

    memcpy(copy, bytes, length);

    const ModelStatus status = model_load(copy, length, &model);
    Scorer *scorer;
    model_destroy(model);

    /* This loader checks trees sooner, and so may meet damage before something unknown. */
    const ModelStatus other = scorer_load(copy, length, &model, &scorer);
    loaders_agree &= other == status || (other == MODEL_INVALID && status >= MODEL_LATER_METRIC &&
                                         status <= MODEL_LATER_OPERATOR);
    if (scorer != NULL) {
        FieldValue *fields = calloc(model->field_count + 1, sizeof *fields);
        double scores[MAX_CLASSES];

        random_row(model, fields);
        scorer_raw_scores(scorer, fields, scores);
        free(fields);
        scorer_destroy(scorer);
    }
    model_destroy(model);
    free(copy);
    return status;
}

static bool same_trees(const Model *a, const Model *b)
{
    bool same = a->tree_count == b->tree_count;

    for (int32_t t = 0; same && t < a->tree_count; t++) {
        same = a->trees[t].output == b->trees[t].output &&
               a->trees[t].node_count == b->trees[t].node_count;
        for (int32_t i = 0; same && i < a->trees[t].node_count; i++) {
            const ModelNode *x = &a->trees[t].nodes[i];
            const ModelNode *y = &b->trees[t].nodes[i];

            same = x->feature == y->feature && x->left == y->left &&
                   x->missing_left == y->missing_left && x->gain == y->gain && x->cover == y->cover;
            if (x->feature != NODE_LEAF && a->features[x->feature].kind != FEATURE_CATEGORY)
                same &= x->threshold == y->threshold;
            for (int32_t k = 0; x->feature == NODE_LEAF && k < a->output_count; k++)
                same = same && leaf_value(&a->trees[t], x, k) == leaf_value(&b->trees[t], y, k);
        }
    }
    return same;
}

static bool same_scores(const Model *a, const Model *b)
{
    FieldValue *fields = calloc(a->field_count, sizeof *fields);
    bool same = true;

    for (int row = 0; row < 20; row++) {
        double scores[2][3];

        random_row(a, fields);
        naive_scores(a, fields, scores[0]);
        naive_scores(b, fields, scores[1]);
        for (int32_t i = 0; i < a->output_count; i++)
            same &= scores[0][i] == scores[1][i];
    }
    free(fields);
    return same;
}

static bool same_records(const Model *a, const Model *b)
{
    return strcmp(b->label, a->label) == 0 && b->weight == NULL && b->rows == a->rows &&
           b->profiles[0].null_rate == a->profiles[0].null_rate &&
           b->profiles[0].edges[0].key == a->profiles[0].edges[0].key &&
           b->profiles[0].shares[1] == a->profiles[0].shares[1] &&
           b->training_history[1] == a->training_history[1] && isnan(b->validation_history[1]) &&
           b->validation.metric == a->validation.metric &&
           b->validation.rows == a->validation.rows && b->validation.score == a->validation.score;
}

static bool survives_round_trip(Model *model, int32_t format)
{
    const Stored first = store(model, format);
    Model *loaded;
    bool same = model_load(first.bytes, first.length, &loaded) == MODEL_OK;

    if (same) {
        const Stored second = store(loaded, format);

        same = loaded->stored_format == format && second.length == first.length &&
               memcmp(first.bytes, second.bytes, first.length) == 0 && same_trees(model, loaded) &&
               same_scores(model, loaded) && same_records(model, loaded);
        free(second.bytes);
    }
    free(first.bytes);
    model_destroy(loaded);
    model_destroy(model);
    return same;
}

static void check_round_trips(int32_t format)
{
    bool same = true;

    for (int seed = 0; same && seed < 200; seed++)
        same = survives_round_trip(random_model(seed, (Shape){6, 8, 30, 1 + seed % 3}), format);
    check(same, "random models come back as they were");

    Model *empty = model_create();
    const Stored stored = store(empty, format);
    check(status_of(stored.bytes, stored.length) == MODEL_OK, "so does an empty one");
    free(stored.bytes);
    model_destroy(empty);
}

static void check_accidents(Stored stored)
{
    bool truncation_seen = true;
    bool flips_seen = true;

    check(status_of(stored.bytes, 0) == MODEL_NOT_A_MODEL, "no bytes are not a model");
    for (size_t length = MODEL_MAGIC_BYTES; length < stored.length; length++)
        truncation_seen &= status_of(stored.bytes, length) == MODEL_TRUNCATED;
    check(truncation_seen, "every truncation is reported as one");

    for (size_t bit = 0; bit < stored.length * 8; bit++) {
        stored.bytes[bit / 8] ^= 1 << bit % 8;

        const ModelStatus status = status_of(stored.bytes, stored.length);
        flips_seen &= bit / 8 < MODEL_HASH_AT ? status != MODEL_OK : status == MODEL_DAMAGED;
        stored.bytes[bit / 8] ^= 1 << bit % 8;
    }
    check(flips_seen, "every flipped bit is noticed");

    const uint8_t format = stored.bytes[MODEL_FORMAT_AT];
    stored.bytes[MODEL_FORMAT_AT] = 3 - format;
    check(status_of(stored.bytes, stored.length) == MODEL_DAMAGED,
          "so is the other format's number");
    stored.bytes[MODEL_FORMAT_AT] = LATEST_MODEL_FORMAT + 1;
    check(status_of(stored.bytes, stored.length) == MODEL_LATER_FORMAT, "so is a later format");
    stored.bytes[MODEL_FORMAT_AT] = format;
}

static void check_forgeries(Stored stored, int32_t format)
{
    uint8_t *forged = malloc(stored.length);
    int outcomes[MODEL_NO_MEMORY + 1] = {0};
    const int attempts = 20000;
    int later = 0;
    bool cuts_refused = true;

    for (int attempt = 0; attempt < attempts; attempt++) {
        memcpy(forged, stored.bytes, stored.length);
        for (int changes = 1 + random_below(3); changes > 0; changes--)
            forged[random_below((int32_t)stored.length)] = random_bits() >> (56 + random_below(8));
        model_seal(forged, stored.length, format);
        outcomes[status_of(forged, stored.length)]++;
    }
    for (ModelStatus status = MODEL_LATER_SECTION; format > 1 && status <= MODEL_LATER_OPERATOR;
         status++)
        later += outcomes[status];
    check(outcomes[MODEL_OK] > 0 && outcomes[MODEL_INVALID] > 0 &&
              outcomes[MODEL_OK] + outcomes[MODEL_INVALID] + later == attempts,
          "changed bytes behind a right hash are refused, or can be scored");

    memcpy(forged, stored.bytes, stored.length);
    for (size_t length = MODEL_HEADER_BYTES; length < stored.length; length++) {
        model_seal(forged, length, format);
        cuts_refused &= status_of(forged, length) == MODEL_INVALID;
    }
    check(cuts_refused, "a body cut short behind a right hash is refused");
    free(forged);
}

/* `model` has been spoilt by the caller. */
static void check_refused(const Model *model, const char *description)
{
    const Stored stored = store(model, 1);

    check(status_of(stored.bytes, stored.length) == MODEL_INVALID, description);
    free(stored.bytes);
}

static void check_contradictions(void)
{
    ModelColumn column = {.name = "x", .kind = COLUMN_NUMBER, .field_count = 1};
    ModelFeature feature = {.kind = FEATURE_NUMBER, .input_count = 1, .dictionary = -1};
    ModelNode nodes[5] = {{.left = 1},
                          {.left = 3},
                          {NODE_LEAF, .value = 1},
                          {NODE_LEAF, .value = 2},
                          {NODE_LEAF, .value = 3}};
    ModelTree tree = {0, 5, nodes};
    double base = 0;
    Model model = {.output_count = 1,
                   .base_scores = &base,
                   .column_count = 1,
                   .columns = &column,
                   .field_count = 1,
                   .feature_count = 1,
                   .features = &feature,
                   .tree_count = 1,
                   .trees = &tree};

    check(model_check(&model) == MODEL_OK, "a small model passes, but not with");
    nodes[1].left = 0;
    check_refused(&model, "a cycle");
    nodes[1].left = 2;
    check_refused(&model, "a node that has two parents");
    nodes[1].left = 4;
    check_refused(&model, "a child beyond the tree");
    nodes[1].left = 3;
    nodes[2].value = NAN;
    check_refused(&model, "a leaf that is not a number");
    nodes[2].value = 1;
    column.kind = COLUMN_CATEGORY;
    check_refused(&model, "a category that is read as a number");
    column.kind = COLUMN_NUMBER;
    feature.input_count = 2;
    check(model_check(&model) == MODEL_INVALID, "more inputs than the operator takes");
    feature.input_count = 1;
    column.name = "\xc0\xaf";
    check_refused(&model, "a name that is not UTF-8");
    column.name = "x";
    model.objective = OBJECTIVE_BINARY;
    check_refused(&model, "a binary objective and no classes");
}

static void check_vector_trees(void)
{
    Model *model = with_vector_trees(random_model(5, (Shape){6, 4, 8, 3}), 1);
    Stored stored = store(model, 1);
    bool same = true;

    printf("# vector trees\n");
    check(stored.bytes[MODEL_FORMAT_AT] == 2, "they take format 2");
    check_forgeries(stored, 2);

    /* The model ends with a section that is only a tag and a length. */
    const size_t section = stored.length - 1 - SECTION_LENGTH_BYTES;
    check(stored.bytes[section] == 2 * 10, "a required section announces them");
    model_seal(stored.bytes, section, 2);
    check(status_of(stored.bytes, section) == MODEL_INVALID, "and they are invalid without it");
    free(stored.bytes);

    model->trees[0].nodes[model->trees[0].node_count - 1].values[2] = INFINITY;
    check_refused(model, "as they are with an infinite value");
    model_destroy(model);

    for (int seed = 0; same && seed < 50; seed++)
        same =
            survives_round_trip(with_vector_trees(random_model(seed, (Shape){6, 8, 30, 3}), 2), 2);
    check(same, "among ordinary trees, they come back as they were");
}

int main(void)
{
    Model *model = random_model(5, (Shape){6, 4, 8, 2});

    for (int32_t format = 1; format <= LATEST_MODEL_FORMAT; format++) {
        const Stored stored = store(model, format);

        printf("# format %d\n", format);
        check_round_trips(format);
        check_accidents(stored);
        check_forgeries(stored, format);
        free(stored.bytes);
    }
    check_contradictions();
    check_vector_trees();
    check(loaders_agree, "loading for a scorer accepts and refuses the same bytes");
    model_destroy(model);
    return done_testing();
}
