/* Finds the step between the times of the series. */
#ifndef BONSAI_ENGINE_FORECAST_FREQUENCY_H
#define BONSAI_ENGINE_FORECAST_FREQUENCY_H

#include "engine/forecast/grid.h"
#include "engine/forecast/intake.h"

/*
 * Sets the flag of each series whose times are off the grid, and warns of them. Fails the job if
 * they are half of the series or more.
 */
Grid find_grid(const Intake *intake, bool *is_irregular);

#endif
