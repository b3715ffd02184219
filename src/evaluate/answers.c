/*
 * bonsai_evaluate in two steps, the form in which Citus can run it on shards. bonsai_answer scores
 * a row, so the model is no argument of the aggregate, which Citus would copy for each row. The
 * aggregate's state must have a type that can travel: it is a bytea, kept as an expanded object
 * that turns into bytes only when it leaves the process.
 */
#include "postgres.h"

#include <math.h>

#include "libpq/pqformat.h"
#include "utils/expandeddatum.h"
#include "utils/memutils.h"

#include "evaluate/aggregate.h"

PG_FUNCTION_INFO_V1(bonsai_answer);
PG_FUNCTION_INFO_V1(bonsai_answers_step);
PG_FUNCTION_INFO_V1(bonsai_answers_combine);
PG_FUNCTION_INFO_V1(bonsai_answers_final);

/* bonsai_answer returns an EvalSpec, then this, then the raw scores unless the row was skipped. */
typedef struct AnswerHead {
    double objective_parameter;
    double threshold; /* NaN if the model has none */
    double median_time;
    double label;
    double weight;
    double exposure;
    double event;
    uint64 group;
} AnswerHead;

typedef struct State {
    ExpandedObjectHeader header;
    Evaluation *evaluation;
    bytea *stored; /* from when its size is asked for until it is copied */
} State;

Datum bonsai_answer(PG_FUNCTION_ARGS)
{
    const EvalSpec *spec;
    const Answer answer = aggregate_score_row(fcinfo, 0, &spec);
    const Model *model = answer.model;
    const Row *row = answer.row;
    const bool has_time = model->objective == OBJECTIVE_SURVIVAL && answer.scores != NULL;
    const AnswerHead head = {model->objective_parameter,
                             model->has_threshold ? model->threshold : NAN,
                             has_time ? answer_prediction(answer) : 0,
                             row->label,
                             row->weight,
                             row->exposure,
                             row->event,
                             row->group};
    StringInfoData message;

    pq_begintypsend(&message);
    aggregate_send_spec(&message, spec);
    pq_sendbytes(&message, (const char *)&head, sizeof head);
    if (answer.scores != NULL)
        pq_sendbytes(&message, (const char *)answer.scores,
                     (int)(model->output_count * sizeof(double)));
    PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

static Size stored_size(ExpandedObjectHeader *header)
{
    State *state = (State *)header;

    if (state->stored == NULL) {
        const bytea *stored = aggregate_store(state->evaluation);

        state->stored = memcpy(MemoryContextAlloc(header->eoh_context, VARSIZE(stored)), stored,
                               VARSIZE(stored));
    }
    return VARSIZE(state->stored);
}

/* A hash aggregate keeps all its states until the last is sent, so the bytes must not stay. */
static void copy_stored(ExpandedObjectHeader *header, void *result, Size size)
{
    State *state = (State *)header;

    (void)stored_size(header);
    memcpy(result, state->stored, size);
    pfree(state->stored);
    state->stored = NULL;
}

static const ExpandedObjectMethods state_methods = {stored_size, copy_stored};

/* The group's state, which is the first argument. The group's first row creates it. */
static State *group_state(FunctionCallInfo fcinfo, const EvalSpec *spec)
{
    if (!PG_ARGISNULL(0)) {
        aggregate_require_sound(VARATT_IS_EXTERNAL_EXPANDED_RW(PG_GETARG_POINTER(0)));

        State *state = (State *)DatumGetEOHP(PG_GETARG_DATUM(0));
        aggregate_require_sound(state->header.eoh_methods == &state_methods &&
                                state->stored == NULL);
        eval_spec_require_same(state->evaluation->spec, spec);
        return state;
    }

    Evaluation *evaluation = aggregate_begin_group(fcinfo, spec);
    MemoryContext context = AllocSetContextCreate(GetMemoryChunkContext(evaluation),
                                                  "bonsai evaluation", ALLOCSET_SMALL_SIZES);
    State *state = MemoryContextAllocZero(context, sizeof *state);

    EOH_init_header(&state->header, &state_methods, context);
    state->evaluation = evaluation;
    return state;
}

static Datum add_to_state(FunctionCallInfo fcinfo, void (*add)(Evaluation *, StringInfo))
{
    if (PG_ARGISNULL(1)) {
        fcinfo->isnull = PG_ARGISNULL(0);
        return PG_GETARG_DATUM(0);
    }

    StringInfo message = aggregate_open_message(PG_GETARG_BYTEA_PP(1));
    State *state = group_state(fcinfo, aggregate_receive_spec(message));

    add(state->evaluation, message);
    return EOHPGetRWDatum(&state->header);
}

static void check_answer(Answer answer)
{
    const Model *model = answer.model;
    const Row *row = answer.row;
    const int32 labels =
        model->objective == OBJECTIVE_LAMBDARANK ? MAX_RELEVANCE + 1 : model->class_count;

    aggregate_require_sound(isfinite(row->weight) && row->weight >= 0 && row->exposure > 0);
    aggregate_require_sound(labels == 0 || (row->label >= 0 && row->label <= labels - 1));
}

static void add_answer(Evaluation *evaluation, StringInfo message)
{
    const EvalSpec *spec = evaluation->spec;
    double scores[MAX_CLASSES];
    AnswerHead head;

    pq_copymsgbytes(message, (char *)&head, sizeof head);

    /* All that evaluation_add asks of a model. The hazard is a constant one with that median. */
    HazardSpan span = {.log_rate = log(M_LN2 / head.median_time)};
    const Model model = {.objective = spec->objective,
                         .objective_parameter = head.objective_parameter,
                         .has_threshold = !isnan(head.threshold),
                         .threshold = head.threshold,
                         .hazard = {1, &span},
                         .class_count = spec->class_count,
                         .output_count =
                             spec->objective == OBJECTIVE_MULTICLASS ? spec->class_count : 1};
    const Row row = {.label = head.label,
                     .weight = head.weight,
                     .exposure = head.exposure,
                     .event = head.event,
                     .group = head.group};
    const Answer answer = {&model, &row, message->cursor < message->len ? scores : NULL};

    if (answer.scores != NULL) {
        pq_copymsgbytes(message, (char *)scores, (int)(model.output_count * sizeof(double)));
        check_answer(answer);
    }
    evaluation_add(evaluation, answer);
}

Datum bonsai_answers_step(PG_FUNCTION_ARGS)
{
    return add_to_state(fcinfo, add_answer);
}

Datum bonsai_answers_combine(PG_FUNCTION_ARGS)
{
    return add_to_state(fcinfo, evaluation_absorb);
}

/* Works on a copy of the state, since no rows can be added once metrics have been computed. */
Datum bonsai_answers_final(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_JSONB_P(aggregate_result(NULL));

    StringInfo message = aggregate_open_message(PG_GETARG_BYTEA_PP(0));
    Evaluation *evaluation = evaluation_create(aggregate_receive_spec(message));

    evaluation_absorb(evaluation, message);
    PG_RETURN_JSONB_P(aggregate_result(evaluation));
}
