#include "engine/search/sources.h"

#include "engine/support/memory.h"
#include "engine/support/sort.h"

/* The host keeps 8 bytes for each cell, and screening needs some 1,000 more for each row. */
#define MOST_ROWS (1 << 21)
#define MOST_CELLS (1 << 28)

#define DESCRIBED_ROWS 32768
#define MOST_DISCRETE_NUMBERS 64
#define LEAST_ROWS_A_VALUE 8

bool generates_features(const Dataset *data)
{
    const JobHeader *header = &data->job->header;

    /* A feature of two columns is an interaction, whatever the trees then do with it. */
    return header->parameters.effort == EFFORT_BEST && !header->search.keeps_columns &&
           !header->has_interactions && data->rows <= MOST_ROWS &&
           data->rows * header->field_count <= MOST_CELLS;
}

/* A generated feature has no direction, so a column that must keep one cannot be part of it. */
static bool may_be_source(const Dataset *data, int32_t field)
{
    const int32_t column = model_column_of_field(data->model, field);

    return data->job->fields[field].type != FIELD_ABSENT && !data->set_aside[field] &&
           data->job->constraints[column].monotone == 0 &&
           !has_vocabulary(data->model->columns[column].kind) &&
           data->model->columns[column].origin == 0;
}

static SourceField describe(const Dataset *data, const Sources *sources, int32_t field)
{
    const ModelColumn *column = model_part_of_field(data->model, field);
    uint64_t *sorted = ALLOCATE(uint64_t, sources->sample_rows);
    SourceField source = {.field = field,
                          .is_key = data->job->fields[field].type == FIELD_KEY,
                          .is_calendar_part =
                              is_time_kind(column->kind) && field > column->first_field,
                          .is_instant = is_time_kind(column->kind) && field == column->first_field};
    int32_t count = 0;

    for (int32_t i = 0; i < sources->sample_rows; i++) {
        const FieldValue value = sources->values[field][data->sample[data->shuffled[i]]];

        if (source.is_key ? value.key != CATEGORY_MISSING : !isnan(value.number))
            sorted[count++] = ordered_bits(value.key);
        source.zero_share += value.key == 0;
    }
    sort_keys(sorted, NULL, count);
    source.zero_share /= sources->sample_rows;
    source.distinct = (int32_t)count_distinct(sorted, count);
    if (!source.is_key && count > 0)
        source.spread =
            ordered_number(sorted[count - 1 - count / 100]) - ordered_number(sorted[count / 100]);
    memory_release(sorted);
    return source;
}

Sources sources_create(const Dataset *data)
{
    const int32_t field_count = data->job->header.field_count;
    Sources sources = {.fields = ALLOCATE(SourceField, field_count),
                       .values = ALLOCATE(FieldValue *, field_count),
                       .sample_rows = LESSER(data->sample_count, DESCRIBED_ROWS)};

    for (int32_t field = 0; field < field_count; field++) {
        if (!may_be_source(data, field))
            continue;
        sources.values[field] =
            (FieldValue *)store_field_bits(data->store, data->job->fields[field]);
        sources.fields[sources.count] = describe(data, &sources, field);
        sources.count += sources.fields[sources.count].distinct > 1;
    }
    return sources;
}

/* Assembling the model may change its number of fields, but not the job's. */
void sources_destroy(const Dataset *data, Sources *sources)
{
    for (int32_t field = 0; sources->values && field < data->job->header.field_count; field++)
        memory_release(sources->values[field]);
    memory_release((void *)sources->values);
    memory_release(sources->fields);
}

ModelFeature feature_of_sources(FeatureKind kind, const SourceField *const *inputs, int32_t count)
{
    ModelFeature feature = {.kind = kind, .input_count = count};

    for (int32_t i = 0; i < count; i++) {
        feature.inputs[i] = inputs[i]->field;
        feature.key_inputs |= inputs[i]->is_key << i;
    }
    return feature;
}

bool is_discrete(const Sources *sources, const SourceField *source)
{
    return source->is_key || (!source->is_instant && source->distinct <= MOST_DISCRETE_NUMBERS &&
                              source->distinct * LEAST_ROWS_A_VALUE <= sources->sample_rows);
}
