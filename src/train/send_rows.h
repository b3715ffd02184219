/* Runs the scan. */
#ifndef BONSAI_TRAIN_SEND_ROWS_H
#define BONSAI_TRAIN_SEND_ROWS_H

#include "scan/plan.h"
#include "train/job_message.h"

/* Sends the job and its rows. The counts are left in the channel's control page. */
void send_rows(const ScanPlan *plan, const JobRequest *job, EngineLink *engine);

/* Tells the user of the columns and rows that the scan has left out. */
void report_omissions(const JobRequest *job, int64 skipped_rows);

#endif
