/* bonsai_report: the frame of the page, and its smaller sections. */
#include "postgres.h"

#include "utils/builtins.h"

#include "common/json_value.h"
#include "common/utf8.h"
#include "evaluate/metrics.h"
#include "evaluate/report/html.h"
#include "evaluate/report/plot.h"
#include "evaluate/report/sections.h"
#include "predict/inspect.h"
#include "predict/parts.h"

PG_FUNCTION_INFO_V1(bonsai_report);

extern Datum bonsai_describe(PG_FUNCTION_ARGS);

#define MOST_LISTED_COLUMNS 12
#define MOST_HISTORY_POINTS 300

/* The customary readings of the population stability index. */
#define NOTABLE_PSI 0.1
#define LARGE_PSI 0.25
#define FEW_DRIFT_ROWS 500

static const char *kind_markup(const Model *model)
{
    const char *objective = objective_table[model->objective].name;

    switch (model->objective) {
    case OBJECTIVE_BINARY:
        return psprintf(
            "A classifier with the positive class <b>%s</b> and the negative class <b>%s</b>",
            html_text(model->classes[1]), html_text(model->classes[0]));
    case OBJECTIVE_MULTICLASS:
        return psprintf("A classifier of %d classes", model->class_count);
    case OBJECTIVE_LAMBDARANK:
        return "A ranking model";
    case OBJECTIVE_REGRESSION:
        return "A regression model";
    case OBJECTIVE_QUANTILE:
        return psprintf("A model of the %s quantile", html_number(model->objective_parameter));
    default:
        return psprintf("A regression model with the objective %s", objective);
    }
}

static void add_role(StringInfo page, const char *words, const char *column)
{
    if (column != NULL)
        appendStringInfo(page, ", %s <b>%s</b>", words, html_text(column));
}

static const char *split_markup(const Diagnosis *diagnosis)
{
    const char *by = diagnosis->split_by != NULL ? html_text(diagnosis->split_by) : NULL;

    if (diagnosis->split_latest != NULL)
        return psprintf("the latest rows by <b>%s</b>%s", html_text(diagnosis->split_latest),
                        by != NULL ? psprintf(", with values of <b>%s</b> that it had not seen", by)
                                   : "");
    return by != NULL ? psprintf("rows with values of <b>%s</b> that it had not seen", by)
                      : "rows at random";
}

/* A finding's message is written as a warning's is, with no capital and no full stop. */
static const char *sentence_markup(const char *message)
{
    char *markup = psprintf("%s.", html_text(message));

    markup[0] = (char)pg_ascii_toupper(markup[0]);
    return markup;
}

static void add_header(StringInfo page, const Model *model)
{
    const Validation *validation = &model->validation;
    const char *title =
        model->label != NULL ? psprintf("Model of %s", html_text(model->label)) : "Imported model";

    appendStringInfo(page,
                     "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\"/>\n"
                     "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\"/>\n"
                     "<meta http-equiv=\"Content-Security-Policy\" "
                     "content=\"default-src 'none'; style-src 'unsafe-inline'\"/>\n"
                     "<title>%s</title>\n<style>\n%s</style>\n</head>\n<body>\n"
                     "<p class=\"brand\">bonsai report</p>\n<h1>%s</h1>\n<p class=\"note\">%s",
                     title, report_style, title, kind_markup(model));
    add_role(page, "within each", model->group);
    add_role(page, "weighted by", model->weight);
    add_role(page, "offset by", model->offset);
    appendStringInfoString(page, ".</p>\n<dl class=\"tiles\">\n");
    if (model->rows > 0)
        html_tile(page, "Training rows", html_count((double)model->rows));
    html_tile(page, "Features", html_count(model->column_count));
    html_tile(page, "Trees", html_count(model_ordinary_tree_count(model)));
    if (validation->method != NULL) {
        html_tile(page, "Held-out rows", html_count((double)validation->rows));
        html_tile(page, psprintf("Held-out %s", metric_table[validation->metric].name),
                  html_number(validation->score));
        if (model->diagnosis.has_baseline)
            html_tile(page, psprintf("A constant's %s", metric_table[validation->metric].name),
                      html_number(model->diagnosis.baseline));
    }
    appendStringInfoString(page, "</dl>\n");
    if (validation->method != NULL && model->diagnosis.has_baseline)
        appendStringInfo(page, "<p class=\"note below\">Training held out %s.</p>\n",
                         split_markup(&model->diagnosis));
}

/* Those with a remedy come first. */
static void add_findings(StringInfo page, const Diagnosis *diagnosis)
{
    if (diagnosis->finding_count == 0)
        return;
    html_heading(page, "Findings", "What training noticed about the rows.");
    appendStringInfoString(page, "<ul class=\"findings\">\n");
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

static void add_quality(StringInfo page, const Model *model, SourceSummary *summary)
{
    const char *title = psprintf("Results on %s", html_text(summary->source_name));
    Evaluation *evaluation = summary->evaluation;

    if (evaluation == NULL) {
        html_heading(
            page, title,
            "These rows are not judged, since no label was found in them. If they have one, "
            "name it with <code>bonsai_with_label</code>.");
        return;
    }

    const Metrics metrics = evaluation_metrics(evaluation);
    const double skipped = evaluation->sums[SUM_SKIPPED];
    html_heading(
        page, title,
        psprintf(
            "Rows judged: %s%s. Only rows that the model was not trained on give a fair picture.",
            html_count(evaluation->sums[SUM_ROWS]),
            skipped > 0
                ? psprintf("; skipped for a missing label or offset: %s", html_count(skipped))
                : ""));
    if (evaluation->sums[SUM_WEIGHT] == 0)
        return;
    appendStringInfoString(page, "<dl class=\"tiles\">\n");
    for (int i = 0; i < metrics.count; i++)
        html_tile(page, metrics.items[i].name, html_number(metrics.items[i].value));
    appendStringInfo(page, "</dl>\n<div class=\"cards%s\">\n",
                     evaluation->ranking != NULL ? " fit" : "");
    if (model->class_count > 0)
        add_class_cards(page, model, summary);
    else if (evaluation->ranking != NULL)
        add_ranking_cards(page, summary);
    else
        add_value_cards(page, summary);
    appendStringInfoString(page, "</div>\n");
}

static Series history_series(const Model *model, const double *history)
{
    Series series = {0};

    for (int32 i = 0; history != NULL && i < model->round_count; i++)
        if (i % CEIL_DIV(model->round_count, MOST_HISTORY_POINTS) == 0 ||
            i == model->round_count - 1)
            series_add(&series, i + 1, history[i]);
    return series;
}

static void add_history_card(StringInfo page, Metric metric, Series training, Series held_out,
                             bool is_wide)
{
    const char *names[] = {"training", "held out"};
    const Series *sides[] = {&training, &held_out};
    const bool has_both = training.count > 0 && held_out.count > 0;
    Axis x = {"round", 0, 1, TICKS_WHOLE};
    Axis y = EMPTY_AXIS(metric_table[metric].name);

    if (training.count + held_out.count == 0)
        return;
    series_include(&training, &x, &y);
    series_include(&held_out, &x, &y);
    html_open_card(page, "",
                   has_both
                       ? "Learning curve"
                       : psprintf("Learning curve <small>%s</small>", names[training.count == 0]));
    if (has_both)
        html_legend(page, names, 2);

    const Plot plot =
        (is_wide ? plot_open_wide : plot_open)(page, "Learning curve", x, axis_padded(y));
    for (int side = 0; side < 2; side++)
        plot_draw(&plot, sides[side], sides[side]->count > 1 ? MARK_LINE : MARK_BOLD_DOTS, side);
    plot_close(&plot);
    html_close_card(page, NULL);
}

static void add_history(StringInfo page, const Model *model)
{
    const Metric own = objective_table[model->objective].metric;
    const Series training = history_series(model, model->training_history);
    const Series held_out = history_series(model, model->validation_history);

    if (model->validation.method == NULL || model->validation.metric == own) {
        add_history_card(page, own, training, held_out, true);
    } else {
        add_history_card(page, own, training, (Series){0}, false);
        add_history_card(page, model->validation.metric, (Series){0}, held_out, false);
    }
}

static const char *more_columns(const Model *model)
{
    if (model->column_count <= MOST_LISTED_COLUMNS)
        return "";
    return psprintf(" The first %d of %s features.", MOST_LISTED_COLUMNS,
                    html_count(model->column_count));
}

static void add_importance(StringInfo page, const Model *model)
{
    const ColumnImportance *columns = model_importance(model);
    double total = 0;

    for (int32 i = 0; i < model->column_count; i++)
        total += columns[i].gain;
    html_open_card(page, "", "Importance");
    appendStringInfoString(page, "<table class=\"gauges\">\n");
    for (int32 i = 0; i < Min(model->column_count, MOST_LISTED_COLUMNS); i++) {
        appendStringInfoString(page, "<tr>");
        html_name_cell(page, html_text(model->columns[columns[i].column].name));
        html_bar_cell(page, 0, columns[i].gain / columns[0].gain, "c0");
        appendStringInfo(page, "<td>%s</td></tr>\n", html_percent(columns[i].gain / total));
    }
    appendStringInfoString(page, "</table>\n");
    html_close_card(page, psprintf("Share of the gain of all splits.%s", more_columns(model)));
}

static void add_part_importance(StringInfo page, const Model *model)
{
    int32 count;
    const PartImportance *lines = part_importance(model, &count);
    double total = 0;
    double most = 0;

    for (int32 i = 0; i < count; i++) {
        total += lines[i].gain;
        most = lines[i].name != NULL ? Max(most, lines[i].gain) : most;
    }
    if (most == 0)
        return;
    html_open_card(page, "", "Paths, members and words");
    appendStringInfoString(page, "<table class=\"gauges\">\n");
    for (int32 i = 0, shown = 0; i < count && shown < MOST_LISTED_COLUMNS; i++) {
        if (lines[i].name == NULL || lines[i].gain == 0)
            continue;
        appendStringInfoString(page, "<tr>");
        html_name_cell(page, html_text(lines[i].name));
        html_bar_cell(page, 0, lines[i].gain / most, "c0");
        appendStringInfo(page, "<td>%s</td></tr>\n", html_percent(lines[i].gain / total));
        shown++;
    }
    appendStringInfoString(page, "</table>\n");
    html_close_card(page, "Share of the gain of all splits, for those that have the most.");
}

static void add_drift(StringInfo page, const Model *model, const SourceSummary *summary)
{
    const ColumnDrift *columns = drift_columns(summary->drift);
    const double widest = Max(columns[0].psi, LARGE_PSI);

    html_heading(page, "Drift",
                 psprintf("How far <b>%s</b> is from the training rows.%s",
                          html_text(summary->source_name),
                          summary->rows.offered < FEW_DRIFT_ROWS
                              ? " With so few rows, chance alone gives a high index."
                              : ""));
    appendStringInfoString(page, "<div class=\"cards\">\n");
    html_open_card(page, "wide", "Population stability index");
    appendStringInfoString(
        page, "<div class=\"scroll\"><table class=\"gauges\"><tr><th></th><th></th><th>PSI</th>"
              "<th>NULL in training</th><th>NULL now</th><th>Unseen</th></tr>\n");
    for (int32 i = 0; i < Min(model->column_count, MOST_LISTED_COLUMNS); i++) {
        const ColumnDrift *drift = &columns[i];

        appendStringInfoString(page, "<tr>");
        html_name_cell(page, html_text(model->columns[drift->column].name));
        html_bar_cell(page, 0, drift->psi / widest,
                      drift->psi > LARGE_PSI     ? "bad"
                      : drift->psi > NOTABLE_PSI ? "c1"
                                                 : "c0");
        appendStringInfo(page, "<td>%.3f</td><td>%s</td><td>%s</td><td>%s</td></tr>\n", drift->psi,
                         html_percent(drift->null_rate_trained), html_percent(drift->null_rate_now),
                         html_percent(drift->unseen_rate));
    }
    appendStringInfoString(page, "</table></div>\n");
    html_close_card(page, psprintf("Above %g is worth a look, and above %g is a large shift.%s",
                                   NOTABLE_PSI, LARGE_PSI, more_columns(model)));
    appendStringInfoString(page, "</div>\n");
}

static void add_options(StringInfo page, Datum model)
{
    const Datum options =
        DirectFunctionCall2(jsonb_object_field, DirectFunctionCall1(bonsai_describe, model),
                            CStringGetTextDatum("options"));
    const JsonbValue *object = value_of_jsonb(DatumGetJsonbP(options));
    const List *members = value_is_object(object) ? value_members(object) : NIL;
    const ListCell *cell;

    if (members == NIL)
        return;
    html_heading(page, "Options", NULL);
    appendStringInfoString(page, "<ul class=\"options\">\n");
    foreach (cell, members) {
        const JsonMember *option = lfirst(cell);
        const char *text = value_text(option->value);

        appendStringInfo(
            page, "<li>%s <b>%s</b></li>\n", html_text(utf8_string_from_server(option->key)),
            html_text(utf8_string_from_server(text != NULL ? text : value_shown(option->value))));
    }
    appendStringInfoString(page, "</ul>\n");
}

Datum bonsai_report(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();

    CachedModel *cached = model_cache_get(PG_GETARG_DATUM(0));
    const Model *model = cached_model(cached);
    SourceSummary *summary = PG_ARGISNULL(1) ? NULL : summarize_source(cached, PG_GETARG_OID(1));
    StringInfo page = makeStringInfo();

    add_header(page, model);
    add_findings(page, &model->diagnosis);
    if (summary != NULL)
        add_quality(page, model, summary);
    html_heading(page, "Training", NULL);
    appendStringInfoString(page, "<div class=\"cards fit\">\n");
    add_history(page, model);
    add_importance(page, model);
    add_part_importance(page, model);
    appendStringInfoString(page, "</div>\n");
    add_effects(page, cached, summary);
    if (summary != NULL && summary->rows.count > 0 && model->profiles != NULL &&
        model->column_count > 0)
        add_drift(page, model, summary);
    add_options(page, PG_GETARG_DATUM(0));
    appendStringInfoString(page, "</body>\n</html>");
    PG_RETURN_TEXT_P(cstring_to_text_with_len(page->data, page->len));
}
