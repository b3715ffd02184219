/* The options of a training, from the caller's JSON to what the job needs. */
#ifndef BONSAI_OPTIONS_OPTIONS_H
#define BONSAI_OPTIONS_OPTIONS_H

#include "utils/jsonb.h"

#include "options/text.h"
#include "options/values.h"

/*
 * Reads all but the options that refer to features. `inherited` is NULL, or the given_options of
 * a model that is being continued.
 */
Options *options_read(Jsonb *json, const Source *source, int label, const char *inherited);

/* Option "label", which bonsai_continue needs before it can read the others; or NULL. */
const char *options_label(Jsonb *json);

/* Reads the rest, once the features are known. */
void options_read_feature_settings(Options *options);

/* The path is UTF-8. */
PathRule *options_add_path_rule(Options *options, int column, PathAction action, const char *path);

/* Whether the caller named the option, under any spelling and even as null. */
bool option_was_named(const Options *options, const char *name);

/* Refuses the options of a search where there is none. */
void options_check_search(const Options *options);

/* Makes it as if the caller had given option "trials". */
void options_set_trials(Options *options, int32 trials);

/* For the model: what was given, spelt one way and without what cannot change a model. UTF-8. */
char *options_canonical(const Options *options);

#endif
