/* Options that were given as text. */
#ifndef BONSAI_OPTIONS_TEXT_H
#define BONSAI_OPTIONS_TEXT_H

#include "utils/jsonb.h"

/* JSON, or a dict as Python prints it. The outer braces may be angle brackets. */
Jsonb *options_from_text(const char *string);

/* An argument that is declared as jsonb, json or text. NULL gives no options. */
Jsonb *options_from_argument(FunctionCallInfo fcinfo, int index);

#endif
