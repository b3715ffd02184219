/* One card for each of the fields with the most gain, showing how it moves the raw score. */
#include "postgres.h"

#include "evaluate/report/dependence.h"
#include "evaluate/report/html.h"
#include "evaluate/report/plot.h"
#include "evaluate/report/privacy.h"
#include "evaluate/report/sections.h"
#include "model/feature.h"
#include "predict/explain.h"
#include "predict/parts.h"

#define MOST_EFFECTS 9
#define NUMBER_STEPS 140
#define MOST_CATEGORIES 9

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

/* Picks the outputs that the field moves most, writes their legend and returns their number. */
static int choose_outputs(const Effects *effects, const double *moves, int32 count, int32 *outputs)
{
    const Model *model = effects->model;
    const int shown = Min(model->output_count, COLOUR_COUNT);
    double *sizes = palloc0(model->output_count * sizeof *sizes);
    const char *names[COLOUR_COUNT];

    /* Where all fit they keep their order, so that a class has one colour throughout. */
    for (int32 i = 0; shown < model->output_count && i < model->output_count * count; i++)
        sizes[i / count] = Max(sizes[i / count], fabs(moves[i]));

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

        if (value >= x.low && value <= x.high)
            series_add(&dots, value, effects->contributions[row][whole]);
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
    Axis y = {NULL, 0, 0, TICKS_PLAIN};

    for (int i = 0; i < NUMBER_STEPS; i++)
        values[i].number = x.low + (x.high - x.low) * i / (NUMBER_STEPS - 1);
    values[NUMBER_STEPS].number = NAN;

    const double *moves = field_dependence(model, field, values, lengthof(values));
    const int shown = choose_outputs(effects, moves, lengthof(values), outputs);
    for (int line = 0; line < shown; line++) {
        for (int i = 0; i < NUMBER_STEPS; i++)
            series_add(&lines[line], values[i].number, moves[outputs[line] * lengthof(values) + i]);
        series_include(&lines[line], NULL, &y);
    }
    series_include(&dots, NULL, &y);
    if (origin != 0)
        x.title_markup = psprintf("value %s %.0f", origin > 0 ? "minus" : "plus", fabs(origin));

    const Plot plot = plot_open(effects->page, "Effect on the raw score", x, axis_padded(y));
    plot_guide(&plot, (PlotPoint){x.low, 0}, (PlotPoint){x.high, 0});
    plot_draw(&plot, &dots, MARK_DOTS, 5);
    for (int line = 0; line < shown; line++)
        plot_draw(&plot, &lines[line], MARK_LINE, line);
    plot_close(&plot);
    if (shown > 1 || !has_missing(model, column))
        return NULL;
    return psprintf("When missing: %s.", html_number(moves[NUMBER_STEPS]));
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

static void add_category_name(StringInfo page, const KnownCategories *known, uint64 key)
{
    if (key != CATEGORY_MISSING)
        html_name_cell(page, html_text(category_text(known, key)));
    else
        appendStringInfoString(page, "<td class=\"name\"><em>missing</em></td>");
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
    Axis y = {NULL, 0, 0, TICKS_PLAIN};

    /* Keys are hashes, so the first are a random sample. */
    for (int32 i = 0; i < count; i++)
        values[i].key = dictionary->keys[i];

    const double *moves = field_dependence(effects->model, field, values, count);
    const int shown = choose_outputs(effects, moves, count, outputs);
    for (int line = 0; line < shown; line++) {
        const Ranked *ranked = ranking_of(moves + (size_t)outputs[line] * count, count);

        for (int32 i = 0; i < count; i++)
            series_add(&lines[line], 100 * (i + 0.5) / count, ranked[count - 1 - i].by);
        series_include(&lines[line], NULL, &y);
    }

    const Plot plot = plot_open(effects->page, "Effect on the raw score", x, axis_padded(y));
    plot_guide(&plot, (PlotPoint){x.low, 0}, (PlotPoint){x.high, 0});
    for (int line = 0; line < shown; line++)
        plot_draw(&plot, &lines[line], count > 1 ? MARK_LINE : MARK_BOLD_DOTS, line);
    plot_close(&plot);
    return psprintf("%s values, which are not named, since they could be individuals.",
                    html_count(dictionary->count));
}

static double share_along(Axis axis, double value)
{
    return (value - axis.low) / (axis.high - axis.low);
}

/* A thin bar for each of the outputs, whose moves are `stride` apart. */
static void add_class_bars(StringInfo page, Axis axis, const double *moves, int32 stride,
                           const int32 *outputs, int shown)
{
    appendStringInfo(page, "<td class=\"bar\"><svg width=\"100%%\" height=\"%d\">", 7 * shown + 4);
    for (int i = 0; i < shown; i++) {
        const double move = moves[(size_t)outputs[i] * stride];

        appendStringInfo(page,
                         "<rect class=\"c%d\" x=\"%.1f%%\" y=\"%d\" width=\"%.1f%%\" height=\"6\" "
                         "rx=\"1\"><title>%s</title></rect>",
                         i, 100 * share_along(axis, Min(move, 0)), 7 * i + 2,
                         Max(100 * fabs(move) / (axis.high - axis.low), 0.5), html_number(move));
    }
    appendStringInfoString(page, "</svg></td>");
}

/* Returns the caption. */
static const char *draw_category_effect(const Effects *effects, int32 column, int32 field)
{
    const Model *model = effects->model;
    const Dictionary *dictionary = largest_dictionary(&effects->known[column]);
    StringInfo page = effects->page;
    FieldValue values[MOST_CATEGORIES + 1];
    int32 outputs[COLOUR_COUNT] = {0};
    const int32 count = choose_categories(effects, column, values);
    const int32 named = count - has_missing(model, column);

    if (named == 0 && dictionary->count > 0)
        return draw_unnamed_effect(effects, column, field);

    const double *moves = field_dependence(model, field, values, count);
    const int shown = choose_outputs(effects, moves, count, outputs);
    const Ranked *order = ranking_of(moves + (size_t)outputs[0] * count, count);
    Axis range = {NULL, 0, 0, TICKS_PLAIN};
    StringInfo caption = makeStringInfo();

    for (int32 i = 0; i < shown * count; i++)
        axis_include(&range, moves[outputs[i / count] * count + i % count]);

    const Axis axis = axis_padded(range);
    const int decimals = (int)clamp(2 - floor(log10(axis.high - axis.low)), 0, 9);
    appendStringInfoString(page, "<table>\n");
    for (const Ranked *row = order; row < order + count; row++) {
        appendStringInfoString(page, "<tr>");
        add_category_name(page, &effects->known[column], values[row->index].key);
        if (shown > 1) {
            add_class_bars(page, axis, moves + row->index, count, outputs, shown);
        } else {
            html_bar_cell(page, share_along(axis, 0), share_along(axis, row->by),
                          row->by < 0 ? "c1" : "c0");
            appendStringInfo(page, "<td>%s</td>",
                             decimals > 0 ? psprintf("%+.*f", decimals, row->by)
                                          : html_number(row->by));
        }
        appendStringInfoString(page, "</tr>\n");
    }
    appendStringInfoString(page, "</table>\n");
    if (shown > 1)
        appendStringInfo(caption, "Bars run from %s to %s. ", html_number(range.low),
                         html_number(range.high));
    if (dictionary->count > named)
        appendStringInfo(caption,
                         model->profiles != NULL ? "The %d commonest of %s values."
                                                 : "%d of %s values.",
                         named, html_count(dictionary->count));
    return caption->len > 0 ? caption->data : NULL;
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

static const char *effects_note(const Effects *effects)
{
    static const char *const scales[] = {[LINK_IDENTITY] = "the prediction",
                                         [LINK_EXP] = "the logarithm of the prediction",
                                         [LINK_SIGMOID] = "the log-odds of the positive class",
                                         [LINK_SOFTMAX] = "each class's raw score"};

    const char *more = "";

    if (effects->rows != NULL)
        more = " Dots are the SHAP values of sampled rows; they scatter where other features "
               "change the effect.";
    else if (effects->model->output_count > COLOUR_COUNT)
        more = " Each card shows the classes that its feature moves most.";
    return psprintf("How far a value moves %s from its average.%s",
                    scales[objective_table[effects->model->objective].link], more);
}

void add_effects(StringInfo page, CachedModel *cached, const SourceSummary *summary)
{
    const Model *model = unfolded_model(cached_model(cached));
    const Ranked *fields = ranking_of(field_gains(model), model->field_count);
    Effects effects = {page, cached_model(cached), model, known_categories(model), NULL, NULL};

    if (model->field_count == 0 || fields[0].by < 0)
        return;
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
