/* Finds after how many steps the series repeat themselves. */
#ifndef BONSAI_ENGINE_FORECAST_SEASONS_H
#define BONSAI_ENGINE_FORECAST_SEASONS_H

#include "engine/forecast/history.h"

/* Those of the options, if they name any. The history's own are not read. */
Seasons find_seasons(const History *history);

#endif
