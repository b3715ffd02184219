/* Rows that are in the table more than once, as after a join or a load that ran twice. */
#ifndef BONSAI_ENGINE_DIAGNOSE_COPIES_H
#define BONSAI_ENGINE_DIAGNOSE_COPIES_H

#include "engine/diagnose/survey.h"

/*
 * If there are copies, returns how many others a row has on average, and makes each row's copies
 * its group in the dataset's split. Otherwise returns 0.
 */
double group_copies(Dataset *data, const Survey *survey);

#endif
