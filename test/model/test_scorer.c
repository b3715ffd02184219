/* The scorer gives exactly what a naive walk gives. */
#include "model/predict.h"
#include "model/scorer.h"
#include "random_model.h"
#include "tap.h"

#define MOST_OUTPUTS 4

static ModelStatus load_scorer(const Model *model, Model **outline, Scorer **scorer)
{
    const size_t length = model_stored_size(model);
    uint8_t *bytes = malloc(length);

    model_store(model, bytes);

    const ModelStatus status = scorer_load(bytes, length, outline, scorer);
    free(bytes);
    return status;
}

static bool has_same_tested_features(const Model *model, const Model *outline)
{
    bool *is_tested = calloc(2, model->feature_count);

    mark_tested_features(model, is_tested);
    mark_tested_features(outline, is_tested + model->feature_count);

    const bool same =
        memcmp(is_tested, is_tested + model->feature_count, model->feature_count) == 0;
    free(is_tested);
    return same;
}

/* One scorer is made from the model, and one from its stored bytes. */
static bool agrees_with_naive_walk(Model *model, int rows)
{
    Scorer *scorers[2] = {scorer_create(model)};
    FieldValue *fields = calloc(model->field_count, sizeof *fields);
    Model *outline;
    bool agrees = load_scorer(model, &outline, &scorers[1]) == MODEL_OK &&
                  has_same_tested_features(model, outline);

    for (int row = 0; agrees && row < rows; row++) {
        double expected[MOST_OUTPUTS];
        double scores[MOST_OUTPUTS];

        random_row(model, fields);
        naive_scores(model, fields, expected);
        for (int which = 0; which < 2; which++) {
            scorer_raw_scores(scorers[which], fields, scores);
            for (int32_t i = 0; i < model->output_count; i++)
                agrees &= scores[i] == expected[i];
        }
    }
    free(fields);
    scorer_destroy(scorers[0]);
    scorer_destroy(scorers[1]);
    model_destroy(outline);
    model_destroy(model);
    return agrees;
}

/* As a blend has them, in about this share of the trees. */
static Model *with_float_leaves(Model *model, double share)
{
    for (ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++) {
        const bool rounds = random_unit() < share;

        for (int32_t i = 0; rounds && i < tree->node_count; i++)
            if (tree->nodes[i].feature == NODE_LEAF)
                tree->nodes[i].value = (float)tree->nodes[i].value;
    }
    return model;
}

static void check_shape(Shape shape, int models, const char *description)
{
    bool agrees = true;

    for (int seed = 0; agrees && seed < models; seed++) {
        Model *model = with_float_leaves(random_model(seed, shape), seed % 3 / 2.0);

        agrees = agrees_with_naive_walk(
            seed % 5 < 2 ? model : with_vector_trees(model, seed % 5 - 1), 100);
    }
    check(agrees, description);
}

/* Copies of a model's features, so that its splits test some whose slots do not fit 16 bits. */
static void check_many_features(void)
{
    Model *model = random_model(1, (Shape){12, 70, 30, 1});
    const ModelFeature *few = model->features;
    const int32_t count = model->feature_count;
    const int32_t copies = UINT16_MAX / count;

    model->feature_count *= copies;
    ALLOCATE(model, model->features, model->feature_count);
    for (int32_t i = 0; i < model->feature_count; i++)
        model->features[i] = few[i % count];
    for (ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++)
        for (int32_t i = 0; i < tree->node_count; i++)
            if (tree->nodes[i].feature != NODE_LEAF)
                tree->nodes[i].feature += count * random_below(copies);
    check(agrees_with_naive_walk(model, 100), "slots that do not fit 16 bits");
}

static void check_links(void)
{
    Model model = {.objective = OBJECTIVE_MULTICLASS, .output_count = 3};
    double scores[] = {1000, 1000 + log(3), -1000};

    check(model_likeliest_class(&model, scores) == 1, "the likeliest class has the greatest score");
    model_apply_link(&model, scores);
    check(fabs(scores[0] - 0.25) < 1e-12 && fabs(scores[1] - 0.75) < 1e-12 && scores[2] < 1e-300,
          "softmax does not overflow");

    model = (Model){.objective = OBJECTIVE_BINARY, .output_count = 1};
    scores[0] = log(4);
    model_apply_link(&model, scores);
    check(fabs(scores[0] - 0.8) < 1e-12, "a binary score is log-odds");

    model.objective = OBJECTIVE_POISSON;
    scores[0] = log(7);
    model_apply_link(&model, scores);
    check(fabs(scores[0] - 7) < 1e-12, "a Poisson score is a logarithm");
}

int main(void)
{
    check_shape((Shape){3, 0, 1, 1}, 1, "no trees");
    check_shape((Shape){3, 5, 1, 2}, 5, "trees that are one leaf");
    check_shape((Shape){1, 10, 4, 1}, 300, "one column, with rows on and beside the thresholds");
    check_shape((Shape){30, 150, 16, 1}, 30, "several groups of shallow trees");
    check_shape((Shape){12, 70, 200, MOST_OUTPUTS}, 20, "deep trees and several outputs");
    check_shape((Shape){12, 3, 80000, 2}, 3, "trees whose steps do not fit 16 bits");
    check_many_features();
    check_links();
    return done_testing();
}
