/* Every option, by name. */
#ifndef BONSAI_OPTIONS_TABLE_H
#define BONSAI_OPTIONS_TABLE_H

#include "common/words.h"
#include "options/setting.h"

/* By its name or an alias; NULL if there is none. */
const Option *option_named(const char *name);

void suggest_options(Suggestion *suggestion);

#endif
