/* bonsai_forecast and bonsai_backtest. The engine does the work: see engine/forecast/. */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/result_set.h"
#include "forecast/inputs.h"
#include "options/text.h"
#include "train/arguments.h"
#include "train/last_run.h"
#include "train/run.h"

#define OPTIONS_ARGUMENT 4
#define USUAL_WINDOWS 3
#define USECS_FROM_1970_TO_2000 ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY)

typedef struct Output {
    ResultSet result;
    bool is_backtest;
} Output;

static void add_time(ResultSet *result, int64 microseconds)
{
    result_add(result, TimestampGetDatum(microseconds - USECS_FROM_1970_TO_2000), false);
}

static void add_row(Output *output, const text *name, const ForecastRow *row)
{
    ResultSet *result = &output->result;

    result_add(result, PointerGetDatum(name), name == NULL);
    add_time(result, row->at);
    result_add_double(result, row->forecast);
    result_add_double(result, row->lower);
    result_add_double(result, row->upper);
    if (!output->is_backtest)
        return;
    add_time(result, row->origin);
    result_add_double(result, row->actual);
    result_add_double(result, row->naive);
    result_add(result, BoolGetDatum(row->is_anomaly), isnan(row->actual));
}

/* Returns the end of the series. */
static const char *add_series(Output *output, const char *next)
{
    SeriesHeader header;
    const text *name = NULL;

    memcpy(&header, next, sizeof header);
    next += sizeof header;
    if (header.name_length >= 0)
        name = cstring_to_text(utf8_string_to_server(next));
    next += header.name_length + 1;
    for (int32 i = 0; i < header.row_count; i++, next += sizeof(ForecastRow)) {
        ForecastRow row;

        memcpy(&row, next, sizeof row);
        add_row(output, name, &row);
    }
    return next;
}

static void read_forecasts(EngineLink *engine, void *output)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "bonsai forecasts", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);

    for (bool more = true; more; MemoryContextReset(context)) {
        const bytea *batch = engine_receive(engine, MESSAGE_FORECASTS);
        const char *end = (const char *)batch + VARSIZE(batch);

        more = VARSIZE(batch) > VARHDRSZ;
        for (const char *next = VARDATA(batch); next < end;)
            next = add_series(output, next);
    }
    MemoryContextSwitchTo(outer);
}

static int column_argument(FunctionCallInfo fcinfo, int index, const char *name,
                           const Source *source)
{
    return source_require_column(source,
                                 TextDatumGetCString(required_argument(fcinfo, index, name)),
                                 psprintf("argument \"%s\"", name));
}

static int32 horizon_argument(FunctionCallInfo fcinfo)
{
    const int32 horizon = DatumGetInt32(required_argument(fcinfo, 3, "horizon"));

    if (horizon < 1 || horizon > MAX_HORIZON)
        ereport(ERROR, (errcode(horizon < 1 ? ERRCODE_INVALID_PARAMETER_VALUE
                                            : ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                        errmsg("argument \"horizon\" must be from 1 to %d steps", MAX_HORIZON),
                        errdetail("It is %d.", horizon)));
    return horizon;
}

static Datum forecast(FunctionCallInfo fcinfo, bool is_backtest)
{
    Output output = {.is_backtest = is_backtest};
    instr_time began;

    PreventCommandIfParallelMode("forecasting");
    INSTR_TIME_SET_CURRENT(began);
    last_run_forget();
    result_begin(&output.result, fcinfo);

    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "bonsai forecast", ALLOCSET_DEFAULT_SIZES);
    MemoryContext outer = MemoryContextSwitchTo(context);
    const Source *source =
        source_from_relation(DatumGetObjectId(required_argument(fcinfo, 0, "source")));
    ForecastRequest *request = palloc0(sizeof *request);

    request->time = column_argument(fcinfo, 1, "time_column", source);
    request->value = column_argument(fcinfo, 2, "value_column", source);
    request->plan.horizon = horizon_argument(fcinfo);
    request->plan.windows = is_backtest ? USUAL_WINDOWS : 0;
    forecast_read_options(request, source, options_from_argument(fcinfo, OPTIONS_ARGUMENT));
    run_job((JobRequest){.options = request->options,
                         .layout = forecast_inputs(request),
                         .forecast = &request->plan},
            read_forecasts, &output, began);
    MemoryContextSwitchTo(outer);
    MemoryContextDelete(context);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(bonsai_forecast);
Datum bonsai_forecast(PG_FUNCTION_ARGS)
{
    return forecast(fcinfo, false);
}

PG_FUNCTION_INFO_V1(bonsai_backtest);
Datum bonsai_backtest(PG_FUNCTION_ARGS)
{
    return forecast(fcinfo, true);
}
