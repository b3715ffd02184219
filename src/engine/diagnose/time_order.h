/* Tables whose later rows are unlike their earlier ones. */
#ifndef BONSAI_ENGINE_DIAGNOSE_TIME_ORDER_H
#define BONSAI_ENGINE_DIAGNOSE_TIME_ORDER_H

#include "engine/diagnose/survey.h"

/* The date or timestamp column that most likely says when each row happened, or -1. */
int32_t likeliest_time(const Dataset *data, const Survey *survey);

/*
 * These need the split's times, which are those of the model's `column`, or of none if that is -1.
 */

/* Whether the latest rows are harder than random ones. */
bool latest_are_harder(const Dataset *data, const Survey *survey, int32_t column);

/* Sets aside the instant, the month and the day of the month, unless they help on later rows. */
void set_aside_time_features(Dataset *data, const Survey *survey, int32_t column);

#endif
