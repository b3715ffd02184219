/* Keys that bonsai reads in one way, and the library that they come from in another. */
#ifndef BONSAI_OPTIONS_PEERS_NOTICES_H
#define BONSAI_OPTIONS_PEERS_NOTICES_H

#include "nodes/pg_list.h"

/* The Settings have been translated. */
void notify_of_other_meanings(const List *settings, bool label_is_category);

#endif
