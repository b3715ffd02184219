/* Questions about a list of Settings that may have been pasted from XGBoost or LightGBM. */
#ifndef BONSAI_OPTIONS_PEERS_PASTED_H
#define BONSAI_OPTIONS_PEERS_PASTED_H

#include "options/setting.h"

/* The setting for an option, under any of its names. This and the next pass over nulls. */
Setting *find_given(const List *settings, const char *name);

/* The first whose key is one of `keys`, which are separated by spaces. */
Setting *find_key(const List *settings, const char *keys);

/* False for a NULL setting. A number is compared as "%g" prints it. */
bool value_in(const Setting *setting, const char *words);

/* "" or []. */
bool is_empty(const Setting *setting);

/* OBJECTIVE_COUNT if none is given, or it has an unknown name. */
Objective given_objective(const List *settings);

/* Whether a spelling shows that the settings come from that library. Both may be false. */
bool is_from_lightgbm(const List *settings);
bool is_from_xgboost(const List *settings);

/* Adds a setting of option `name`, which messages blame on `cause`. */
void imply(List **settings, const Setting *cause, const char *name, const JsonbValue *value);

#endif
