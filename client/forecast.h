/* The command "forecast". */
#ifndef BONSAI_CLIENT_FORECAST_H
#define BONSAI_CLIENT_FORECAST_H

#include "arguments.h"
#include "support.h"

ExitCode forecast(const Arguments *arguments);

#endif
