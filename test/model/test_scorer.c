/* The scorer gives exactly what a naive walk gives. */
#include "model/predict.h"
#include "model/scorer.h"
#include "random_model.h"
#include "tap.h"

#define MOST_OUTPUTS 4

static bool agrees_with_naive_walk(Model *model, int rows)
{
    Scorer *scorer = scorer_create(model);
    FieldValue *fields = calloc(model->field_count, sizeof *fields);
    bool agrees = model_check(model) == MODEL_OK;

    for (int row = 0; agrees && row < rows; row++) {
        double expected[MOST_OUTPUTS];
        double scores[MOST_OUTPUTS];

        random_row(model, fields);
        naive_scores(model, fields, expected);
        scorer_raw_scores(scorer, fields, scores);
        for (int32_t i = 0; i < model->output_count; i++)
            agrees &= scores[i] == expected[i];
    }
    free(fields);
    scorer_destroy(scorer);
    model_destroy(model);
    return agrees;
}

static void check_shape(Shape shape, int models, const char *description)
{
    bool agrees = true;

    for (int seed = 0; agrees && seed < models; seed++)
        agrees = agrees_with_naive_walk(random_model(seed, shape), 100) &&
                 (shape.outputs == 1 ||
                  agrees_with_naive_walk(with_vector_trees(random_model(seed, shape), 1 + seed % 3),
                                         100));
    check(agrees, description);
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
    check_shape((Shape){30, 150, 16, 1}, 30, "several blocks of shallow trees");
    check_shape((Shape){12, 70, 200, MOST_OUTPUTS}, 20, "deep trees and several outputs");
    check_shape((Shape){12, 3, 300000, 1}, 1, "trees too large for the packed layout");
    check_links();
    return done_testing();
}
