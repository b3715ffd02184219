/* Runs the scan. */
#ifndef BONSAI_SCAN_H
#define BONSAI_SCAN_H

#include "train/job_message.h"
#include "train/scan_plan.h"

/* Sends the job, its rows and END_OF_ROWS. The counts are left in the channel's control page. */
void scan_run(const ScanPlan *plan, const Job *job, EngineLink *engine);

#endif
