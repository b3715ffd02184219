/* One card for each of the fields with the most gain, showing how it moves the prediction. */
#include "postgres.h"

#include "evaluate/report/dependence.h"
#include "evaluate/report/html.h"
#include "evaluate/report/plot.h"
#include "evaluate/report/privacy.h"
#include "evaluate/report/sections.h"
#include "model/feature.h"
#include "model/predict.h"
#include "predict/explain.h"
#include "predict/parts.h"

#define MOST_EFFECTS 9
#define NUMBER_STEPS 140
#define MOST_CATEGORIES 9
#define FEW_BARS 4

/* A field needs this share of the top field's gain. With less, a plot would only magnify noise. */
#define LEAST_GAIN 0.001

/* The share of a field's gain, at each end, whose thresholds a plot may leave out. */
#define TRIMMED_GAIN 0.005

/* A field of whole numbers that spans no more than this, such as an hour, is shown whole. */
#define SHORT_SPAN 100

typedef struct Effects {
    StringInfo page;
    const Model *folded;
    const Model *model; /* whose columns are the parts */
    const KnownCategories *known;
    const double *averages; /* the raw scores of a typical row */
    const double *typical;  /* its predictions */
    const Reservoir *rows;  /* NULL if none were explained */
    double **contributions; /* of each of the rows */
} Effects;

/* A thing to be put in order by a number. */
typedef struct Ranked {
    double by;
    double gain;
    int32 index;
} Ranked;

static int in_falling_order(const void *left, const void *right)
{
    const Ranked *a = left;
    const Ranked *b = right;

    return a->by != b->by ? (a->by < b->by) - (a->by > b->by) : a->index - b->index;
}

static Ranked *ranking_of(const double *numbers, int32 count)
{
    Ranked *ranked = palloc(count * sizeof *ranked);

    for (int32 i = 0; i < count; i++)
        ranked[i] = (Ranked){.by = numbers[i], .index = i};
    qsort(ranked, count, sizeof *ranked, in_falling_order);
    return ranked;
}

static bool has_missing(const Model *model, int32 column)
{
    return model->profiles == NULL || model->profiles[column].null_rate > 0;
}

/* Turns the raw scores of a row into what is shown: a probability is in per cent. */
static void to_shown_scale(const Model *model, double *scores)
{
    model_apply_link(model, scores);
    for (int32 i = 0; model->class_count > 0 && i < model->output_count; i++)
        scores[i] *= 100;
}

/* A typical row's predictions with each of the values, at [output * count + value]. */
static const double *predictions_with(const Effects *effects, int32 field, const FieldValue *values,
                                      int32 count)
{
    const Model *model = effects->model;
    double *results = field_dependence(model, field, values, count);
    double scores[MAX_CLASSES];

    for (int32 v = 0; v < count; v++) {
        for (int32 i = 0; i < model->output_count; i++)
            scores[i] = effects->averages[i] + results[i * count + v];
        to_shown_scale(model, scores);
        for (int32 i = 0; i < model->output_count; i++)
            results[i * count + v] = scores[i];
    }
    return results;
}

static const char *shown_markup(const Effects *effects, double prediction)
{
    return effects->model->class_count > 0 ? html_percent(prediction / 100)
                                           : html_number(prediction);
}

static Plot open_effect_plot(const Effects *effects, Axis x, Axis y)
{
    const bool has_one = effects->model->output_count == 1;

    if (has_one)
        axis_include(&y, effects->typical[0]);
    y.title_markup = effects->model->class_count > 0 ? "chance, %" : NULL;

    const Plot plot = plot_open(effects->page, "Effect on the prediction", x, axis_padded(y));
    if (has_one)
        plot_guide(&plot, (PlotPoint){x.low, effects->typical[0]},
                   (PlotPoint){x.high, effects->typical[0]});
    return plot;
}

/* Picks the outputs that the field moves most, writes their legend and returns their number. */
static int choose_outputs(const Effects *effects, const double *moves, int32 count, int32 *outputs)
{
    const Model *model = effects->model;
    const int shown = Min(model->output_count, COLOUR_COUNT);
    double *sizes = palloc0(model->output_count * sizeof *sizes);
    const char *names[COLOUR_COUNT];

    /* Where all fit they keep their order, so that a class has one colour throughout. */
    for (int32 i = 0; shown < model->output_count && i < model->output_count * count; i++)
        sizes[i / count] = Max(sizes[i / count], fabs(moves[i] - effects->typical[i / count]));

    const Ranked *ranked = ranking_of(sizes, model->output_count);
    for (int i = 0; i < shown; i++) {
        outputs[i] = ranked[i].index;
        names[i] = shown > 1 ? html_text(model->classes[outputs[i]]) : NULL;
    }
    if (shown > 1)
        html_legend(effects->page, names, shown);
    return shown;
}

/* The splits on a field, ranked by threshold, the highest first. */
static Ranked *field_splits(const Model *model, int32 field, int32 *count)
{
    size_t capacity = 64;
    Ranked *splits = palloc(capacity * sizeof *splits);

    *count = 0;
    for (const ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++) {
        for (const ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            /* Files of other libraries have a float's extremes for "any value that is present". */
            if (node->feature == NODE_LEAF ||
                feature_sole_field(&model->features[node->feature]) != field ||
                fabs(node->threshold) > 1e38)
                continue;
            if ((size_t)*count == capacity) {
                capacity *= 2;
                splits = repalloc_huge(splits, capacity * sizeof *splits);
            }
            splits[(*count)++] = (Ranked){node->threshold, Max(node->gain, 0), 0};
        }
    }
    qsort(splits, *count, sizeof *splits, in_falling_order);
    return splits;
}

/* Covers where the trees cut the field, and the bulk of its training values. */
static Axis field_axis(const Model *model, int32 column, int32 field)
{
    const ModelColumn *owner = &model->columns[column];
    const bool is_own_value = field == owner->first_field;
    int32 count;
    Ranked *splits = field_splits(model, field, &count);
    Axis axis = EMPTY_AXIS(NULL);
    bool cuts_whole_numbers = true;
    double total = 0;
    double passed = 0;

    for (int32 i = 0; i < count; i++) {
        total += splits[i].gain;
        cuts_whole_numbers &= 2 * splits[i].by == floor(2 * splits[i].by);
    }

    const bool is_short =
        cuts_whole_numbers && count > 0 && splits[0].by - splits[count - 1].by <= SHORT_SPAN;
    const double trimmed = is_short ? 0 : total * TRIMMED_GAIN;
    for (int32 i = 0; i < count; i++) {
        if (passed + splits[i].gain >= trimmed && passed <= total - trimmed)
            axis_include(&axis, splits[i].by);
        passed += splits[i].gain;
    }
    pfree(splits);
    if (model->profiles != NULL && is_own_value)
        for (int32 i = 0; i < model->profiles[column].edge_count; i++)
            axis_include(&axis, model->profiles[column].edges[i].number);
    if (cuts_whole_numbers)
        axis = (Axis){NULL, axis.low - 0.5, axis.high + 0.5, TICKS_WHOLE};
    if (is_own_value && is_time_kind(owner->kind))
        axis.ticks = TICKS_DATES;
    return axis_padded(axis);
}

static Series explained_rows(const Effects *effects, int32 column, Axis x)
{
    const ModelColumn *owner = &effects->model->columns[column];
    const int32 whole = model_column_of_field(effects->folded, owner->first_field);
    Series dots = {0};

    /* A contribution belongs to the whole column, and not to one of its parts. */
    if (effects->rows == NULL || effects->folded->columns[whole].field_count > 1)
        return dots;
    for (int32 row = 0; row < effects->rows->count; row++) {
        const FieldValue *fields =
            (FieldValue *)effects->rows->items + (size_t)row * effects->model->field_count;
        const double value = fields[owner->first_field].number;
        double prediction = effects->averages[0] + effects->contributions[row][whole];

        to_shown_scale(effects->model, &prediction);
        if (value >= x.low && value <= x.high)
            series_add(&dots, value, prediction);
    }
    return dots;
}

/* Returns the caption. */
static const char *draw_number_effect(const Effects *effects, int32 column, int32 field)
{
    const Model *model = effects->model;
    const double origin = model->columns[column].origin;
    Axis x = field_axis(model, column, field);
    const Series dots = explained_rows(effects, column, x);
    FieldValue values[NUMBER_STEPS + 1];
    Series lines[COLOUR_COUNT] = {0};
    int32 outputs[COLOUR_COUNT];
    Axis y = EMPTY_AXIS(NULL);

    for (int i = 0; i < NUMBER_STEPS; i++)
        values[i].number = x.low + (x.high - x.low) * i / (NUMBER_STEPS - 1);
    values[NUMBER_STEPS].number = NAN;

    const double *moves = predictions_with(effects, field, values, lengthof(values));
    const int shown = choose_outputs(effects, moves, lengthof(values), outputs);
    for (int line = 0; line < shown; line++) {
        for (int i = 0; i < NUMBER_STEPS; i++)
            series_add(&lines[line], values[i].number, moves[outputs[line] * lengthof(values) + i]);
        series_include(&lines[line], NULL, &y);
    }
    series_include(&dots, NULL, &y);
    if (origin != 0)
        x.title_markup = psprintf("value %s %.0f", origin > 0 ? "minus" : "plus", fabs(origin));

    const Plot plot = open_effect_plot(effects, x, y);
    plot_draw(&plot, &dots, MARK_DOTS, 5);
    for (int line = 0; line < shown; line++)
        plot_draw(&plot, &lines[line], MARK_LINE, line);
    plot_close(&plot);
    if (shown > 1 || !has_missing(model, column))
        return NULL;
    return psprintf("When missing: %s.", shown_markup(effects, moves[NUMBER_STEPS]));
}

/* The values that may be named; then "missing", if it occurs. */
static int32 choose_categories(const Effects *effects, int32 column, FieldValue *values)
{
    int32 count = nameable_categories(effects->model, column, &effects->known[column], values,
                                      MOST_CATEGORIES);

    if (has_missing(effects->model, column))
        values[count++].key = CATEGORY_MISSING;
    return count;
}

/* For a column none of whose values is named: the spread of their effects, from a sample. */
static const char *draw_unnamed_effect(const Effects *effects, int32 column, int32 field)
{
    const Dictionary *dictionary = largest_dictionary(&effects->known[column]);
    const int32 count = Min(dictionary->count, NUMBER_STEPS);
    FieldValue values[NUMBER_STEPS];
    int32 outputs[COLOUR_COUNT];
    Series lines[COLOUR_COUNT] = {0};
    const Axis x = {"percentile of values", 0, 100, TICKS_PLAIN};
    Axis y = EMPTY_AXIS(NULL);

    /* Keys are hashes, so the first are a random sample. */
    for (int32 i = 0; i < count; i++)
        values[i].key = dictionary->keys[i];

    const double *moves = predictions_with(effects, field, values, count);
    const int shown = choose_outputs(effects, moves, count, outputs);
    for (int line = 0; line < shown; line++) {
        const Ranked *ranked = ranking_of(moves + (size_t)outputs[line] * count, count);

        for (int32 i = 0; i < count; i++)
            series_add(&lines[line], 100 * (i + 0.5) / count, ranked[count - 1 - i].by);
        series_include(&lines[line], NULL, &y);
    }

    const Plot plot = open_effect_plot(effects, x, y);
    for (int line = 0; line < shown; line++)
        plot_draw(&plot, &lines[line], count > 1 ? MARK_LINE : MARK_BOLD_DOTS, line);
    plot_close(&plot);
    return psprintf("%s values, which are not named, since they could be individuals.",
                    html_count(dictionary->count));
}

/* A thin bar for each of the outputs, whose predictions are `stride` apart. */
static void add_class_bars(const Effects *effects, const double *predictions, int32 stride,
                           const int32 *outputs, int shown, double widest)
{
    appendStringInfo(effects->page, "<td class=\"bar\"><svg width=\"100%%\" height=\"%d\">",
                     7 * shown + 4);
    for (int i = 0; i < shown; i++) {
        const double prediction = predictions[(size_t)outputs[i] * stride];

        appendStringInfo(effects->page,
                         "<rect class=\"c%d\" y=\"%d\" width=\"%.1f%%\" height=\"6\" "
                         "rx=\"1\"><title>%s</title></rect>",
                         i, 7 * i + 2, Max(100 * prediction / widest, 0.5),
                         shown_markup(effects, prediction));
    }
    appendStringInfoString(effects->page, "</svg></td>");
}

static double share_along(Axis axis, double value)
{
    return (value - axis.low) / (axis.high - axis.low);
}

/* One line for each value, the highest prediction first. A missing value has no name. */
static void draw_bars(const Effects *effects, int32 field, const FieldValue *values,
                      const char **name_markups, int32 count)
{
    StringInfo page = effects->page;
    const double typical = effects->typical[0];
    const double *predictions = predictions_with(effects, field, values, count);
    int32 outputs[COLOUR_COUNT] = {0};
    const int shown = choose_outputs(effects, predictions, count, outputs);
    const Ranked *order = ranking_of(predictions + (size_t)outputs[0] * count, count);
    Axis range = {NULL, shown > 1 ? 0 : typical, shown > 1 ? 0 : typical, TICKS_PLAIN};

    for (int32 i = 0; i < shown * count; i++)
        axis_include(&range, predictions[outputs[i / count] * count + i % count]);

    const Axis axis = axis_padded(range);
    appendStringInfo(page, "<table%s>\n", count <= FEW_BARS ? " class=\"tall\"" : "");
    for (const Ranked *row = order; row < order + count; row++) {
        appendStringInfoString(page, "<tr>");
        if (name_markups[row->index] != NULL)
            html_name_cell(page, name_markups[row->index]);
        else
            appendStringInfoString(page, "<td class=\"name\"><em>missing</em></td>");
        if (shown > 1) {
            add_class_bars(effects, predictions + row->index, count, outputs, shown, axis.high);
        } else {
            html_bar_cell(page, share_along(axis, typical), share_along(axis, row->by),
                          row->by < typical ? "c1" : "c0");
            appendStringInfo(page, "<td>%s</td>", shown_markup(effects, row->by));
        }
        appendStringInfoString(page, "</tr>\n");
    }
    appendStringInfoString(page, "</table>\n");
}

/* Returns the caption. */
static const char *draw_category_effect(const Effects *effects, int32 column, int32 field)
{
    const Model *model = effects->model;
    const Dictionary *dictionary = largest_dictionary(&effects->known[column]);
    FieldValue values[MOST_CATEGORIES + 1];
    const char *names[MOST_CATEGORIES + 1] = {0};
    const int32 count = choose_categories(effects, column, values);
    const int32 named = count - has_missing(model, column);

    if (named == 0 && dictionary->count > 0)
        return draw_unnamed_effect(effects, column, field);
    for (int32 i = 0; i < named; i++)
        names[i] = html_text(category_text(&effects->known[column], values[i].key));
    draw_bars(effects, field, values, names, count);
    if (dictionary->count <= named)
        return NULL;
    return psprintf(model->profiles != NULL ? "The %d commonest of %s values." : "%d of %s values.",
                    named, html_count(dictionary->count));
}

/* A model keeps no types, so a boolean is known by its values in training, and where it is cut. */
static bool is_flag(const Model *model, int32 column, int32 field)
{
    if (model->columns[column].kind != COLUMN_NUMBER || model->columns[column].origin != 0 ||
        model->profiles == NULL)
        return false;

    const ColumnProfile *profile = &model->profiles[column];
    int32 count;
    Ranked *splits = field_splits(model, field, &count);
    bool is_so = count > 0 && splits[0].by == 0.5 && splits[count - 1].by == 0.5;

    for (int32 i = 0; i < profile->edge_count; i++)
        is_so &= profile->edges[i].number >= 0 && profile->edges[i].number <= 1;
    pfree(splits);
    return is_so;
}

static const char *draw_flag_effect(const Effects *effects, int32 column, int32 field)
{
    const FieldValue values[] = {{1}, {0}, {NAN}};
    const char *names[] = {"true (1)", "false (0)", NULL};

    draw_bars(effects, field, values, names, 2 + has_missing(effects->model, column));
    return NULL;
}

static void add_effect(const Effects *effects, int32 field)
{
    const int32 column = model_column_of_field(effects->model, field);
    const ModelColumn *owner = &effects->model->columns[column];
    const char *part = field_part_name(effects->model, owner, field);
    const char *title = html_text(owner->name);

    if (part != NULL)
        title =
            psprintf(owner->kind == COLUMN_ARRAY ? "%s<small>[%s]</small>" : "%s <small>%s</small>",
                     title, part);
    html_open_card(effects->page, "", title);
    html_close_card(effects->page, owner->kind == COLUMN_CATEGORY
                                       ? draw_category_effect(effects, column, field)
                                   : is_flag(effects->model, column, field)
                                       ? draw_flag_effect(effects, column, field)
                                       : draw_number_effect(effects, column, field));
}

/* -1 for a field that no split tests on its own. Words and members are listed elsewhere. */
static double *field_gains(const Model *model)
{
    double *gains = palloc(model->field_count * sizeof *gains);

    for (int32 field = 0; field < model->field_count; field++)
        gains[field] = -1;
    for (const ModelTree *tree = model->trees; tree < model->trees + model->tree_count; tree++) {
        for (const ModelNode *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
            const int32 field = node->feature == NODE_LEAF
                                    ? -1
                                    : feature_sole_field(&model->features[node->feature]);

            if (field >= 0 && model_part_of_field(model, field)->vocabulary == NULL)
                gains[field] = Max(gains[field], 0) + Max(node->gain, 0);
        }
    }
    return gains;
}

static const char *scale_markup(const Model *model)
{
    if (model->objective == OBJECTIVE_BINARY)
        return psprintf("The chance of <b>%s</b>", html_text(model->classes[1]));
    if (model->objective == OBJECTIVE_MULTICLASS)
        return "The chance of each class";
    if (model->objective == OBJECTIVE_SURVIVAL)
        return "The median time";
    if (model->objective == OBJECTIVE_LAMBDARANK)
        return "The score";
    return model->label != NULL ? psprintf("The predicted <b>%s</b>", html_text(model->label))
                                : "The prediction";
}

static const char *effects_note(const Effects *effects)
{
    const Model *model = effects->model;
    StringInfo note = makeStringInfo();

    appendStringInfo(note, "%s for a typical row%s, as one feature changes.", scale_markup(model),
                     model->offset == NULL       ? ""
                     : model->offset_is_exposure ? " with an exposure of 1"
                                                 : " with no offset");
    if (model->output_count == 1)
        appendStringInfo(note, " Bars and the dashed line start from that row's own, %s.",
                         shown_markup(effects, effects->typical[0]));
    if (model_has_generated_features(model))
        appendStringInfoString(note, " What a column does through generated features is left out.");
    if (effects->rows != NULL)
        appendStringInfoString(note,
                               " Dots are from the SHAP values of sampled rows; they scatter where "
                               "other features change the effect.");
    if (model->output_count > COLOUR_COUNT)
        appendStringInfoString(note, " Each card shows the classes that its feature moves most.");
    return note->data;
}

void add_effects(StringInfo page, CachedModel *cached, const SourceSummary *summary)
{
    const Model *model = unfolded_model(cached_model(cached));
    const Ranked *fields = ranking_of(field_gains(model), model->field_count);
    double *typical = average_scores(model);
    Effects effects = {.page = page,
                       .folded = cached_model(cached),
                       .model = model,
                       .known = known_categories(model),
                       .averages = memcpy(palloc(model->output_count * sizeof *typical), typical,
                                          model->output_count * sizeof *typical),
                       .typical = typical};

    if (model->field_count == 0 || fields[0].by < 0)
        return;
    to_shown_scale(model, typical);
    if (summary != NULL && summary->rows.count > 0 && model->output_count == 1) {
        effects.rows = &summary->rows;
        effects.contributions = palloc(summary->rows.count * sizeof(double *));
        for (int32 row = 0; row < summary->rows.count; row++)
            effects.contributions[row] = explain_fields(
                cached, (FieldValue *)summary->rows.items + (size_t)row * model->field_count);
    }
    html_heading(page, "Effects of the main features", effects_note(&effects));
    appendStringInfoString(page, "<div class=\"cards\">\n");
    for (int32 i = 0; i < Min(model->field_count, MOST_EFFECTS); i++)
        if (fields[i].by >= fields[0].by * LEAST_GAIN)
            add_effect(&effects, fields[i].index);
    appendStringInfoString(page, "</div>\n");
}
