/* The larger sections of the page. */
#ifndef BONSAI_EVALUATE_REPORT_SECTIONS_H
#define BONSAI_EVALUATE_REPORT_SECTIONS_H

#include "evaluate/report/source_summary.h"

/* The cards that show how well a model did on a summary's labelled rows, of which there are some.
 */
void add_class_cards(StringInfo page, const Model *model, const SourceSummary *summary);
void add_value_cards(StringInfo page, SourceSummary *summary);
void add_ranking_cards(StringInfo page, SourceSummary *summary);

/* The summary may be NULL. */
void add_effects(StringInfo page, CachedModel *cached, const SourceSummary *summary);

#endif
