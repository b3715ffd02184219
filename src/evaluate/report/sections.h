/* The larger sections of the page. */
#ifndef BONSAI_EVALUATE_REPORT_SECTIONS_H
#define BONSAI_EVALUATE_REPORT_SECTIONS_H

#include "evaluate/report/source_summary.h"

/* The cards that show how well a model did on a summary's labelled rows, of which there are some.
 */
void add_class_cards(StringInfo page, const Model *model, const SourceSummary *summary);
void add_value_cards(StringInfo page, const Model *model, SourceSummary *summary);
void add_survival_cards(StringInfo page, const Model *model, SourceSummary *summary);
void add_ranking_cards(StringInfo page, SourceSummary *summary);

/* Cards among those. The outcomes are in order. */
void add_gains(StringInfo page, const Model *model, CurveView view);
void add_lift(StringInfo page, const Outcome *outcomes, int32 count);
void add_threshold(StringInfo page, const Model *model, const Evaluation *evaluation);

/* The summary may be NULL. */
void add_verdict(StringInfo page, const Model *model, const SourceSummary *summary);
void add_effects(StringInfo page, CachedModel *cached, const SourceSummary *summary);

#endif
