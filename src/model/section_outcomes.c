/* The sections that take a raw score further: to a total, a class, a time or an interval. */
#include "model/check.h"
#include "model/interval.h"
#include "model/section.h"

bool has_exposure(const Model *model)
{
    return model->offset_is_exposure;
}

void put_exposure(Writer *writer, const Model *model)
{
    put_varint(writer, model->offset_is_exposure);
}

void take_exposure(Reader *reader, Model *model)
{
    model->offset_is_exposure = take_flag(reader);
}

ModelStatus check_exposure(const Model *model)
{
    return valid_if(model->offset != NULL &&
                    (model->output_count == 0 || objective_takes_exposure(model->objective)));
}

bool has_threshold(const Model *model)
{
    return model->has_threshold;
}

void put_threshold(Writer *writer, const Model *model)
{
    put_numbers(writer, &model->threshold, 1);
}

void take_threshold(Reader *reader, Model *model)
{
    model->has_threshold = true;
    model->threshold = take_one_number(reader);
}

ModelStatus check_threshold(const Model *model)
{
    return valid_if(model->objective == OBJECTIVE_BINARY && model->threshold >= 0 &&
                    model->threshold <= 1);
}

/* A job's template has the column, and neither the objective nor a hazard yet. */
bool has_survival(const Model *model)
{
    return model->event != NULL || model->objective == OBJECTIVE_SURVIVAL ||
           model->hazard.span_count > 0;
}

void put_survival(Writer *writer, const Model *model)
{
    put_text(writer, model->event);
    put_varint(writer, model->hazard.span_count);
    for (int32_t i = 0; i < model->hazard.span_count; i++) {
        const HazardSpan *span = &model->hazard.spans[i];

        put_number(writer, span->start, FORM_DOUBLE);
        put_number(writer, span->log_rate, FORM_DOUBLE);
        put_number(writer, span->slope, FORM_DOUBLE);
    }
}

void take_survival(Reader *reader, Model *model)
{
    Hazard *hazard = &model->hazard;

    model->event = take_text(reader);
    hazard->spans = take_list(reader, &hazard->span_count, sizeof(HazardSpan), sizeof(HazardSpan));
    for (int32_t i = 0; i < hazard->span_count; i++) {
        hazard->spans[i].start = take_number(reader, FORM_DOUBLE);
        hazard->spans[i].log_rate = take_number(reader, FORM_DOUBLE);
        hazard->spans[i].slope = take_number(reader, FORM_DOUBLE);
    }
}

ModelStatus check_survival(const Model *model)
{
    const HazardSpan *spans = model->hazard.spans;
    bool holds = model->event != NULL && is_utf8(model->event) &&
                 (model->output_count == 0 ||
                  (model->objective == OBJECTIVE_SURVIVAL && model->hazard.span_count > 0));

    for (int32_t i = 0; i < model->hazard.span_count; i++)
        holds &= isfinite(spans[i].start) && isfinite(spans[i].log_rate) &&
                 isfinite(spans[i].slope) && spans[i].slope > 0 &&
                 (i == 0 ? spans[i].start == 0 : spans[i].start > spans[i - 1].start);
    return valid_if(holds);
}

bool has_intervals(const Model *model)
{
    return model->intervals.bin_count > 0;
}

void put_intervals(Writer *writer, const Model *model)
{
    const Intervals *intervals = &model->intervals;

    put_varint(writer, intervals->bin_count - 1);
    put_numbers(writer, intervals->edges, intervals->bin_count - 1);
    put_numbers(writer, intervals->quantiles, (size_t)intervals->bin_count * INTERVAL_KNOTS);
    put_numbers(writer, &intervals->reach, 1);
    put_numbers(writer, &intervals->floor, 1);
    put_numbers(writer, &intervals->ceiling, 1);
    put_varint(writer, intervals->starts_at_floor);
    put_tree_list(writer, model, intervals->trees, intervals->tree_count);
}

void take_intervals(Reader *reader, Model *model)
{
    Intervals *intervals = &model->intervals;

    intervals->bin_count = take_below(reader, MAX_FIELDS) + 1;
    intervals->edges = take_numbers(reader, intervals->bin_count - 1);
    intervals->quantiles = take_numbers(reader, (size_t)intervals->bin_count * INTERVAL_KNOTS);
    intervals->reach = take_one_number(reader);
    intervals->floor = take_one_number(reader);
    intervals->ceiling = take_one_number(reader);
    intervals->starts_at_floor = take_flag(reader);
    intervals->trees = take_tree_list(reader, model, &intervals->tree_count);
}

ModelStatus check_intervals(const Model *model)
{
    const Intervals *intervals = &model->intervals;
    const double *quantiles = intervals->quantiles;
    bool holds = objective_predicts_numbers(model->objective) && isfinite(intervals->reach) &&
                 intervals->reach > 0 && intervals->floor <= intervals->ceiling;

    for (int32_t i = 0; i < intervals->bin_count * INTERVAL_KNOTS; i++)
        holds &=
            isfinite(quantiles[i]) && (i % INTERVAL_KNOTS == 0 || quantiles[i] >= quantiles[i - 1]);
    return holds ? check_tree_list(model, intervals->trees, intervals->tree_count) : MODEL_INVALID;
}
