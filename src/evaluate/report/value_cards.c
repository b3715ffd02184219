/* The plots of regression and ranking models, drawn from the summary's sample of outcomes. */
#include "postgres.h"

#include "evaluate/report/html.h"
#include "evaluate/report/plot.h"
#include "evaluate/report/sections.h"

#define MOST_DOTS 700
#define MEAN_BINS 12
#define RESIDUAL_BINS 31

/* The share at each end that a plot leaves out, so that a few wild rows do not flatten it. */
#define TRIMMED_SHARE 0.005

static int by_height(const void *left, const void *right)
{
    const PlotPoint *a = left;
    const PlotPoint *b = right;

    return (a->y > b->y) - (a->y < b->y);
}

/* Each outcome's prediction against its label, or against its label less the prediction. */
typedef struct Scatter {
    Series all; /* in order of prediction */
    Series dots;
    Series means;
    Axis x;
    Axis y;
} Scatter;

static void find_trimmed_axes(Scatter *scatter)
{
    const int32 count = scatter->all.count;
    const int32 trimmed = (int32)(count * TRIMMED_SHARE);

    if (count == 0)
        return;

    PlotPoint *sorted = palloc(count * sizeof *sorted);
    memcpy(sorted, scatter->all.points, count * sizeof *sorted);
    axis_include(&scatter->x, sorted[trimmed].x);
    axis_include(&scatter->x, sorted[count - 1 - trimmed].x);
    qsort(sorted, count, sizeof *sorted, by_height);
    axis_include(&scatter->y, sorted[trimmed].y);
    axis_include(&scatter->y, sorted[count - 1 - trimmed].y);
    series_include(&scatter->means, &scatter->x, &scatter->y);
}

static Scatter scatter_of(SourceSummary *summary, bool of_residuals, const char *x, const char *y)
{
    Outcome *outcomes = summary->outcomes.items;
    const int32 count = summary->outcomes.count;
    Scatter scatter = {.x = EMPTY_AXIS(x), .y = EMPTY_AXIS(y)};
    Outcome sums = {0};
    int32 first = 0;

    sort_outcomes(&summary->outcomes);
    for (int32 i = 0; i < count; i++) {
        const Outcome outcome = outcomes[i];
        const double height = outcome.label - (of_residuals ? outcome.prediction : 0);

        series_add(&scatter.all, outcome.prediction, height);
        if (i % CEIL_DIV(count, MOST_DOTS) == 0)
            series_add(&scatter.dots, outcome.prediction, height);
        sums.prediction += outcome.weight * outcome.prediction;
        sums.label += outcome.weight * height;
        sums.weight += outcome.weight;
        if (i == count - 1 ||
            (i + 1 - first >= count / MEAN_BINS && count - i > count / MEAN_BINS / 2 &&
             outcomes[i + 1].prediction > outcome.prediction)) {
            series_add(&scatter.means, sums.prediction / sums.weight, sums.label / sums.weight);
            sums = (Outcome){0};
            first = i + 1;
        }
    }
    find_trimmed_axes(&scatter);
    return scatter;
}

static void draw_scatter(const Plot *plot, const Scatter *scatter)
{
    plot_draw(plot, &scatter->dots, MARK_DOTS, 0);
    plot_draw(plot, &scatter->means, MARK_LINE, 1);
    plot_draw(plot, &scatter->means, MARK_BOLD_DOTS, 1);
    plot_close(plot);
}

static void add_fit(StringInfo page, SourceSummary *summary)
{
    const Scatter scatter = scatter_of(summary, false, "predicted", "actual");
    const Axis x = axis_padded(scatter.x);
    Axis y = scatter.y;

    axis_include(&y, x.low);
    axis_include(&y, x.high);
    html_open_card(page, "", "Actual against predicted");

    const Plot plot = plot_open(page, "Actual against predicted", x, axis_padded(y));
    plot_guide(&plot, (PlotPoint){x.low, x.low}, (PlotPoint){x.high, x.high});
    draw_scatter(&plot, &scatter);
    html_close_card(page, "Sampled rows, and a line through their means.");
}

static void add_residual_histogram(StringInfo page, const Scatter *scatter)
{
    const Axis x = axis_padded(scatter->y);
    const double width = (x.high - x.low) / RESIDUAL_BINS;
    double shares[RESIDUAL_BINS] = {0};
    Axis y = {"share of rows", 0, 1e-9, TICKS_PLAIN};
    Series columns = {0};

    for (int32 i = 0; i < scatter->all.count; i++) {
        const double bin = (scatter->all.points[i].y - x.low) / width;

        if (bin >= 0 && bin < RESIDUAL_BINS)
            shares[(int)bin] += 1.0 / scatter->all.count;
    }
    for (int bin = 0; bin < RESIDUAL_BINS; bin++)
        series_add(&columns, x.low + width * (bin + 0.5), shares[bin]);
    series_include(&columns, NULL, &y);
    html_open_card(page, "", "Spread of residuals");

    const Plot plot = plot_open(page, "Spread of residuals", x, y);
    plot_draw(&plot, &columns, MARK_COLUMNS, 0);
    plot_guide(&plot, (PlotPoint){0, 0}, (PlotPoint){0, y.high});
    plot_close(&plot);
    html_close_card(page, "The outermost 1% of rows may lie beyond the edges.");
}

void add_value_cards(StringInfo page, const Model *model, SourceSummary *summary)
{
    Scatter residuals = scatter_of(summary, true, "predicted", "actual &minus; predicted");

    if (summary->evaluation->curve != NULL)
        add_gains(page, model, curve_view(summary->evaluation->curve));
    add_lift(page, summary->outcomes.items, summary->outcomes.count);
    add_fit(page, summary);
    axis_include(&residuals.y, 0);
    html_open_card(page, "", "Residuals");

    const Plot plot =
        plot_open(page, "Residuals", axis_padded(residuals.x), axis_padded(residuals.y));
    plot_guide(&plot, (PlotPoint){plot.x.low, 0}, (PlotPoint){plot.x.high, 0});
    draw_scatter(&plot, &residuals);
    html_close_card(page, "Above the dashed line, the model predicts too little.");
    add_residual_histogram(page, &residuals);
}

void add_ranking_cards(StringInfo page, SourceSummary *summary)
{
    const RankingResult *result = ranking_result(summary->evaluation->ranking);
    const Scatter scatter = scatter_of(summary, false, "score", "relevance");
    Axis x = {"k", 1, 1, TICKS_WHOLE};
    Axis y = {"NDCG", 1, 1, TICKS_PLAIN};
    Series ndcg = {0};

    for (int32 k = 1; k <= summary->evaluation->spec->ndcg_at; k++)
        series_add(&ndcg, k, result->ndcg[k - 1]);
    series_include(&ndcg, &x, &y);
    html_open_card(page, "", "NDCG of the first k rows");

    Plot plot = plot_open_wide(page, "NDCG of the first k rows", axis_padded(x), axis_padded(y));
    plot_draw(&plot, &ndcg, MARK_LINE, 0);
    plot_draw(&plot, &ndcg, MARK_BOLD_DOTS, 0);
    plot_close(&plot);
    html_close_card(page, "The mean over queries; 1 is the best order.");

    html_open_card(page, "", "Relevance against score");
    plot = plot_open_wide(page, "Relevance against score", axis_padded(scatter.x),
                          axis_padded(scatter.y));
    draw_scatter(&plot, &scatter);
    html_close_card(page, "Sampled rows, and a line through their means.");
}
