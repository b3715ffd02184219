/* What acting on the predictions would bring: gains, lift, and the threshold's consequences. */
#include "postgres.h"

#include "evaluate/report/html.h"
#include "evaluate/report/plot.h"
#include "evaluate/report/sections.h"

#define GAINS_STEPS 100
#define TENTHS 10

/* The share of the positive weight in each equal step through the rows, the highest scores first.
 */
static Series gains_of(CurveView view, bool negative_is_exposure)
{
    const double whole = view.negative + (negative_is_exposure ? 0 : view.positive);
    PlotPoint passed = {0};
    Series gains = {0};

    series_add(&gains, 0, 0);
    for (int32 i = 0; i < view.count; i++) {
        const CurvePoint point = view.points[i];
        const double width = (point.negative + (negative_is_exposure ? 0 : point.positive)) / whole;
        const double rise = point.positive / view.positive;

        for (int step = gains.count; step < GAINS_STEPS && step <= (passed.x + width) * GAINS_STEPS;
             step++)
            series_add(&gains, step,
                       100 * (passed.y + rise * ((double)step / GAINS_STEPS - passed.x) / width));
        passed = (PlotPoint){passed.x + width, passed.y + rise};
    }
    series_add(&gains, GAINS_STEPS, 100);
    return gains;
}

void add_gains(StringInfo page, const Model *model, CurveView view)
{
    const bool is_binary = model->objective == OBJECTIVE_BINARY;
    const char *along = model->offset_is_exposure ? "exposure" : "rows";
    const Series gains = gains_of(view, !is_binary);

    if (gains.count <= GAINS_STEPS)
        return;
    html_open_card(page, "", "Gains");

    const Plot plot = plot_open(
        page, "Gains",
        (Axis){psprintf("%% of %s, highest predictions first", along), 0, 100, TICKS_PLAIN},
        (Axis){is_binary ? "% of positives" : "% of the total", 0, 100, TICKS_PLAIN});
    plot_guide(&plot, (PlotPoint){0, 0}, (PlotPoint){100, 100});
    plot_draw(&plot, &gains, MARK_AREA, 0);
    plot_draw(&plot, &gains, MARK_LINE, 0);
    plot_close(&plot);

    const double top = gains.points[GAINS_STEPS / TENTHS].y / 100;
    html_close_card(page, psprintf("The top tenth of the %s holds %s of %s: %.1f times its share.",
                                   along, html_percent(top),
                                   is_binary ? "the positives" : "the total", top * TENTHS));
}

void add_lift(StringInfo page, const Outcome *outcomes, int32 count)
{
    const char *names[] = {"actual", "predicted"};
    Series sides[2] = {0};
    Axis y = {"mean", 0, 0, TICKS_PLAIN};

    if (count < TENTHS)
        return;
    for (int32 tenth = 0; tenth < TENTHS; tenth++) {
        Outcome sums = {0};

        for (int32 i = tenth * count / TENTHS; i < (tenth + 1) * count / TENTHS; i++) {
            sums.label += outcomes[i].weight * outcomes[i].label;
            sums.prediction += outcomes[i].weight * outcomes[i].prediction;
            sums.weight += outcomes[i].weight;
        }
        series_add(&sides[0], tenth + 1, sums.label / sums.weight);
        series_add(&sides[1], tenth + 1, sums.prediction / sums.weight);
    }
    series_include(&sides[0], NULL, &y);
    series_include(&sides[1], NULL, &y);
    html_open_card(page, "", "Lift");
    html_legend(page, names, 2);

    const Plot plot = plot_open(
        page, "Lift", (Axis){"tenths of the rows, by prediction", 0.5, TENTHS + 0.5, TICKS_WHOLE},
        axis_padded(y));
    plot_draw(&plot, &sides[0], MARK_COLUMNS, 0);
    plot_draw(&plot, &sides[1], MARK_BOLD_DOTS, 1);
    plot_close(&plot);
    html_close_card(page, "The steeper the columns, the better the model tells rows apart.");
}

static void add_share_line(StringInfo page, const char *words, double share, const char *colour)
{
    appendStringInfo(page, "<tr><td class=\"words\">%s</td>", words);
    html_bar_cell(page, 0, share, colour);
    appendStringInfo(page, "<td>%s</td></tr>\n", html_percent(share));
}

void add_threshold(StringInfo page, const Model *model, const Evaluation *evaluation)
{
    const ClassOutcome positive = evaluation_class_outcome(evaluation, 1);
    const double whole = evaluation->sums[SUM_WEIGHT];
    const double alarms = positive.predicted - positive.correct;

    html_open_card(page, "",
                   psprintf("At the threshold of %s",
                            html_percent(model->has_threshold ? model->threshold : 0.5)));
    appendStringInfoString(page, "<table class=\"gauges tall\">\n");
    add_share_line(page, "Rows flagged", positive.predicted / whole, "c5");
    add_share_line(page, "Positives found", positive.correct / positive.actual, "c0");
    add_share_line(page, "Flags that are right", positive.correct / positive.predicted, "c0");
    add_share_line(page, "Negatives flagged", alarms / (whole - positive.actual), "c1");
    appendStringInfoString(page, "</table>\n");
    html_close_card(
        page, psprintf("Found: %s. Missed: %s. False alarms: %s.%s", html_count(positive.correct),
                       html_count(positive.actual - positive.correct), html_count(alarms),
                       model->has_threshold
                           ? ""
                           : " This is the default; <code>bonsai_thresholds</code> shows others."));
}
