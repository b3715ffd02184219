/* What may be seen of the series at some time in the past, which is all that a forecast is given.
 */
#ifndef BONSAI_ENGINE_FORECAST_HISTORY_H
#define BONSAI_ENGINE_FORECAST_HISTORY_H

#include "engine/forecast/panel.h"

typedef struct Seasons {
    int32_t count;
    int32_t steps[MAX_SEASONS]; /* ascending */
} Seasons;

typedef struct History {
    const Panel *panel;
    const int32_t *lengths; /* for each series, perhaps 0: no later value may be read */
    int32_t longest;        /* of those, or a little more */
    Seasons seasons;
} History;

/* The shortest season, which is 1 if there is none. */
static inline int32_t main_season(const Seasons *seasons)
{
    return seasons->count > 0 ? seasons->steps[0] : 1;
}

/* A series, and its last step that is seen. */
typedef struct Origin {
    int32_t series;
    int32_t step;
} Origin;

#endif
