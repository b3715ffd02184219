/* The arguments of the functions that start an engine. */
#ifndef BONSAI_TRAIN_ARGUMENTS_H
#define BONSAI_TRAIN_ARGUMENTS_H

#include "fmgr.h"

/* They are not STRICT, since a NULL model that is then saved would hide the mistake. */
Datum required_argument(FunctionCallInfo fcinfo, int index, const char *name);

#endif
