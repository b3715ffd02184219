#include "postgres.h"

#include <math.h>

#include "predict/parts.h"
#include "registry/summary.h"

/* For a column's strength, classes beyond this many share a slot, which bounds the memory. */
#define MOST_CLASS_SLOTS 8

/* The first categories that are met get a bin each. The rest share as many more, by their keys. */
#define CATEGORY_BINS 24

/* Kept around the mean, since a sum of squares cancels when values are large and close. */
typedef struct Moments {
    double count;
    double mean;
    double squares;
} Moments;

typedef struct LabelBin {
    double rows;
    double means[MOST_CLASS_SLOTS];
} LabelBin;

typedef struct ColumnSums {
    double present;
    FieldValue first;
    bool varies;
    bool has_fraction;
    Moments values;
    Moments magnitudes;
    int key_count;
    uint64 keys[CATEGORY_BINS];
    int bin_count;
    LabelBin *bins; /* the last is for NULL */
} ColumnSums;

struct SummarySums {
    const Model *model;
    int slot_count;
    Moments targets[MOST_CLASS_SLOTS];
    ColumnSums label;
    ColumnSums extent; /* the exposure or the event */
    ColumnSums columns[FLEXIBLE_ARRAY_MEMBER];
};

typedef struct PairSums {
    Moments predictions;
    Moments labels;
    double products;
    double nonzero; /* labels */
} PairSums;

struct AgreementSums {
    const Model *model;
    PairSums outputs[FLEXIBLE_ARRAY_MEMBER];
};

static void moments_add(Moments *moments, double value)
{
    const double distance = value - moments->mean;

    moments->mean += distance / ++moments->count;
    moments->squares += distance * (value - moments->mean);
}

static double deviation_of(const Moments *moments)
{
    return sqrt(moments->squares / moments->count);
}

/* A root keeps a few huge labels from deciding a correlation, and needs no scale. */
static double tamed(double value)
{
    return copysign(sqrt(fabs(value)), value);
}

SummarySums *summary_begin(const Model *folded)
{
    const Model *model = unfolded_model(folded);
    SummarySums *sums = palloc0(sizeof *sums + model->column_count * sizeof(ColumnSums));

    sums->model = model;
    sums->slot_count = Min(model->output_count, MOST_CLASS_SLOTS);
    for (int32 i = 0; i < model->column_count; i++) {
        sums->columns[i].bin_count = model->columns[i].kind == COLUMN_CATEGORY
                                         ? 2 * CATEGORY_BINS + 1
                                         : model->profiles[i].edge_count + 2;
        sums->columns[i].bins = palloc0(sums->columns[i].bin_count * sizeof(LabelBin));
    }
    return sums;
}

/* Sizes are compared between versions, whose origins may differ. */
static void add_value(ColumnSums *column, FieldValue value, bool is_category, double origin)
{
    if (column->present++ == 0)
        column->first = value;
    column->varies |=
        is_category ? value.key != column->first.key : value.number != column->first.number;
    if (is_category || isinf(value.number))
        return;
    column->has_fraction |= value.number != floor(value.number);
    moments_add(&column->values, value.number);
    if (value.number + origin != 0)
        moments_add(&column->magnitudes, log(fabs(value.number + origin)));
}

static int bin_of_number(const ColumnProfile *profile, double number)
{
    int bin = 0;

    while (bin < profile->edge_count && number > profile->edges[bin].number)
        bin++;
    return bin;
}

/* Not by the model's categories, which lump together those that were held out. */
static int bin_of_category(ColumnSums *column, uint64 key)
{
    for (int bin = 0; bin < column->key_count; bin++)
        if (column->keys[bin] == key)
            return bin;
    if (column->key_count == CATEGORY_BINS)
        return CATEGORY_BINS + (int)(key % CATEGORY_BINS);
    column->keys[column->key_count] = key;
    return column->key_count++;
}

static bool has_extent(const Model *model)
{
    return model->event != NULL || model->offset_is_exposure;
}

void summary_add(SummarySums *sums, const Row *row)
{
    const Model *model = sums->model;
    double targets[MOST_CLASS_SLOTS] = {0};

    if (model->output_count > 1)
        targets[(int)row->label % MOST_CLASS_SLOTS] = 1;
    else
        targets[0] = tamed(row->label);
    for (int slot = 0; slot < sums->slot_count; slot++)
        moments_add(&sums->targets[slot], targets[slot]);
    add_value(&sums->label, (FieldValue){.number = row->label}, false, 0);

    const double extent = model->event != NULL ? row->event : row->exposure;
    if (has_extent(model) && !isnan(extent))
        add_value(&sums->extent, (FieldValue){.number = extent}, false, 0);

    for (int32 i = 0; i < model->column_count; i++) {
        const bool is_category = model->columns[i].kind == COLUMN_CATEGORY;
        const FieldValue value = row->fields[model->columns[i].first_field];
        ColumnSums *column = &sums->columns[i];
        LabelBin *bin = &column->bins[column->bin_count - 1];

        if (is_category ? value.key != CATEGORY_MISSING : !isnan(value.number)) {
            add_value(column, value, is_category, model->columns[i].origin);
            bin = &column->bins[is_category ? bin_of_category(column, value.key)
                                            : bin_of_number(&model->profiles[i], value.number)];
        }
        bin->rows++;
        for (int slot = 0; slot < sums->slot_count; slot++)
            bin->means[slot] += (targets[slot] - bin->means[slot]) / bin->rows;
    }
}

/* An adjusted R^2: the bins of a column of pure noise explain some variance too. */
static double strength_of(const SummarySums *sums, const ColumnSums *column)
{
    const double rows = sums->label.present;
    double total = 0;
    double between = 0;
    int filled = 0;

    for (int slot = 0; slot < sums->slot_count; slot++)
        total += sums->targets[slot].squares;
    for (const LabelBin *bin = column->bins; bin < column->bins + column->bin_count; bin++) {
        filled += bin->rows > 0;
        for (int slot = 0; slot < sums->slot_count; slot++)
            between += bin->rows * pow(bin->means[slot] - sums->targets[slot].mean, 2);
    }
    if (total == 0 || rows < 2 * filled)
        return 0;
    return fmax(0, 1 - (1 - between / total) * (rows - 1) / (rows - filled));
}

static double rows_outside_fullest_bin(const ColumnSums *column)
{
    double fullest = 0;

    for (int bin = 0; bin < column->bin_count - 1; bin++)
        fullest = fmax(fullest, column->bins[bin].rows);
    return column->present - fullest;
}

ColumnSummary column_summary_unknown(const char *name, ColumnKind kind)
{
    return (ColumnSummary){name, kind, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
}

static ColumnSummary column_finish(const ColumnSums *column, ColumnSummary summary, double rows)
{
    summary.null_rate = 1 - column->present / rows;
    summary.varies = column->varies;
    if (column->values.count > 0) {
        summary.integers = !column->has_fraction;
        summary.mean = column->values.mean;
        summary.deviation = deviation_of(&column->values);
    }

    /* Fewer values give too rough a standard error. */
    if (column->magnitudes.count >= 10) {
        summary.magnitude = column->magnitudes.mean;
        summary.magnitude_error =
            deviation_of(&column->magnitudes) / sqrt(column->magnitudes.count - 1);
    }
    return summary;
}

Summary summary_finish(const SummarySums *sums)
{
    const Model *model = sums->model;
    const double rows = sums->label.present;
    const ColumnKind label_kind = model->class_count > 0 ? COLUMN_CATEGORY : COLUMN_NUMBER;
    Summary summary = {
        rows, column_finish(&sums->label, column_summary_unknown(model->label, label_kind), rows),
        model->column_count, palloc((model->column_count + 1) * sizeof(ColumnSummary))};

    for (int32 i = 0; i < model->column_count; i++) {
        const ModelColumn *column = &model->columns[i];

        summary.columns[i] = column_finish(
            &sums->columns[i], column_summary_unknown(column->name, column->kind), rows);
        summary.columns[i].minority = rows_outside_fullest_bin(&sums->columns[i]) / rows;
        summary.columns[i].strength = strength_of(sums, &sums->columns[i]);
    }
    if (has_extent(model)) {
        ColumnSummary extent = column_summary_unknown(model->offset, COLUMN_NUMBER);

        if (model->event != NULL) {
            extent.name = model->event;
            extent.kind = KIND_OF_EVENT;
        }
        summary.columns[summary.column_count++] = column_finish(&sums->extent, extent, rows);
    }
    return summary;
}

static bool is_like(const ColumnSummary *a, const ColumnSummary *b)
{
    return a->name != NULL && a->kind == b->kind && strcmp(a->name, b->name) == 0;
}

const ColumnSummary *summary_column(const Summary *summary, const ColumnSummary *like)
{
    for (int i = 0; i < summary->column_count; i++)
        if (is_like(&summary->columns[i], like))
            return &summary->columns[i];
    return is_like(&summary->label, like) ? &summary->label : NULL;
}

AgreementSums *agreement_begin(const Model *model)
{
    AgreementSums *sums = palloc0(sizeof *sums + model->output_count * sizeof(PairSums));

    sums->model = model;
    return sums;
}

void agreement_add(AgreementSums *sums, const double *predictions, double label)
{
    const int32 count = sums->model->output_count;

    for (int32 i = 0; i < count; i++) {
        PairSums *pair = &sums->outputs[i];
        const double target = count > 1 ? label == i : tamed(label);
        const double prediction =
            sums->model->class_count > 0 ? predictions[i] : tamed(predictions[i]);
        const double distance = prediction - pair->predictions.mean;

        moments_add(&pair->predictions, prediction);
        moments_add(&pair->labels, target);
        pair->products += distance * (target - pair->labels.mean);
        pair->nonzero += target != 0;
    }
}

static double correlation_of(double products, double squares, double other_squares)
{
    return squares > 0 && other_squares > 0 ? products / sqrt(squares) / sqrt(other_squares) : 0;
}

Agreement agreement_finish(const AgreementSums *sums)
{
    const int32 count = sums->model->output_count;
    const double rows = sums->outputs[0].labels.count;
    PairSums all = {0};
    double least = 1;

    /* The rows of the commonest class, or those whose label is 0. */
    double commonest = count > 1 ? 0 : rows - sums->outputs[0].nonzero;

    for (const PairSums *pair = sums->outputs; pair < sums->outputs + count; pair++) {
        least = fmin(
            least, correlation_of(pair->products, pair->predictions.squares, pair->labels.squares));
        all.products += pair->products;
        all.predictions.squares += pair->predictions.squares;
        all.labels.squares += pair->labels.squares;
        if (sums->model->class_count > 0)
            commonest = fmax(commonest, pair->nonzero);
    }

    /* Where nearly all labels are alike, the few others are all the evidence that there is. */
    return (Agreement){correlation_of(all.products, all.predictions.squares, all.labels.squares),
                       least, 1 / sqrt(fmin(rows, 4 * (rows - commonest)))};
}
