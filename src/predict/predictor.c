/* The scorer and the row reader that are kept with a cached model. */
#include "postgres.h"

#include <math.h>

#include "predict/predictor.h"

typedef struct Predictor {
    RowReader *reader;
    double scores[FLEXIBLE_ARRAY_MEMBER];
} Predictor;

typedef struct CallSite {
    ModelHandle *handle;
    RowForm form;
} CallSite;

static void *predictor_create(const Model *model, size_t *malloced)
{
    Predictor *predictor = palloc(sizeof *predictor + model->output_count * sizeof(double));

    predictor->reader = row_reader_create(model, (RowRequest){0});
    return predictor;
}

static Predictor *predictor_of(CachedModel *cached)
{
    return cached_model_attachment(cached, ATTACHMENT_PREDICTOR, predictor_create);
}

RowReader *predictor_reader(CachedModel *cached)
{
    return predictor_of(cached)->reader;
}

double *predictor_raw_scores(CachedModel *cached, const Row *row)
{
    Predictor *predictor = predictor_of(cached);
    const int32 output_count = cached_model(cached)->output_count;

    if (isnan(row->offset))
        return NULL;
    scorer_raw_scores(cached_model_scorer(cached), row->fields, predictor->scores);
    for (int32 i = 0; i < output_count; i++)
        predictor->scores[i] += row->offset;
    return predictor->scores;
}

CachedModel *scoring_arguments(FunctionCallInfo fcinfo, RowForm *form)
{
    CallSite *site = fcinfo->flinfo->fn_extra;

    if (unlikely(site == NULL)) {
        site = MemoryContextAlloc(fcinfo->flinfo->fn_mcxt, sizeof *site);
        site->form = row_form_of_argument(fcinfo, 1);
        site->handle = model_handle_for_argument(fcinfo, 0);
        fcinfo->flinfo->fn_extra = site;
    }
    *form = site->form;
    return model_handle_get(site->handle, PG_GETARG_DATUM(0));
}
