/* Which rows a retraining keeps from its challenger, so that models can be compared on them. */
#ifndef BONSAI_REGISTRY_RULE_H
#define BONSAI_REGISTRY_RULE_H

#include "registry/request.h"

/* With HOLD_OUT_FRACTION there is no key, and the trainer draws the rows itself. */
typedef struct Rule {
    HoldOut form;
    List *columns;
    double fraction;
    bool is_guess;      /* nothing chose it, so what training finds may replace it */
    bool is_from_split; /* by that option or by a finding, and not by option "validation" */
    int entity;         /* if so, the column that the split is by; else -1 */

    /* Set by rule_find_boundary for HOLD_OUT_LATEST. */
    double boundary; /* the least value that is held out; NaN under other rules */
    double greatest;
    bool has_few_unseen; /* too few rows are new to the live version for a comparison */
} Rule;

/* NIL if there is none, or if the caller may not read it. */
List *rule_primary_key(const Source *source);

/* By option "validation", else the `stored` rule if any, else by "split" or the source's key. */
Rule rule_choose(const Request *request, Jsonb *stored);

/* Replaces a guess, and returns true, if training found that new rows differ by time or entity. */
bool rule_follow_diagnosis(Rule *rule, const Source *source, const Diagnosis *diagnosis);

static inline bool rule_has_key(const Rule *rule)
{
    return rule->form != HOLD_OUT_FRACTION;
}

/* The form in which a rule with a key is stored. */
Jsonb *rule_to_jsonb(const Rule *rule, const Source *source);

/* Reads the source. The live version has learnt from the values below `unseen`, which may be NaN.
 */
void rule_find_boundary(Rule *rule, const Request *request, double unseen);

/* Has training draw its own hold-outs as the rule does. */
void rule_set_inner_hold_out(const Rule *rule, Request *request);

/* For Source.filter: the rows that are not held out. NULL without a key. */
Node *rule_training_filter(const Rule *rule, const Request *request);

/* Pieces of SQL, in which the source's columns go by position. */
const char *rule_from_item(const Request *request);
const char *rule_column(int column);
const char *rule_column_list(const List *columns);
const char *rule_held_out_condition(const Rule *rule, const Request *request);

#endif
