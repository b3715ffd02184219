/* bonsai_report: the frame of the page, and its smaller sections. */
#include "postgres.h"

#include "utils/builtins.h"

#include "common/json_value.h"
#include "common/utf8.h"
#include "common/words.h"
#include "evaluate/report/html.h"
#include "evaluate/report/plot.h"
#include "evaluate/report/privacy.h"
#include "evaluate/report/sections.h"
#include "options/setting.h"
#include "options/text.h"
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

static const char *title_markup(const Model *model, Jsonb *options)
{
    const char *title = NULL;
    const ListCell *cell;

    foreach (cell, settings_of(value_of_jsonb(options), "{\"title\": \"Churn\"}")) {
        const Setting *setting = lfirst(cell);

        if (!word_in_list(setting->key, "title"))
            ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                            errmsg("a report has no option \"%s\"", setting->key),
                            errhint("Its only option is \"title\".")));
        if ((title = value_text(setting->value)) == NULL && setting->value->type != jbvNull)
            refuse_setting(setting, "a text");
    }
    if (title != NULL)
        return html_text(utf8_string_from_server(title));
    return model->label != NULL ? psprintf("Model of %s", html_text(model->label))
                                : "Imported model";
}

static void add_header(StringInfo page, const char *title)
{
    appendStringInfo(page,
                     "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\"/>\n"
                     "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\"/>\n"
                     "<meta http-equiv=\"Content-Security-Policy\" "
                     "content=\"default-src 'none'; style-src 'unsafe-inline'\"/>\n"
                     "<title>%s</title>\n<style>\n%s</style>\n</head>\n<body>\n"
                     "<p class=\"brand\">bonsai report</p>\n<h1>%s</h1>\n",
                     title, report_style, title);
}

/* A count has no baseline. */
static void add_metric_tile(StringInfo page, const char *name, double value, double baseline)
{
    html_tile(page, name, html_number(value),
              isfinite(baseline) && !word_in_list(name, "events queries ndcg_at")
                  ? psprintf("constant: %s",
                             html_number(fabs(baseline) < 1e-9 * fabs(value) ? 0 : baseline))
                  : NULL);
}

static void add_training_tiles(StringInfo page, const Model *model)
{
    const Validation *validation = &model->validation;

    appendStringInfoString(page, "<dl class=\"tiles\">\n");
    if (model->rows > 0)
        html_tile(page, "Training rows", html_count((double)model->rows), NULL);
    html_tile(page, "Features", html_count(model->column_count), NULL);
    html_tile(page, "Trees", html_count(model_ordinary_tree_count(model)), NULL);
    if (validation->method != NULL) {
        html_tile(page, "Held-out rows", html_count((double)validation->rows), NULL);
        add_metric_tile(page, psprintf("Held-out %s", metric_table[validation->metric].name),
                        validation->score,
                        model->diagnosis.has_baseline ? model->diagnosis.baseline : NAN);
    }
    appendStringInfoString(page, "</dl>\n");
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

    const Metrics *metrics = &summary->metrics;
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
    for (int i = 0; i < metrics->count; i++)
        add_metric_tile(page, metrics->items[i].name, metrics->items[i].value,
                        summary->baselines.items[i].value);
    appendStringInfo(page, "</dl>\n<div class=\"cards%s\">\n",
                     evaluation->ranking != NULL || evaluation->timed_rows != NULL ? " fit" : "");
    if (model->class_count > 0)
        add_class_cards(page, model, summary);
    else if (evaluation->ranking != NULL)
        add_ranking_cards(page, summary);
    else if (evaluation->timed_rows != NULL)
        add_survival_cards(page, model, summary);
    else
        add_value_cards(page, model, summary);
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
    const Metric watched = metric_of_rounds(model->validation.metric);

    if (model->validation.method == NULL || watched == own) {
        add_history_card(page, own, training, held_out, true);
    } else {
        add_history_card(page, own, training, (Series){0}, false);
        add_history_card(page, watched, (Series){0}, held_out, false);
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
        most = is_nameable_part(model, &lines[i]) ? Max(most, lines[i].gain) : most;
    }
    if (most == 0)
        return;
    html_open_card(page, "", "Paths, members and words");
    appendStringInfoString(page, "<table class=\"gauges\">\n");
    for (int32 i = 0, shown = 0; i < count && shown < MOST_LISTED_COLUMNS; i++) {
        if (!is_nameable_part(model, &lines[i]) || lines[i].gain == 0)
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
    const char *title = title_markup(model, options_from_argument(fcinfo, 2));
    SourceSummary *summary = PG_ARGISNULL(1) ? NULL : summarize_source(cached, PG_GETARG_OID(1));
    StringInfo page = makeStringInfo();

    add_header(page, title);
    add_verdict(page, model, summary);
    if (summary != NULL)
        add_quality(page, model, summary);
    add_effects(page, cached, summary);
    html_heading(page, "Training", NULL);
    add_training_tiles(page, model);
    appendStringInfoString(page, "<div class=\"cards fit\">\n");
    add_history(page, model);
    add_importance(page, model);
    add_part_importance(page, model);
    appendStringInfoString(page, "</div>\n");
    if (summary != NULL && summary->rows.count > 0 && model->profiles != NULL &&
        model->column_count > 0)
        add_drift(page, model, summary);
    add_options(page, PG_GETARG_DATUM(0));
    appendStringInfoString(page, "</body>\n</html>");
    PG_RETURN_TEXT_P(cstring_to_text_with_len(page->data, page->len));
}
