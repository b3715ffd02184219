/* Kaplan-Meier curves of the sampled rows, by predicted risk, beside what the model expects. */
#include "postgres.h"

#include "evaluate/report/html.h"
#include "evaluate/report/plot.h"
#include "evaluate/report/sections.h"
#include "model/survival.h"

#define RISK_GROUPS 3
#define TIME_STEPS 60

/* The plot ends where only this share of the rows is still observed. */
#define LAST_SHARE 0.02

static int by_time(const void *left, const void *right)
{
    const Outcome *a = left;
    const Outcome *b = right;

    if (a->label != b->label)
        return a->label > b->label ? 1 : -1;
    return b->is_event - a->is_event;
}

static Series observed_curve(Outcome *rows, int32 count, double end)
{
    double at_risk = 0;
    double lasting = 100;
    Series curve = {0};

    qsort(rows, count, sizeof *rows, by_time);
    for (int32 i = 0; i < count; i++)
        at_risk += rows[i].weight;
    for (int32 step = 0, i = 0; step <= TIME_STEPS && i < count; step++) {
        const double time = end * step / TIME_STEPS;

        for (; i < count && rows[i].label <= time; at_risk -= rows[i++].weight)
            lasting *= rows[i].is_event ? Max(1 - rows[i].weight / at_risk, 0) : 1;
        series_add(&curve, time, lasting);
    }
    return curve;
}

static Series expected_curve(const Model *model, const Outcome *rows, int32 count, double end)
{
    Series curve = {0};

    for (int32 step = 0; step <= TIME_STEPS; step += TIME_STEPS / 12) {
        const double time = end * step / TIME_STEPS;
        double sum = 0;
        double weight = 0;

        for (int32 i = 0; i < count; i++) {
            sum += rows[i].weight * survival_at(&model->hazard, rows[i].score, time);
            weight += rows[i].weight;
        }
        series_add(&curve, time, 100 * sum / weight);
    }
    return curve;
}

void add_survival_cards(StringInfo page, const Model *model, SourceSummary *summary)
{
    const char *names[RISK_GROUPS] = {"lowest risk", "middle", "highest risk"};
    Outcome *rows = summary->outcomes.items;
    const int32 count = summary->outcomes.count;

    qsort(rows, count, sizeof *rows, by_time);

    const double end = Max(rows[(int32)((count - 1) * (1 - LAST_SHARE))].label, 1e-9);
    sort_outcomes(&summary->outcomes);
    html_open_card(page, "", "Survival by predicted risk");
    html_legend(page, names, RISK_GROUPS);

    const Plot plot = plot_open_wide(page, "Survival by predicted risk",
                                     (Axis){html_text(model->label), 0, end, TICKS_PLAIN},
                                     (Axis){"% without the event", 0, 100, TICKS_PLAIN});
    for (int32 group = 0; group < RISK_GROUPS; group++) {
        const int32 first = (RISK_GROUPS - 1 - group) * count / RISK_GROUPS;
        const int32 size = (RISK_GROUPS - group) * count / RISK_GROUPS - first;
        const Series expected = expected_curve(model, rows + first, size, end);
        const Series observed = observed_curve(rows + first, size, end);

        plot_draw(&plot, &observed, MARK_LINE, group);
        plot_draw(&plot, &expected, MARK_BOLD_DOTS, group);
    }
    plot_close(&plot);
    html_close_card(page,
                    "Thirds of the rows. Lines are what happened (Kaplan-Meier), and dots what "
                    "the model expects.");
}
