/* The options of a training, once they have been read. */
#ifndef BONSAI_OPTIONS_VALUES_H
#define BONSAI_OPTIONS_VALUES_H

#include "engine/protocol/job.h"
#include "launcher/devices.h"
#include "scan/source.h"

/* Numbers that were not given are UNSET. Columns are indexes into the source's. */
typedef struct Options {
    const Source *source;
    List *settings; /* of Setting */

    Parameters parameters;
    SearchPlan search;
    Outcomes outcomes;
    int32 roles[ROLE_COUNT];
    bool offset_is_exposure;
    const char *timezone;

    /* Lists of columns. Selection replaces `features` with those that the model will have. */
    List *features;
    List *exclude;
    List *categorical;
    List *text;

    /* Features of types that release 1.0 left out. Options that go by position do not count them.
     */
    List *unnumbered;
    List *path_rules;  /* of PathRule */
    const Model *live; /* the version that is being retrained, or NULL */

    /* A time column that becomes the last feature, and that a scored row may lack; or UNSET. */
    int32 optional_feature;

    ColumnConstraint *constraints; /* one for each column of the source */
    bool has_interactions;

    bool has_positive_class;
    ClassName positive_class;
    bool balance_classes;
    List *class_weights; /* of ClassWeight */
    uint64 expected_classes;

    DeviceRequest devices;
    int32 scan_workers;
} Options;

#endif
