/*
 * The bonsai_evaluate aggregate.
 *
 * The state of a group is an Evaluation. Each step scores one row and adds it. Rows of a group may
 * come with different models, as long as their EvalSpecs are equal.
 *
 * In a parallel query each worker serializes its state as the spec and then the sums. The leader
 * has seen no model, so it makes its own state from the first spec that it receives. answers.c
 * sends the same bytes through SQL, which is why they are checked on arrival.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/memutils.h"

#include "common/jsonb_builder.h"
#include "evaluate/aggregate.h"
#include "evaluate/metrics.h"
#include "predict/lookahead.h"

PG_FUNCTION_INFO_V1(bonsai_evaluate_step);
PG_FUNCTION_INFO_V1(bonsai_evaluate_serialize);
PG_FUNCTION_INFO_V1(bonsai_evaluate_deserialize);
PG_FUNCTION_INFO_V1(bonsai_evaluate_combine);
PG_FUNCTION_INFO_V1(bonsai_evaluate_final);

/* When rows are joined to several models, the model changes on every call. This many are kept. */
#define KEPT_EVALUATORS 64

/* With more classes than this, the confusion matrix leaves out its zeros. */
#define MOST_DENSE_CLASSES 100

typedef struct KeptEvaluator {
    uint64 serial; /* of its model, which may since have been evicted; 0 if there is none */
    MemoryContext context;
    RowEvaluator evaluator;
} KeptEvaluator;

typedef struct CallSite {
    ModelHandle *handle;
    RowForm form;
    int oldest;
    KeptEvaluator kept[KEPT_EVALUATORS];
} CallSite;

static CallSite *call_site(FunctionCallInfo fcinfo, int model_argument)
{
    if (unlikely(fcinfo->flinfo->fn_extra == NULL)) {
        CallSite *site = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof *site);

        site->handle = model_handle_for_argument(fcinfo, model_argument);
        site->form = row_form_of_argument(fcinfo, model_argument + 1);
        fcinfo->flinfo->fn_extra = site;
    }
    return fcinfo->flinfo->fn_extra;
}

static const RowEvaluator *evaluator_for(CallSite *site, const CachedModel *cached)
{
    const uint64 serial = cached_model_serial(cached);
    const Model *model = cached_model(cached);

    Assert(serial != 0);
    for (int i = 0; i < KEPT_EVALUATORS; i++)
        if (site->kept[i].serial == serial)
            return &site->kept[i].evaluator;

    KeptEvaluator *kept = &site->kept[site->oldest];
    site->oldest = (site->oldest + 1) % KEPT_EVALUATORS;
    kept->serial = 0;
    if (kept->context == NULL)
        kept->context = AllocSetContextCreate(GetMemoryChunkContext(site), "bonsai evaluator",
                                              ALLOCSET_SMALL_SIZES);
    MemoryContextReset(kept->context);

    MemoryContext outer = MemoryContextSwitchTo(kept->context);
    kept->evaluator = row_evaluator_create(model, row_evaluator_request(model));
    kept->serial = serial;
    MemoryContextSwitchTo(outer);
    return &kept->evaluator;
}

static void release_spill(Datum spill)
{
    spill_release((Spill *)DatumGetPointer(spill));
}

static const Row *read_ahead(const ScoringTask *task, Datum value)
{
    return read_labelled_row(&(RowEvaluator){.reader = task->reader}, cached_model(task->cached),
                             task->form, value);
}

Answer aggregate_score_row(FunctionCallInfo fcinfo, int model_argument, const EvalSpec **spec)
{
    Assert(!PG_ARGISNULL(model_argument) && !PG_ARGISNULL(model_argument + 1));

    CallSite *site = call_site(fcinfo, model_argument);
    CachedModel *cached = model_handle_get(site->handle, PG_GETARG_DATUM(model_argument));
    const RowEvaluator *evaluator = evaluator_for(site, cached);
    const ScoringTask task = {cached, evaluator->reader, site->form, read_ahead};
    const Datum value = PG_GETARG_DATUM(model_argument + 1);
    double *scores;
    const Row *row = lookahead_find(&task, value, &scores);

    *spec = evaluator->spec;
    if (row != NULL)
        return (Answer){cached_model(cached), row, row_is_judged(row) ? scores : NULL};
    return evaluate_row(evaluator, cached, site->form, value);
}

Evaluation *aggregate_begin_group(FunctionCallInfo fcinfo, const EvalSpec *spec)
{
    MemoryContext context;

    if (AggCheckCallContext(fcinfo, &context) != AGG_CONTEXT_AGGREGATE)
        ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                        errmsg("part of bonsai_evaluate was called outside an aggregate"),
                        errhint("Call bonsai_evaluate, with GROUP BY in place of a window.")));

    MemoryContext outer = MemoryContextSwitchTo(context);
    Evaluation *evaluation = evaluation_create(spec);
    MemoryContextSwitchTo(outer);
    if (evaluation->ranking != NULL)
        AggRegisterCallback(fcinfo, release_spill,
                            PointerGetDatum(ranking_spill(evaluation->ranking)));
    if (evaluation->curve != NULL)
        AggRegisterCallback(fcinfo, release_spill,
                            PointerGetDatum(curve_allow_spill(evaluation->curve)));
    if (evaluation->timed_rows != NULL)
        AggRegisterCallback(fcinfo, release_spill, PointerGetDatum(evaluation->timed_rows->spill));
    return evaluation;
}

/* The group's state, which is the first argument. The group's first row creates it. */
static Evaluation *group_state(FunctionCallInfo fcinfo, const EvalSpec *spec)
{
    if (PG_ARGISNULL(0))
        return aggregate_begin_group(fcinfo, spec);

    Evaluation *evaluation = (Evaluation *)PG_GETARG_POINTER(0);
    eval_spec_require_same(evaluation->spec, spec);
    return evaluation;
}

static Datum unchanged_state(FunctionCallInfo fcinfo)
{
    fcinfo->isnull = PG_ARGISNULL(0);
    return PG_GETARG_DATUM(0);
}

Datum bonsai_evaluate_step(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
        return unchanged_state(fcinfo);

    const EvalSpec *spec;
    const Answer answer = aggregate_score_row(fcinfo, 1, &spec);
    Evaluation *evaluation = group_state(fcinfo, spec);

    evaluation_add(evaluation, answer);
    PG_RETURN_POINTER(evaluation);
}

void aggregate_require_sound(bool is_sound)
{
    if (!is_sound)
        ereport(ERROR, (errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                        errmsg("value is not part of an evaluation"),
                        errhint("Call bonsai_evaluate, and install the same release of bonsai on "
                                "every node.")));
}

void aggregate_send_spec(StringInfo message, const EvalSpec *spec)
{
    pq_sendint32(message, spec->size);
    pq_sendbytes(message, (const char *)spec, spec->size);
}

static bool eval_spec_is_sound(const EvalSpec *spec)
{
    const int32 count = spec->class_count;
    const Objective objective = spec->objective;
    const bool count_suits = objective == OBJECTIVE_MULTICLASS
                                 ? count > 0 && count <= MAX_CLASSES
                                 : count == (objective == OBJECTIVE_BINARY ? 2 : 0);
    int32 names = 0;

    if (!count_suits || (unsigned)objective >= OBJECTIVE_COUNT || spec->ndcg_at < 1 ||
        spec->ndcg_at > MAX_NDCG_AT)
        return false;
    for (size_t i = offsetof(EvalSpec, class_weights) + count * sizeof(double);
         i < (size_t)spec->size; i++)
        names += ((const char *)spec)[i] == '\0';
    return names == count;
}

EvalSpec *aggregate_receive_spec(StringInfo message)
{
    const int size = (int)pq_getmsgint(message, sizeof(int32));

    aggregate_require_sound(size >= (int)offsetof(EvalSpec, class_weights) &&
                            size <= message->len - message->cursor);

    EvalSpec *spec = palloc(size);
    pq_copymsgbytes(message, (char *)spec, size);
    aggregate_require_sound(spec->size == size && eval_spec_is_sound(spec));
    return spec;
}

bytea *aggregate_store(Evaluation *evaluation)
{
    StringInfoData message;

    pq_begintypsend(&message);
    aggregate_send_spec(&message, evaluation->spec);
    evaluation_store(evaluation, &message);
    return pq_endtypsend(&message);
}

StringInfo aggregate_open_message(const bytea *bytes)
{
    StringInfo message = palloc0(sizeof *message);

    message->data = (char *)VARDATA_ANY(bytes);
    message->len = (int)VARSIZE_ANY_EXHDR(bytes);
    return message;
}

Datum bonsai_evaluate_serialize(PG_FUNCTION_ARGS)
{
    PG_RETURN_BYTEA_P(aggregate_store((Evaluation *)PG_GETARG_POINTER(0)));
}

/* The result only ever goes to bonsai_evaluate_combine. */
Datum bonsai_evaluate_deserialize(PG_FUNCTION_ARGS)
{
    PG_RETURN_POINTER(aggregate_open_message(PG_GETARG_BYTEA_PP(0)));
}

Datum bonsai_evaluate_combine(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(1))
        return unchanged_state(fcinfo);

    StringInfo message = (StringInfo)PG_GETARG_POINTER(1);
    Evaluation *evaluation = group_state(fcinfo, aggregate_receive_spec(message));

    evaluation_absorb(evaluation, message);
    PG_RETURN_POINTER(evaluation);
}

static void add_confusion(JsonbBuilder *builder, const Evaluation *evaluation)
{
    const int32 count = evaluation->spec->class_count;
    const char **classes = eval_spec_classes(evaluation->spec);
    const double *cell = evaluation->confusion;

    builder_open_object(builder, "confusion");
    for (int32 actual = 0; actual < count; actual++) {
        builder_open_object(builder, classes[actual]);
        for (int32 predicted = 0; predicted < count; predicted++, cell++)
            if (*cell > 0 || count <= MOST_DENSE_CLASSES)
                builder_add_number(builder, classes[predicted], *cell);
        builder_close_object(builder);
    }
    builder_close_object(builder);
}

Jsonb *aggregate_result(Evaluation *evaluation)
{
    JsonbBuilder builder = {0};

    builder_open_object(&builder, NULL);
    builder_add_number(&builder, "rows", evaluation != NULL ? evaluation->sums[SUM_ROWS] : 0);
    builder_add_number(&builder, "skipped", evaluation != NULL ? evaluation->sums[SUM_SKIPPED] : 0);
    if (evaluation != NULL) {
        const Metrics metrics = evaluation_metrics(evaluation);

        for (int i = 0; i < metrics.count; i++)
            builder_add_number(&builder, metrics.items[i].name, metrics.items[i].value);
        if (evaluation->confusion != NULL)
            add_confusion(&builder, evaluation);
    }
    return builder_finish(&builder);
}

Datum bonsai_evaluate_final(PG_FUNCTION_ARGS)
{
    PG_RETURN_JSONB_P(
        aggregate_result(PG_ARGISNULL(0) ? NULL : (Evaluation *)PG_GETARG_POINTER(0)));
}
