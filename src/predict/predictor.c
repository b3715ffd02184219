/* The scorer and the row reader that are kept with a cached model. */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"

#include "predict/predictor.h"

/* A layout is made from the whole model, which takes about as long to load as these to score. */
#define ROWS_TO_RELOAD 64

typedef struct Predictor {
    RowReader *reader;
    int64 rows_to_pay; /* for a block scorer; negative until it is asked for */
    int64 rows_offered;
    double scores[FLEXIBLE_ARRAY_MEMBER];
} Predictor;

typedef struct CallSite {
    ModelHandle *handle;
    RowForm form;
    TupleDesc result_type; /* NULL until it is asked for */
} CallSite;

static void *predictor_create(const Model *model, size_t *malloced)
{
    Predictor *predictor = palloc(sizeof *predictor + model->output_count * sizeof(double));

    predictor->reader = row_reader_create(model, (RowRequest){0});
    predictor->rows_to_pay = -1;
    predictor->rows_offered = 0;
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

static double *add_offset(Predictor *predictor, const Model *model, const double *sums,
                          double offset)
{
    for (int32 i = 0; i < model->output_count; i++)
        predictor->scores[i] = sums[i] + offset;
    return predictor->scores;
}

double *predictor_raw_scores(CachedModel *cached, const Row *row)
{
    Predictor *predictor = predictor_of(cached);

    if (isnan(row->offset))
        return NULL;
    scorer_raw_scores(cached_model_scorer(cached), row->fields, predictor->scores);
    return add_offset(predictor, cached_model(cached), predictor->scores, row->offset);
}

double *predictor_add_offset(CachedModel *cached, const double *sums, double offset)
{
    return isnan(offset) ? NULL
                         : add_offset(predictor_of(cached), cached_model(cached), sums, offset);
}

static void destroy_block_scorer(void *scorer)
{
    block_scorer_destroy(scorer);
}

static void *lay_out_for_blocks(const Model *model, size_t *malloced)
{
    BlockScorer *scorer = block_scorer_create(model);

    if (scorer == NULL)
        report_model_status(MODEL_NO_MEMORY);
    destroy_with_context(destroy_block_scorer, scorer);
    if (!block_scorer_lay_out(scorer, check_for_interrupts))
        report_model_status(MODEL_NO_MEMORY);
    *malloced += block_scorer_memory(scorer);
    return scorer;
}

const BlockScorer *predictor_block_scorer(CachedModel *cached, int patience)
{
    Predictor *predictor = predictor_of(cached);

    if (predictor->rows_to_pay < 0)
        predictor->rows_to_pay = ROWS_TO_RELOAD + block_scorer_rows_to_pay(cached_model(cached));
    if (predictor->rows_offered++ < predictor->rows_to_pay * patience)
        return NULL;
    predictor->rows_to_pay = 0;
    return cached_model_attachment(cached, ATTACHMENT_BLOCK_SCORER, lay_out_for_blocks);
}

CachedModel *scoring_arguments(FunctionCallInfo fcinfo, RowForm *form)
{
    CallSite *site = fcinfo->flinfo->fn_extra;

    if (unlikely(site == NULL)) {
        site = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof *site);
        site->form = row_form_of_argument(fcinfo, 1);
        site->handle = model_handle_for_argument(fcinfo, 0);
        fcinfo->flinfo->fn_extra = site;
    }
    *form = site->form;
    return model_handle_get(site->handle, PG_GETARG_DATUM(0));
}

TupleDesc scoring_result_type(FunctionCallInfo fcinfo)
{
    CallSite *site = fcinfo->flinfo->fn_extra;

    if (site->result_type == NULL) {
        MemoryContext outer = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
        TupleDesc type;

        if (get_call_result_type(fcinfo, NULL, &type) != TYPEFUNC_COMPOSITE)
            elog(ERROR, "function %u does not return a row", fcinfo->flinfo->fn_oid);
        site->result_type = BlessTupleDesc(type);
        MemoryContextSwitchTo(outer);
    }
    return site->result_type;
}
