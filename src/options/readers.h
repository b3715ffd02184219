/* The functions that each read one kind of value. */
#ifndef BONSAI_OPTIONS_READERS_H
#define BONSAI_OPTIONS_READERS_H

#include "options/setting.h"

/* scalars.c */
OptionReader read_integer, read_real, read_seed, read_choice, read_objective, read_metric,
    read_timezone, read_device, read_device_ids;

/* columns.c */
OptionReader read_label, read_column, read_columns, read_feature_list, read_monotone,
    read_interactions, read_validation, read_split;

/* search.c */
OptionReader read_search, read_generate_features;

/* outcomes.c */
OptionReader read_flag, read_offset, read_threshold;

/* classes.c */
OptionReader read_positive_class, read_class_weight, read_classes;

#endif
