/* What each trial of a search tries. A trial's setting does not depend on how many follow it. */
#ifndef BONSAI_ENGINE_SEARCH_SETTINGS_H
#define BONSAI_ENGINE_SEARCH_SETTINGS_H

#include "engine/data/dataset.h"

/* Which of the generated features that screening has ranked a trial gets. */
typedef enum FeatureSet {
    SET_NONE,
    SET_FEW, /* of any kind, since each that adds nothing draws splits from those that would */
    SET_MIXED,
    SET_NUMBERS, /* arithmetic and group means come first */
    SET_CROSSES,
    SET_COUNT
} FeatureSet;

typedef struct TrialSetting {
    Parameters parameters; /* none is unset */
    FeatureSet features;
    bool has_given_rounds;
} TrialSetting;

/* Refuses a space that holds a setting whose parameters contradict each other. */
void check_search_space(const JobHeader *header);

/* Those that were asked for; otherwise the usual number, or the most that a time limit may allow.
 */
int32_t trials_wanted(const JobHeader *header);

/* Writes up to `count`, and returns how many. There are fewer only if the space has no more. */
int32_t draw_settings(const Dataset *data, int32_t count, TrialSetting *settings);

#endif
