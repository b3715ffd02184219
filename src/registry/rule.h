/* Which rows a retraining keeps from its challenger, so that models can be compared on them. */
#ifndef BONSAI_REGISTRY_RULE_H
#define BONSAI_REGISTRY_RULE_H

#include "registry/request.h"

/* With HOLD_OUT_FRACTION there is no key, and the trainer draws the rows itself. */
typedef struct Rule {
    HoldOut form;
    List *columns;
    double fraction;
    double boundary; /* HOLD_OUT_LATEST: the least value that is held out; else NaN */
} Rule;

/* By option "validation", else the `stored` rule if that is not NULL, else the source's key. */
Rule rule_choose(const Request *request, Jsonb *stored);

static inline bool rule_has_key(const Rule *rule)
{
    return rule->form != HOLD_OUT_FRACTION;
}

/* The form in which a rule with a key is stored. */
Jsonb *rule_to_jsonb(const Rule *rule, const Source *source);

/* Reads the source, to set the boundary of a rule by `latest` to no less than `floor`, or NaN. */
void rule_find_boundary(Rule *rule, const Request *request, double floor);

/* The options of a training that holds out by the rule, and never reads a row that has a key. */
Options *rule_training_options(const Rule *rule, Request *request);

/* SQL: "FROM the source WHERE it is held out", with the columns named as rule_column does. */
const char *rule_held_out_rows(const Rule *rule, const Request *request);
const char *rule_column(int column);

#endif
