/* What the fuzzers do with a model that was accepted. */
#ifndef BONSAI_TEST_FUZZ_EXERCISE_H
#define BONSAI_TEST_FUZZ_EXERCISE_H

#include <stdio.h>

#include "../model/random_outcomes.h"
#include "../model/random_parts.h"
#include "model/predict.h"
#include "model/scorer.h"
#include "model/shap.h"
#include "model/survival.h"

#define ROWS_TRIED 3

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds, const char *claim)
{
    if (!holds) {
        fprintf(stderr, "it does not hold that %s\n", claim);
        abort();
    }
}

static inline void read_documents(const Model *model, FieldValue *fields)
{
    for (const ModelColumn *column = model->columns; column < model->columns + model->column_count;
         column++) {
        if (column->part_count == 0)
            continue;

        PartReader *reader = new_part_reader(model, column);
        const Document document = random_document();
        require(part_reader_read(reader, document, fields + column->first_field), "parts are read");
        free((void *)document.bytes);
        free(reader);
    }
}

static inline void take_further(const Model *model, const FieldValue *fields, double score)
{
    double bounds[2];

    if (model->intervals.bin_count > 0) {
        model_interval(model, (IntervalRow){score, 2, spread_of_fields(model, fields)}, 0.9,
                       bounds);
        require(!(bounds[0] > bounds[1]), "bounds do not cross");
    }
    if (model->objective == OBJECTIVE_SURVIVAL)
        require(!(survival_at(&model->hazard, score, 2.5) > 1), "a chance is at most 1");
}

/* The scorer's layout is checked against the plain walk, and SHAP for its use of memory. */
static inline void score_rows(const Model *model, Scorer *scorer)
{
    const size_t outputs = model->output_count;
    FieldValue *fields = calloc(model->field_count + 1, sizeof *fields);
    double *scores = calloc(outputs, sizeof *scores);
    double *expected = calloc(outputs, sizeof *expected);
    double *contributions = calloc(outputs * (model->column_count + 1), sizeof *contributions);
    Explainer *explainer = explainer_create(model);

    random_state = 0;
    for (int row = 0; row < ROWS_TRIED; row++) {
        random_row(model, fields);
        read_documents(model, fields);
        scorer_raw_scores(scorer, fields, scores);
        naive_scores(model, fields, expected);
        for (size_t i = 0; i < outputs; i++)
            require(scores[i] == expected[i] || (isnan(scores[i]) && isnan(expected[i])),
                    "the scorer agrees with a plain walk");
        take_further(model, fields, scores[0]);
        model_apply_link(model, scores);
        explainer_explain(explainer, fields, contributions, NULL);
    }
    explainer_destroy(explainer);
    free(contributions);
    free(expected);
    free(scores);
    free(fields);
}

static inline void exercise(const Model *model)
{
    const size_t length = model_stored_size(model);
    uint8_t *stored = malloc(length);
    Model *loaded;
    Model *outline;
    Scorer *scorer;

    model_store(model, stored);
    require(model_load(stored, length, &loaded) == MODEL_OK, "a stored model loads");
    require(scorer_load(stored, length, &outline, &scorer) == MODEL_OK, "it loads for a scorer");
    /* One without outputs is a job's template, which the SQL functions refuse. */
    if (loaded->output_count > 0)
        score_rows(loaded, scorer);
    scorer_destroy(scorer);
    model_destroy(outline);
    model_destroy(loaded);
    free(stored);
}

#endif
