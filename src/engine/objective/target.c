#include "engine/objective/target.h"

#include "engine/data/budget.h"
#include "engine/objective/classes.h"
#include "engine/objective/ranking.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/threads.h"
#include "model/scorer.h"

/* Their product, a weighted gradient, must fit a float. */
#define MAX_LABEL 1e24
#define MAX_WEIGHT 1e12

typedef struct Range {
    double least;
    double most;
    bool has_missing;
    bool has_fraction;
} Range;

/* With reductions of doubles the compiler takes one number at a time; with integers, several. */
VECTORISED static Range range_of_part(const double *numbers, int64_t count)
{
    int64_t least = INT64_MAX;
    int64_t most = INT64_MIN;
    int64_t missing = 0;
    int64_t fraction = 0;

    for (int64_t i = 0; i < count; i++) {
        const int64_t key = (int64_t)(ordered_bits(double_bits(numbers[i])) ^ SIGN_BIT);

        least = LESSER(least, key);
        most = GREATER(most, key);
        missing |= isnan(numbers[i]) != 0;
        fraction |= floor(numbers[i]) != numbers[i];
    }
    return (Range){ordered_number((uint64_t)least ^ SIGN_BIT),
                   ordered_number((uint64_t)most ^ SIGN_BIT), missing, fraction};
}

/* There is at least one number. If any is missing, the bounds mean nothing. */
static Range range_of(const double *numbers, int64_t count)
{
    const int parts = threads_for(count);
    Range whole = {INFINITY, -INFINITY, false, false};

#pragma omp parallel for num_threads(parts)
    for (int part = 0; part < parts; part++) {
        const int64_t first = part_start(count, part, parts);
        const Range own =
            range_of_part(numbers + first, part_start(count, part + 1, parts) - first);

#pragma omp critical(range)
        whole =
            (Range){LESSER(whole.least, own.least), GREATER(whole.most, own.most),
                    whole.has_missing || own.has_missing, whole.has_fraction || own.has_fraction};
    }
    return whole;
}

static Range check_finite(const double *numbers, int64_t count, const char *role,
                          const char *column, const char *missing, double limit)
{
    const Range range = range_of(numbers, count);

    if (range.has_missing || isinf(range.least) || isinf(range.most))
        fail(FAILURE_DATA, "Correct those rows, or leave them out with a view or a query.",
             "%s column \"%s\" has %s value", role, column,
             range.has_missing ? missing : "an infinite");
    if (GREATER(-range.least, range.most) > limit)
        fail(FAILURE_DATA, "Rescale the column.", "%s column \"%s\" has a value beyond %g", role,
             column, limit);
    return range;
}

static void read_weights(Dataset *data)
{
    const Field field = role_field(data->job, ROLE_WEIGHT);
    const char *column = data->model->weight;
    if (field.type == FIELD_ABSENT)
        return;

    data->weights = store_numbers(data->store, field);
    const Range range =
        check_finite(data->weights, data->rows, "weight", column, "a NULL or NaN", MAX_WEIGHT);
    if (range.least < 0.0)
        fail(FAILURE_DATA, "Weights must be zero or more.",
             "weight column \"%s\" has a negative value", column);
    if (range.most == 0.0)
        fail(FAILURE_DATA, "At least one weight must be above zero.",
             "weight column \"%s\" is zero in every row", column);
}

static void check_label_range(const Model *model, Range range)
{
    const LabelRule rule = objective_table[model->objective].labels;
    const char *need = NULL;

    if (rule == LABEL_POSITIVE && range.least <= 0.0)
        need = "values above zero";
    else if (rule == LABEL_NOT_NEGATIVE && (range.least < 0.0 || range.most == 0.0))
        need = "values of zero or more, and not all zero";
    else if (rule == LABEL_RELEVANCE &&
             (range.least < 0.0 || range.most > MAX_RELEVANCE || range.has_fraction))
        need = "whole numbers from 0 to 31";
    if (need)
        fail(FAILURE_DATA, "Correct the label, or choose another objective.",
             "objective \"%s\" needs %s in label column \"%s\"",
             objective_table[model->objective].name, need, model->label);
}

_Static_assert(OBJECTIVE_COUNT <= 32, "a set of objectives must fit an unsigned");

void reject_for_objective(const Model *model, const char *option)
{
    fail(FAILURE_OPTION, "Leave the option out, or set \"objective\".",
         "option \"%s\" does not apply to objective \"%s\"", option,
         objective_table[model->objective].name);
}

static void require_objective(const Model *model, bool given, const char *option, unsigned suited)
{
    if (given && !(suited >> model->objective & 1))
        reject_for_objective(model, option);
}

static void check_options(const Dataset *data)
{
    const JobHeader *header = &data->job->header;
    const Parameters *given = &header->parameters;
    const Model *model = data->model;
    const unsigned binary = 1U << OBJECTIVE_BINARY;
    const unsigned multiclass = 1U << OBJECTIVE_MULTICLASS;
    const bool has_group = role_field(data->job, ROLE_GROUP).type != FIELD_ABSENT;
    bool has_monotone = false;

    for (int32_t column = 0; column < header->column_count; column++)
        has_monotone |= data->job->constraints[column].monotone != 0;

    require_objective(model, header->has_positive_class, "positive_class", binary);
    require_objective(model, given->scale_pos_weight != UNSET && given->scale_pos_weight != 1.0,
                      "scale_pos_weight", binary);
    require_objective(model, header->balance_classes || header->class_weight_count > 0,
                      "class_weight", binary | multiclass);
    require_objective(model, role_field(data->job, ROLE_OFFSET).type != FIELD_ABSENT, "offset",
                      ~multiclass);
    require_objective(model, model->offset_is_exposure, "exposure",
                      objective_takes_exposure(model->objective) ? ~0U : 0);
    require_objective(model, model->event != NULL, "event", 1U << OBJECTIVE_SURVIVAL);
    require_objective(model, has_monotone, "monotone", ~multiclass);
    require_objective(model, has_group, "group", 1U << OBJECTIVE_LAMBDARANK);
    for (int owner = 0; owner < OBJECTIVE_COUNT; owner++)
        require_objective(model, given->objective_parameters[owner] != UNSET,
                          objective_table[owner].parameter.name, 1U << owner);

    if (model->objective == OBJECTIVE_LAMBDARANK && !has_group)
        fail(FAILURE_OPTION, "Name the column that identifies a query with \"group\".",
             "objective \"lambdarank\" needs option \"group\"");
    if (model->objective == OBJECTIVE_SURVIVAL && !model->event)
        fail(FAILURE_OPTION, "Name the column that says whether each time ended in the event.",
             "objective \"survival\" needs option \"event\"");
    if (model->offset_is_exposure && given->metric != UNSET && given->metric != METRIC_DEVIANCE)
        fail(FAILURE_OPTION, "Leave \"metric\" out to use the objective's own.",
             "metric \"%s\" does not apply with option \"exposure\"",
             metric_table[given->metric].name);
    if (given->metric != UNSET && !metric_suits((Metric)given->metric, model->objective))
        fail(FAILURE_OPTION, "Leave \"metric\" out to use the objective's own.",
             "metric \"%s\" does not apply to objective \"%s\"", metric_table[given->metric].name,
             objective_table[model->objective].name);
}

static void add_earlier_scores(Dataset *data, RawRows rows, int64_t first_row)
{
    const Model *model = data->model;

#pragma omp parallel num_threads(threads_for((int64_t)rows.count * model->tree_count * 10))
    {
        Scorer *scorer = scorer_create(model);
        FieldValue *fields = ALLOCATE(FieldValue, model->field_count);
        double scores[MAX_CLASSES];

        if (!scorer)
            fail(FAILURE_MEMORY, NULL, "there is no memory to score the earlier model");
#pragma omp for
        for (int32_t row = 0; row < rows.count; row++) {
            for (int32_t field = 0; field < model->field_count; field++)
                fields[field].key = field_bits(raw_row(rows, row), data->job->fields[field]);
            scorer_raw_scores(scorer, fields, scores);
            for (int32_t output = 0; output < model->output_count; output++)
                data->base_margin[output * data->rows + first_row + row] += scores[output];
        }
        memory_release(fields);
        scorer_destroy(scorer);
    }
}

/* A rate that is weighted by its exposure has the right variance, and suits categories' means. */
static void divide_by_exposures(Dataset *data)
{
    const char *column = data->model->offset;
    double *weights = data->weights ? data->weights : ALLOCATE(double, data->rows);

    data->exposures = store_numbers(data->store, role_field(data->job, ROLE_OFFSET));
    if (check_finite(data->exposures, data->rows, "exposure", column, "a NULL or NaN", MAX_WEIGHT)
            .least < 1.0 / MAX_WEIGHT)
        fail(FAILURE_DATA, "Leave those rows out with a view or a query.",
             "exposure column \"%s\" has a value that is not above zero", column);
    for (int64_t row = 0; row < data->rows; row++) {
        data->labels[row] /= data->exposures[row];
        weights[row] = row_weight(data, row) * data->exposures[row];
    }
    data->weights = weights;
}

static void read_base_margin(Dataset *data)
{
    const Field offset = role_field(data->job, ROLE_OFFSET);

    if (data->model->offset_is_exposure) {
        divide_by_exposures(data);
    } else if (offset.type != FIELD_ABSENT) {
        data->base_margin = data->offsets = store_numbers(data->store, offset);
        check_finite(data->base_margin, data->rows, "offset", data->model->offset, "a NULL or NaN",
                     MAX_LABEL);
    }
    if (!data->continues)
        return;

    const int64_t batch = LESSER(SCORED_BYTES / data->job->header.row_bytes, data->rows);
    int32_t *picks = ALLOCATE(int32_t, batch);

    data->base_margin = ALLOCATE(double, data->rows * data->model->output_count);
    if (data->offsets)
        memcpy(data->base_margin, data->offsets, (size_t)data->rows * sizeof(double));
    for (int64_t first = 0; first < data->rows; first += batch) {
        const int32_t count = (int32_t)LESSER(batch, data->rows - first);
        for (int32_t i = 0; i < count; i++)
            picks[i] = (int32_t)first + i;

        const RawRows rows = store_gather(data->store, picks, count);
        add_earlier_scores(data, rows, first);
        memory_release(rows.bytes);
    }
    memory_release(picks);
}

/* OBJECTIVE_COUNT if the label is to decide. */
static Objective stated_objective(const Dataset *data)
{
    const int32_t given = data->job->header.parameters.objective;

    if (data->continues && given != UNSET && given != (int32_t)data->model->objective)
        fail(FAILURE_OPTION, "Leave \"objective\" out, or train a new model.",
             "a model with objective \"%s\" cannot be continued with another",
             objective_table[data->model->objective].name);
    if (data->continues)
        return data->model->objective;
    if (given != UNSET)
        return (Objective)given;
    if (data->model->event)
        return OBJECTIVE_SURVIVAL;
    return role_field(data->job, ROLE_GROUP).type != FIELD_ABSENT ? OBJECTIVE_LAMBDARANK
                                                                  : OBJECTIVE_COUNT;
}

void read_target(Dataset *data)
{
    Model *model = data->model;
    const Field label = role_field(data->job, ROLE_LABEL);
    Range range = {0};

    model->objective = stated_objective(data);
    if (label.type != FIELD_KEY) {
        data->labels = store_numbers(data->store, label);
        range = check_finite(data->labels, data->rows, "label", model->label, "a NaN", MAX_LABEL);
    }
    read_weights(data);

    /* Totals with an exposure are counts if they are whole, and otherwise amounts. */
    if (model->objective == OBJECTIVE_COUNT && model->offset_is_exposure)
        model->objective = range.has_fraction ? OBJECTIVE_TWEEDIE : OBJECTIVE_POISSON;
    if (!read_classes(data)) {
        if (label.type == FIELD_KEY)
            fail(FAILURE_OPTION, "Cast the label to a number, or leave \"objective\" out.",
                 "objective \"%s\" needs numbers, but label column \"%s\" holds categories",
                 objective_table[model->objective].name, model->label);
        check_label_range(model, range);
    }
    model->output_count = model->objective == OBJECTIVE_MULTICLASS ? model->class_count : 1;
    check_options(data);
    read_base_margin(data);
}
