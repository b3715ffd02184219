/* bonsai_train, bonsai_train_query, bonsai_continue and bonsai_cross_validate. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "common/json_value.h"
#include "common/result_set.h"
#include "options/text.h"
#include "predict/model_cache.h"
#include "train/arguments.h"
#include "train/last_run.h"
#include "train/run.h"
#include "train/selection.h"

/* All of the functions have the options third. */
#define OPTIONS_ARGUMENT 2

typedef bytea *Trainer(FunctionCallInfo fcinfo, Jsonb *json, instr_time began);

static Options *options_for(const Source *source, FunctionCallInfo fcinfo, Jsonb *json)
{
    const char *name = TextDatumGetCString(required_argument(fcinfo, 1, "label"));
    const int label = select_label(source, name, "argument \"label\"");

    return options_read(json, source, label, NULL);
}

static bytea *train_relation(FunctionCallInfo fcinfo, Jsonb *json, instr_time began)
{
    const Oid relation = DatumGetObjectId(required_argument(fcinfo, 0, "source"));
    return run_training(options_for(source_from_relation(relation), fcinfo, json), NULL, began);
}

static bytea *score_folds(FunctionCallInfo fcinfo, Jsonb *json, instr_time began)
{
    const Oid relation = DatumGetObjectId(required_argument(fcinfo, 0, "source"));
    Options *options = options_for(source_from_relation(relation), fcinfo, json);

    options->search.cross_validates = true;
    return run_training(options, NULL, began);
}

static bytea *train_query(FunctionCallInfo fcinfo, Jsonb *json, instr_time began)
{
    const char *query = TextDatumGetCString(required_argument(fcinfo, 0, "query"));
    return run_training(options_for(source_from_query(query), fcinfo, json), NULL, began);
}

static int continued_label(const Source *source, const Model *base, Jsonb *json)
{
    const char *named = options_label(json);

    if (named != NULL)
        return select_label(source, named, "option \"label\"");
    if (base->label == NULL)
        ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("the model does not name its label"),
                        errhint("Name the column in the options, as in {\"label\": \"y\"}.")));
    return select_label(source, utf8_string_to_server(base->label), "the model, as its label");
}

static bytea *continue_model(FunctionCallInfo fcinfo, Jsonb *json, instr_time began)
{
    const Model *base = cached_model(model_cache_get(required_argument(fcinfo, 0, "model")));
    const Source *source =
        source_from_relation(DatumGetObjectId(required_argument(fcinfo, 1, "source")));
    const int label = continued_label(source, base, json);

    return run_training(options_read(json, source, label, base->given_options), base, began);
}

/* Frees all but the model on return, since one statement may train many models. */
static Datum call(Trainer *trainer, FunctionCallInfo fcinfo)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "bonsai training", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    instr_time began;

    /* A wrapper that is wrongly marked PARALLEL SAFE could bring the call into a worker. */
    PreventCommandIfParallelMode("training");
    INSTR_TIME_SET_CURRENT(began);
    last_run_forget();

    const bytea *model = trainer(fcinfo, options_from_argument(fcinfo, OPTIONS_ARGUMENT), began);
    MemoryContextSwitchTo(outer);
    const Datum result = datumCopy(PointerGetDatum(model), false, -1);
    MemoryContextDelete(context);
    return result;
}

#define TRAINING_FUNCTION(name, trainer) \
    PG_FUNCTION_INFO_V1(name);           \
    Datum name(PG_FUNCTION_ARGS)         \
    {                                    \
        return call(trainer, fcinfo);    \
    }

/* The script of release 1.0 names those that end in "_text". */
TRAINING_FUNCTION(bonsai_train, train_relation)
TRAINING_FUNCTION(bonsai_train_text, train_relation)
TRAINING_FUNCTION(bonsai_train_query, train_query)
TRAINING_FUNCTION(bonsai_train_query_text, train_query)
TRAINING_FUNCTION(bonsai_continue, continue_model)
TRAINING_FUNCTION(bonsai_continue_text, continue_model)

PG_FUNCTION_INFO_V1(bonsai_cross_validate);
Datum bonsai_cross_validate(PG_FUNCTION_ARGS)
{
    FoldScores scores = {0};
    ResultSet result;

    result_begin(&result, fcinfo);

    const bytea *reply = DatumGetByteaP(call(score_folds, fcinfo));
    memcpy(&scores, VARDATA(reply), Min(VARSIZE(reply) - VARHDRSZ, sizeof scores));
    for (int32 i = 0; i < Min(scores.count, MAX_FOLDS); i++) {
        result_add(&result, Int32GetDatum(i + 1), false);
        result_add(&result, Int64GetDatum(scores.folds[i].rows), false);
        result_add_text(&result, metric_table[(uint32)scores.metric % METRIC_COUNT].name);
        result_add_double(&result, scores.folds[i].score);
        result_add_double(&result, scores.folds[i].baseline);
    }
    return (Datum)0;
}
