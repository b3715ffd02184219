#include "postgres.h"

#include "evaluate/metrics.h"
#include "evaluate/report/html.h"
#include "evaluate/report/plot.h"
#include "evaluate/report/sections.h"

#define CURVE_RESOLUTION 0.004
#define CALIBRATION_BINS 10
#define SCORE_BINS 25
#define MOST_MATRIX_CLASSES 30
#define MOST_NARROW_CLASSES 6

/* Leaves out a point that is too near the last to be seen. */
static void extend_curve(Series *curve, double x, double y, bool is_last)
{
    const PlotPoint *last = curve->count > 0 ? &curve->points[curve->count - 1] : NULL;

    if (last == NULL || is_last || fabs(x - last->x) + fabs(y - last->y) >= CURVE_RESOLUTION)
        series_add(curve, x, y);
}

static void draw_curve(const Plot *plot, const Series *curve)
{
    plot_draw(plot, curve, MARK_AREA, 0);
    plot_draw(plot, curve, MARK_LINE, 0);
    plot_close(plot);
}

static void add_curves(StringInfo page, CurveView view)
{
    const double prevalence = view.positive / (view.positive + view.negative);
    CurvePoint above = {0};
    Series roc = {0};
    Series precision = {0};

    series_add(&roc, 0, 0);
    for (int32 i = 0; i < view.count; i++) {
        const double earlier_recall = above.positive / view.positive;

        above.positive += view.points[i].positive;
        above.negative += view.points[i].negative;

        const double recall = above.positive / view.positive;
        const double right = above.positive / (above.positive + above.negative);
        extend_curve(&roc, above.negative / view.negative, recall, i == view.count - 1);
        extend_curve(&precision, earlier_recall, right, false);
        extend_curve(&precision, recall, right, i == view.count - 1);
    }

    html_open_card(page, "", "ROC curve");
    Plot plot = plot_open(page, "ROC curve", UNIT_AXIS("false positive rate"), UNIT_AXIS("recall"));
    plot_guide(&plot, (PlotPoint){0, 0}, (PlotPoint){1, 1});
    draw_curve(&plot, &roc);
    html_close_card(page, "The dashed line is chance.");

    html_open_card(page, "", "Precision and recall");
    plot = plot_open(page, "Precision and recall", UNIT_AXIS("recall"), UNIT_AXIS("precision"));
    plot_guide(&plot, (PlotPoint){0, prevalence}, (PlotPoint){1, prevalence});
    draw_curve(&plot, &precision);
    html_close_card(
        page, psprintf("The dashed line is the share of positives, %s.", html_percent(prevalence)));
}

static void add_calibration(StringInfo page, CurveView view, const char *predicted,
                            const char *observed)
{
    const double bin_weight = (view.positive + view.negative) / CALIBRATION_BINS;
    Axis x = {predicted, 0, 0, TICKS_PLAIN};
    CurvePoint bin = {0};
    double passed = 0;
    Series series = {0};

    for (int32 i = 0; i < view.count; i++) {
        const CurvePoint point = view.points[i];

        bin.score += point.score * (point.positive + point.negative);
        bin.positive += point.positive;
        bin.negative += point.negative;
        passed += point.positive + point.negative;

        const double weight = bin.positive + bin.negative;
        if (i == view.count - 1 ||
            (passed >= bin_weight * (series.count + 1) && weight >= bin_weight / 2)) {
            series_add(&series, bin.score / weight, bin.positive / weight);
            bin = (CurvePoint){0};
        }
    }

    /* The axes fit the data: on 0 to 1, a rare class's points would all lie in one corner. */
    series_include(&series, &x, &x);
    x.high = x.high > 0.5 ? 1 : Max(1.1 * x.high, 1e-9);

    Axis y = x;
    y.title_markup = observed;
    html_open_card(page, "", "Calibration");

    const Plot plot = plot_open(page, "Calibration", x, y);
    plot_guide(&plot, (PlotPoint){0, 0}, (PlotPoint){x.high, x.high});
    plot_draw(&plot, &series, MARK_LINE, 0);
    plot_draw(&plot, &series, MARK_BOLD_DOTS, 0);
    plot_close(&plot);
    html_close_card(page, "Tenths of the rows. The dashed line is ideal.");
}

static void add_score_histogram(StringInfo page, const Model *model, CurveView view)
{
    const char *names[] = {html_text(model->classes[1]), html_text(model->classes[0])};
    const double highest = view.points[0].score > 0.5 ? 1 : Max(view.points[0].score, 1e-9);
    double shares[2][SCORE_BINS] = {0};
    Axis y = {"share of the class", 0, 0, TICKS_PLAIN};
    Series series[2] = {0};

    for (int32 i = 0; i < view.count; i++) {
        const int bin = (int)clamp(view.points[i].score / highest * SCORE_BINS, 0, SCORE_BINS - 1);

        shares[0][bin] += view.points[i].positive / view.positive;
        shares[1][bin] += view.points[i].negative / view.negative;
    }
    for (int side = 0; side < 2; side++) {
        for (int bin = 0; bin < SCORE_BINS; bin++)
            series_add(&series[side], highest * (bin + 0.5) / SCORE_BINS, shares[side][bin]);
        series_include(&series[side], NULL, &y);
    }
    html_open_card(page, "", "Scores by actual class");
    html_legend(page, names, 2);

    const Plot plot = plot_open(page, "Scores by actual class",
                                (Axis){"predicted probability", 0, highest, TICKS_PLAIN}, y);
    plot_draw(&plot, &series[1], MARK_COLUMNS, 1);
    plot_draw(&plot, &series[0], MARK_COLUMNS, 0);
    plot_close(&plot);
    html_close_card(page, NULL);
}

typedef struct ShownClass {
    int32 index;
    const char *markup;
    ClassOutcome outcome;
} ShownClass;

static int by_falling_weight(const void *left, const void *right)
{
    const ShownClass *a = left;
    const ShownClass *b = right;

    if (a->outcome.actual != b->outcome.actual)
        return a->outcome.actual < b->outcome.actual ? 1 : -1;
    return a->index - b->index;
}

/* Weights need not be whole. */
static const char *weight_markup(double weight)
{
    return weight < 100 ? psprintf("%.3g", weight) : html_count(weight);
}

static void add_matrix(StringInfo page, const Evaluation *evaluation, const ShownClass *shown,
                       int32 count)
{
    const int32 class_count = evaluation->spec->class_count;
    const bool is_wide = count > MOST_NARROW_CLASSES;

    html_open_card(page, is_wide ? "wide" : "", "Confusion");
    appendStringInfo(page, "<div class=\"scroll\"><table class=\"matrix%s\"><tr><th></th>",
                     is_wide ? " many" : " few");
    for (int32 i = 0; i < count; i++)
        appendStringInfo(page, "<th title=\"%s\">%s</th>", shown[i].markup, shown[i].markup);
    for (const ShownClass *row = shown; row < shown + count; row++) {
        appendStringInfo(page, "</tr>\n<tr><th title=\"%s\">%s</th>", row->markup, row->markup);
        for (const ShownClass *column = shown; column < shown + count; column++) {
            const double cell = evaluation->confusion[row->index * class_count + column->index];

            appendStringInfo(page, "<td%s style=\"--heat:%.0f%%\">%s</td>",
                             row != column ? " class=\"miss\"" : "",
                             cell > 0 ? 55 * sqrt(cell / row->outcome.actual) : 0,
                             cell > 0 || !is_wide ? weight_markup(cell) : "");
        }
    }
    appendStringInfoString(page, "</tr></table></div>\n");
    html_close_card(
        page, psprintf("Actual classes down, predicted ones across.%s",
                       count < class_count ? psprintf(" Only the %d commonest.", count) : ""));
}

static void add_class_table(StringInfo page, const ShownClass *shown, int32 count)
{
    html_open_card(page, "", "By class");
    appendStringInfoString(page, "<table><tr><th></th><th>Actual</th><th>Precision</th>"
                                 "<th>Recall</th></tr>\n");
    for (int32 i = 0; i < count; i++) {
        const ClassOutcome outcome = shown[i].outcome;

        appendStringInfoString(page, "<tr>");
        html_name_cell(page, shown[i].markup);
        appendStringInfo(page, "<td>%s</td><td>%s</td><td>%s</td></tr>\n",
                         weight_markup(outcome.actual),
                         html_percent(outcome.correct / outcome.predicted),
                         html_percent(outcome.correct / outcome.actual));
    }
    appendStringInfoString(page, "</table>\n");
    html_close_card(page, NULL);
}

void add_class_cards(StringInfo page, const Model *model, const SourceSummary *summary)
{
    const Evaluation *evaluation = summary->evaluation;
    const int32 count = Min(model->class_count, MOST_MATRIX_CLASSES);
    ShownClass *shown = palloc(model->class_count * sizeof *shown);

    if (evaluation->curve != NULL) {
        const CurveView view = curve_view(evaluation->curve);

        add_gains(page, model, view);
        add_threshold(page, model, evaluation);
        add_calibration(page, view, "predicted probability", "share of positives");
        if (view.positive > 0 && view.negative > 0) {
            add_curves(page, view);
            add_score_histogram(page, model, view);
        }
    } else {
        add_calibration(page, curve_view(summary->confidence), "probability of the likeliest class",
                        "share that is right");
    }
    for (int32 i = 0; i < model->class_count; i++)
        shown[i] =
            (ShownClass){i, html_text(model->classes[i]), evaluation_class_outcome(evaluation, i)};
    if (count < model->class_count)
        qsort(shown, model->class_count, sizeof *shown, by_falling_weight);
    const int32 first_half = count > MOST_NARROW_CLASSES ? (count + 1) / 2 : count;
    add_class_table(page, shown, first_half);
    if (first_half < count)
        add_class_table(page, shown + first_half, count - first_half);
    add_matrix(page, evaluation, shown, count);
}
