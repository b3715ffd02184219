/* What bonsai_last_run shows. */
#ifndef BONSAI_TRAIN_LAST_RUN_H
#define BONSAI_TRAIN_LAST_RUN_H

typedef struct RunFigures {
    double total_seconds;
    double queue_seconds;
    double scan_seconds;
    const char *scan_path;
    int scan_workers;
    int64 skipped_rows;
} RunFigures;

void last_run_forget(void);

/* `report` is the engine's JSON object. */
void last_run_record(const char *report, const RunFigures *figures);

#endif
