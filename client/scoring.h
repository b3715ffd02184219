/* The commands that put the rows of a table or a query through a model. */
#ifndef BONSAI_CLIENT_SCORING_H
#define BONSAI_CLIENT_SCORING_H

#include "commands.h"

ExitCode predict(const Arguments *arguments);
ExitCode evaluate(const Arguments *arguments);

#endif
