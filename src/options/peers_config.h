/* What XGBoost's Booster.save_config returns. */
#ifndef BONSAI_OPTIONS_PEERS_CONFIG_H
#define BONSAI_OPTIONS_PEERS_CONFIG_H

#include "nodes/pg_list.h"

/* If the Settings hold such a configuration, replaces it with its parameters. */
List *flatten_xgboost_config(List *settings);

#endif
