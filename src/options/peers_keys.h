/* The peers' keys that are ignored, that have no equivalent, or that are rare names of options. */
#ifndef BONSAI_OPTIONS_PEERS_KEYS_H
#define BONSAI_OPTIONS_PEERS_KEYS_H

#include "common/words.h"
#include "options/setting.h"

/* If the key is one of these, changes the setting's name, or refuses it. */
void translate_peer_key(Setting *setting);

void suggest_ignored_keys(Suggestion *suggestion);

#endif
