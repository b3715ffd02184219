/* The trainings of a run. */
#ifndef BONSAI_REGISTRY_CHALLENGER_H
#define BONSAI_REGISTRY_CHALLENGER_H

#include "registry/incumbent.h"

/* Opens the source, and fills in the options that the live version hands down. */
Rule challenger_prepare(Request *request, const Incumbent *incumbent);

/* Raises what a training would of its columns and options. */
void challenger_check(const Request *request, const Incumbent *incumbent, const Rule *rule);

/* Trains without the rule's held-out rows. It may replace a rule that was only a guess. */
ScoredModel *challenger_train(const Request *request, const Incumbent *incumbent, Rule *rule);

/* The same training with the held-out rows too. */
Datum challenger_refit(const Request *request, const Incumbent *incumbent, const Rule *rule);

/* Whether the live version's options and columns would have made this challenger too. */
bool challenger_repeats_live(const Request *request, const Incumbent *incumbent,
                             const Model *challenger);

/* A model of the live version's options and columns, from the challenger's training rows. */
ScoredModel *challenger_train_stand_in(const Request *request, const Incumbent *incumbent,
                                       const Rule *rule);

#endif
