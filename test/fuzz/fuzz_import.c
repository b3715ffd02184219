/*
 * A libFuzzer target for both importers. Text that starts with a brace goes to XGBoost's. Whatever
 * is imported must survive being stored and loaded, and must score.
 */
#include <stdlib.h>
#include <string.h>

#include "engine/model/scorer.h"
#include "engine/model/shap.h"
#include "exchange/import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void use(const Model *model)
{
    FieldValue *fields = calloc(model->field_count, sizeof *fields);
    double *results =
        calloc((size_t)model->output_count * (model->column_count + 1), sizeof(double));
    Scorer *scorer = scorer_create(model);
    Explainer *explainer = explainer_create(model);

    scorer_raw_scores(scorer, fields, results);
    explainer_explain(explainer, fields, results, NULL);
    explainer_destroy(explainer);
    scorer_destroy(scorer);
    free(results);
    free(fields);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    Import *import = import_create(NULL);

    memcpy(text, data, size);
    if (import_run(import, text[0] == '{' ? read_xgboost : read_lightgbm, text) == IMPORT_OK) {
        const size_t length = model_stored_size(import_model(import));
        uint8_t *stored = malloc(length);
        Model *loaded;

        model_store(import_model(import), stored);
        if (model_load(stored, length, &loaded) != MODEL_OK)
            abort();
        use(loaded);
        model_destroy(loaded);
        free(stored);
    }
    import_destroy(import);
    free(text);
    return 0;
}
