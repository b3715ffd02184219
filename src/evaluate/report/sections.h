/* The larger sections of the page. */
#ifndef BONSAI_EVALUATE_REPORT_SECTIONS_H
#define BONSAI_EVALUATE_REPORT_SECTIONS_H

#include "evaluate/report/survey.h"

/* The cards that show how well a model did on a survey's labelled rows, of which there are some. */
void add_class_cards(StringInfo page, const Model *model, const Survey *survey);
void add_value_cards(StringInfo page, Survey *survey);
void add_ranking_cards(StringInfo page, Survey *survey);

/* The survey may be NULL. */
void add_effects(StringInfo page, CachedModel *cached, const Survey *survey);

#endif
