/* The keys and values of XGBoost and LightGBM that are more than another name for an option. */
#ifndef BONSAI_OPTIONS_PEERS_H
#define BONSAI_OPTIONS_PEERS_H

#include "nodes/pg_list.h"

#include "common/words.h"

/* Rewrites Settings in place, and returns them with any that they imply. */
List *translate_peer_settings(List *settings, bool label_is_category);

void suggest_peer_keys(Suggestion *suggestion);

#endif
