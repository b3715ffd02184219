#include "postgres.h"

#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "train/last_run.h"

static Jsonb *last_run;

void last_run_forget(void)
{
    if (last_run != NULL)
        pfree(last_run);
    last_run = NULL;
}

void last_run_record(const char *report, const RunFigures *figures)
{
    const char *own =
        psprintf("{\"total_seconds\": %.6f, \"queue_seconds\": %.6f, "
                 "\"scan_seconds\": %.6f, \"scan_path\": \"%s\", "
                 "\"scan_workers\": %d, \"skipped_rows\": %lld}",
                 figures->total_seconds, figures->queue_seconds, figures->scan_seconds,
                 figures->scan_path, figures->scan_workers, (long long)figures->skipped_rows);
    const Jsonb *merged = DatumGetJsonbP(
        DirectFunctionCall2(jsonb_concat, DirectFunctionCall1(jsonb_in, CStringGetDatum(report)),
                            DirectFunctionCall1(jsonb_in, CStringGetDatum(own))));

    last_run_forget();
    last_run =
        memcpy(MemoryContextAlloc(TopMemoryContext, VARSIZE(merged)), merged, VARSIZE(merged));
}

PG_FUNCTION_INFO_V1(bonsai_last_run);
Datum bonsai_last_run(PG_FUNCTION_ARGS)
{
    if (last_run == NULL)
        PG_RETURN_NULL();
    PG_RETURN_JSONB_P(DatumGetJsonbPCopy(PointerGetDatum(last_run)));
}
