#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "train/enum_ranks.h"
#include "train/job_message.h"

/* An array column in which no element was found has no fields, and is not in the model. */
static bool is_model_column(const Input *input)
{
    return input->role == ROLE_FEATURE && input->field_count > 0;
}

static const char *role_name(const RowLayout *layout, Role role)
{
    for (int i = 0; i < layout->input_count; i++)
        if (layout->inputs[i].role == role)
            return layout->inputs[i].name;
    return NULL;
}

static void add_columns(Model *template, const JobRequest *job)
{
    const RowLayout *layout = job->layout;

    template->field_count = layout->field_count;
    template->columns = palloc(layout->input_count * sizeof(ModelColumn));
    template->features = palloc(layout->input_count * sizeof(ModelFeature));
    template->dictionaries = palloc(layout->input_count * sizeof(Dictionary));
    for (const Input *input = layout->inputs; input < layout->inputs + layout->input_count;
         input++) {
        if (!is_model_column(input))
            continue;
        template->columns[template->column_count++] = input_model_column(input);
        if (input->kind == COLUMN_CATEGORY &&
            job->options->constraints[input->column].monotone != 0)
            add_enum_ranks(template, input->first_field, input->type_id);
    }
}

/* The template only points at what others own, and is not to be destroyed. */
static Model make_template(const JobRequest *job)
{
    const RowLayout *layout = job->layout;
    Model template = {0};

    if (job->base != NULL)
        template = *job->base;
    else
        add_columns(&template, job);
    template.label = role_name(layout, ROLE_LABEL);
    template.weight = role_name(layout, ROLE_WEIGHT);
    template.offset = role_name(layout, ROLE_OFFSET);
    template.group = role_name(layout, ROLE_GROUP);
    template.event = role_name(layout, ROLE_EVENT);
    template.offset_is_exposure = job->options->offset_is_exposure;
    template.intervals = (Intervals){0};
    template.diagnosis = (Diagnosis){0};
    template.trial_count = 0;
    template.timezone = layout->timezone;
    template.given_options = options_canonical(job->options);
    return template;
}

static void append_fields(StringInfo message, const RowLayout *layout)
{
    const size_t bytes = (layout->field_count + ROLE_COUNT) * sizeof(Field);
    Field *fields = palloc0(bytes);

    for (int i = 0; i < layout->input_count; i++) {
        const Input *input = &layout->inputs[i];
        for (int index = 0; index < input->field_count; index++)
            fields[input->first_field + index] = input_field(input, index);
    }
    appendBinaryStringInfo(message, (const char *)fields, (int)bytes);
}

static void append_constraints(StringInfo message, const JobRequest *job)
{
    const RowLayout *layout = job->layout;

    for (const Input *input = layout->inputs; input < layout->inputs + layout->input_count;
         input++) {
        if (is_model_column(input)) {
            ColumnConstraint constraint = job->options->constraints[input->column];

            constraint.document = input->document;
            appendBinaryStringInfo(message, (const char *)&constraint, sizeof constraint);
        }
    }
}

/* Those of the model's columns, which they then name by its numbers. */
static StringInfo path_rules_of(const JobRequest *job)
{
    const RowLayout *layout = job->layout;
    StringInfo rules = makeStringInfo();
    const ListCell *cell;

    for (int32 i = 0, column = 0; i < layout->input_count; i++) {
        if (!is_model_column(&layout->inputs[i]))
            continue;
        foreach (cell, job->options->path_rules) {
            PathRule rule = *(const PathRule *)lfirst(cell);

            if (rule.column == layout->inputs[i].column) {
                rule.column = column;
                appendBinaryStringInfo(rules, (const char *)&rule, sizeof rule);
            }
        }
        column++;
    }
    return rules;
}

static JobHeader make_header(const JobRequest *job, const Model *template,
                             const StringInfoData *rules)
{
    const Options *options = job->options;
    const RowLayout *layout = job->layout;

    JobHeader header = {
        .parameters = options->parameters,
        .search = options->search,
        .outcomes = options->outcomes,
        .execution = job->execution,
        .row_bytes = layout->row_bytes,
        .field_count = layout->field_count,
        .column_count = template->column_count,
        .class_weight_count = list_length(options->class_weights),
        .path_rule_count = rules->len / (int32)sizeof(PathRule),
        .model_bytes = (int64)model_stored_size(template),
        .boolean_label = getBaseType(layout->inputs[layout->label].type_id) == BOOLOID,
        .has_interactions = options->has_interactions,
        .balance_classes = options->balance_classes,
        .has_positive_class = options->has_positive_class,
        .positive_class = options->positive_class,
        .expected_classes = options->expected_classes,
    };

    for (Role role = ROLE_LABEL; role < ROLE_COUNT; role++)
        if (role_name(layout, role) != NULL)
            strlcpy(header.role_names[role], role_name(layout, role), ROLE_NAME_BYTES);
    return header;
}

void job_send(const JobRequest *job, EngineLink *engine)
{
    const RowLayout *layout = job->layout;
    const Model template = make_template(job);
    const StringInfoData *rules = path_rules_of(job);
    const JobHeader header = make_header(job, &template, rules);
    StringInfoData message;
    ListCell *cell;

    initStringInfo(&message);
    appendBinaryStringInfo(&message, (const char *)&header, sizeof(header));
    append_fields(&message, layout);
    append_constraints(&message, job);
    foreach (cell, job->options->class_weights)
        appendBinaryStringInfo(&message, lfirst(cell), sizeof(ClassWeight));
    appendBinaryStringInfo(&message, rules->data, rules->len);

    enlargeStringInfo(&message, (int)header.model_bytes);
    model_store(&template, (uint8_t *)message.data + message.len);
    if (job->forecast != NULL)
        engine_send(engine, MESSAGE_FORECAST_PLAN, job->forecast, sizeof(ForecastPlan));
    engine_send(engine, job->is_early ? MESSAGE_EARLY_JOB : MESSAGE_JOB, message.data,
                message.len + header.model_bytes);
    pfree(message.data);
}
