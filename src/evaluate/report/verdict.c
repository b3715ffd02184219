/* What a reader who goes no further should know: a few plain sentences, and the findings. */
#include "postgres.h"

#include <math.h>

#include "evaluate/report/html.h"
#include "evaluate/report/sections.h"

/* Two shares of a constant's loss are far apart if the lesser is this much lower, beyond chance. */
#define LARGE_GAP 0.1

static const char *bold(const char *utf8)
{
    return psprintf("<b>%s</b>", html_text(utf8));
}

static const char *target_markup(const Model *model)
{
    const char *label = model->label != NULL ? bold(model->label) : "its label";

    switch (model->objective) {
    case OBJECTIVE_BINARY:
        return psprintf("gives the chance that %s is %s rather than %s", label,
                        bold(model->classes[1]), bold(model->classes[0]));
    case OBJECTIVE_MULTICLASS:
        return psprintf("predicts which of %d classes %s is", model->class_count, label);
    case OBJECTIVE_LAMBDARANK:
        return psprintf("ranks rows by %s", label);
    case OBJECTIVE_SURVIVAL:
        return psprintf("predicts the time, %s, until %s", label, bold(model->event));
    case OBJECTIVE_QUANTILE:
        return psprintf("predicts the value that %s stays under in %s of rows", label,
                        html_percent(model->objective_parameter));
    case OBJECTIVE_MAE:
        return psprintf("predicts the median of %s", label);
    default:
        return psprintf("predicts %s", label);
    }
}

static void add_role(StringInfo page, const char *words, const char *column)
{
    if (column != NULL)
        appendStringInfo(page, ", %s %s", words, bold(column));
}

static void add_purpose(StringInfo page, const Model *model)
{
    appendStringInfo(page, "<p>This model %s", target_markup(model));
    add_role(page, "within each", model->group);
    add_role(page, model->offset_is_exposure ? "in proportion to" : "offset by", model->offset);
    add_role(page, "with rows weighted by", model->weight);
    appendStringInfoChar(page, '.');
    if (model->has_threshold)
        appendStringInfo(page, " It says %s when that chance is %s or more.",
                         bold(model->classes[1]), html_percent(model->threshold));
    appendStringInfoString(page, "</p>\n");
}

static const char *held_out_markup(const Model *model)
{
    const Diagnosis *diagnosis = &model->diagnosis;
    const char *rows = html_count((double)model->validation.rows);
    const char *unseen =
        diagnosis->split_by != NULL
            ? psprintf(", with values of %s that it had not seen", bold(diagnosis->split_by))
            : "";

    if (diagnosis->split_latest != NULL)
        return psprintf("%s of the latest rows by %s, which training held out%s", rows,
                        bold(diagnosis->split_latest), unseen);
    return psprintf("%s rows that training held out%s%s", rows,
                    strcmp(model->validation.method, "cross-validation") == 0 ? " in turn" : "",
                    diagnosis->has_baseline && diagnosis->split_by == NULL &&
                            strcmp(model->validation.method, "column") != 0
                        ? ", drawn at random"
                        : unseen);
}

/* The share of a constant's loss, or of its distance from a perfect score, that is left. */
static double loss_share(Metric metric, double score, double baseline)
{
    return metric_table[metric].higher_is_better ? (1 - score) / (1 - baseline) : score / baseline;
}

static const char *comparison_markup(Metric metric, double score, double baseline)
{
    static const char *const measures[METRIC_COUNT] = {[METRIC_RMSE] = "typical error",
                                                       [METRIC_MAE] = "mean error",
                                                       [METRIC_ERROR] = "share of wrong answers"};
    const double gain = 1 - loss_share(metric, score, baseline);
    const char *figures = psprintf("%s %s against %s", metric_table[metric].name,
                                   html_number(score), html_number(baseline));

    if (!(gain > 0))
        return psprintf("it does <b>no better</b> than one guess for all rows (%s)", figures);
    if (metric_table[metric].higher_is_better)
        return psprintf("it goes <b>%s of the way</b> from one guess for all rows to a perfect "
                        "order (%s)",
                        html_percent(gain), figures);
    return psprintf("its %s is <b>%s lower</b> than that of one guess for all rows (%s)",
                    measures[metric] != NULL ? measures[metric] : "error", html_percent(gain),
                    figures);
}

static void add_validation(StringInfo page, const Model *model)
{
    const Validation *validation = &model->validation;

    if (validation->method == NULL)
        appendStringInfoString(page, "<p>It does not record how it did on held-out rows.</p>\n");
    else if (!model->diagnosis.has_baseline)
        appendStringInfo(page, "<p>On %s, its %s is %s.</p>\n", held_out_markup(model),
                         metric_table[validation->metric].name, html_number(validation->score));
    else
        appendStringInfo(
            page, "<p>On %s, %s.</p>\n", held_out_markup(model),
            comparison_markup(validation->metric, validation->score, model->diagnosis.baseline));
}

/* Why the source's results would mislead, or NULL. */
static const char *alarm_markup(const Model *model, const SourceSummary *summary, Metric metric)
{
    const Validation *validation = &model->validation;
    const double rows = summary->evaluation->sums[SUM_ROWS];
    const double score = metric_named(&summary->metrics, metric_table[metric].name);
    const double baseline = metric_named(&summary->baselines, metric_table[metric].name);
    const char *source = bold(summary->source_name);

    if (validation->method != NULL) {
        /* An easier source is easier for a constant too. */
        const double expected =
            loss_share(metric, validation->score,
                       model->diagnosis.has_baseline ? model->diagnosis.baseline : baseline);
        const double ratio = loss_share(metric, score, baseline) / expected;

        /* The less loss is left, the fewer are the rows that decide it. */
        const double deciding = Min(rows, (double)validation->rows) * Min(expected, 1);
        const double gap = (1 + LARGE_GAP) * exp(2 / sqrt(deciding));

        if (ratio < 1 / gap)
            return psprintf(
                "<b>Do not rely on the results on %s.</b> They are far better than those "
                "on held-out rows, as happens when a model is judged on rows that it "
                "learnt from. Expect the held-out figure on new rows.",
                html_text(summary->source_name));
        if (ratio > gap)
            return psprintf("<b>The model does far worse on %s</b> than on the rows that training "
                            "held out. Look at the drift below, and consider retraining.",
                            html_text(summary->source_name));
    }
    if (rows == (double)model->rows)
        return psprintf("%s has exactly as many rows as the model learnt from. If they are the "
                        "same rows, <b>the results on them flatter it</b>.",
                        source);
    return NULL;
}

static void add_source(StringInfo page, const Model *model, const SourceSummary *summary)
{
    const Metric metric = model->validation.method != NULL
                              ? model->validation.metric
                              : objective_usual_metric(model->objective);
    const double score = metric_named(&summary->metrics, metric_table[metric].name);
    const double baseline = metric_named(&summary->baselines, metric_table[metric].name);
    const char *alarm = alarm_markup(model, summary, metric);

    if (isfinite(score) && isfinite(baseline))
        appendStringInfo(page, "<p>On the %s rows of %s, %s.</p>\n",
                         html_count(summary->evaluation->sums[SUM_ROWS]),
                         bold(summary->source_name), comparison_markup(metric, score, baseline));
    if (alarm != NULL)
        appendStringInfo(page, "<p class=\"alarm\" role=\"alert\">%s</p>\n", alarm);
}

/* A finding's message is written as a warning's is, with no capital and no full stop. */
static const char *sentence_markup(const char *message)
{
    char *markup = psprintf("%s.", html_text(message));

    markup[0] = (char)pg_ascii_toupper(markup[0]);
    return markup;
}

/* Those with a remedy come first. */
static void add_findings(StringInfo page, const Diagnosis *diagnosis)
{
    if (diagnosis->finding_count == 0)
        return;
    appendStringInfoString(
        page, "<p>Training noticed this about the rows:</p>\n<ul class=\"findings\">\n");
    for (int pass = 0; pass < 2; pass++) {
        for (int32 i = 0; i < diagnosis->finding_count; i++) {
            const Finding *finding = &diagnosis->findings[i];

            if (pass == 0 && finding->remedy != NULL)
                appendStringInfo(page, "<li class=\"act\"><p>%s</p><p class=\"note\">%s</p></li>\n",
                                 sentence_markup(finding->message), html_text(finding->remedy));
            else if (pass == 1 && finding->remedy == NULL)
                appendStringInfo(page, "<li><p>%s</p></li>\n", sentence_markup(finding->message));
        }
    }
    appendStringInfoString(page, "</ul>\n");
}

void add_verdict(StringInfo page, const Model *model, const SourceSummary *summary)
{
    appendStringInfoString(page, "<section class=\"verdict\">\n");
    add_purpose(page, model);
    add_validation(page, model);
    if (summary != NULL && summary->evaluation != NULL && summary->evaluation->sums[SUM_WEIGHT] > 0)
        add_source(page, model, summary);
    add_findings(page, &model->diagnosis);
    appendStringInfoString(page, "</section>\n");
}
