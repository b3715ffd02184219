#include "engine/train/summary.h"

#include <inttypes.h>

#include "engine/boost/defaults.h"
#include "engine/data/arena.h"
#include "engine/support/memory.h"
#include "engine/support/text.h"
#include "model/feature.h"

/* With fewer rows of a class, a score is mostly luck. */
#define LEAST_CLASS_ROWS 20

/* Stopping at the best round gains about this many rows' worth of loss from noise alone. */
#define LUCKY_ROWS 4.0
#define LEAST_SKILL 0.002

/* Rows. With fewer, what a search gains is lost in the noise. */
#define LEAST_TO_SUGGEST 2000

static const char *const grower_names[] = {
    [GROWER_DEPTHWISE] = "depthwise",
    [GROWER_OBLIVIOUS] = "oblivious",
    [GROWER_LEAFWISE] = "leafwise",
};

static void append_choice(Text *json, const char *name, double value)
{
    text_append(json, ",\"%s\":", name);
    text_append_number(json, value, false);
}

/* Leaves the JSON object open. */
static Text describe_parameters(Parameters p)
{
    Text json = {0};

    text_append(&json, "{\"grower\":\"%s\"", grower_names[p.grower]);
    if (has_vector_leaves(&p))
        text_append(&json, ",\"multi_strategy\":\"multi_output_tree\"");
#define APPEND(type, name, minimum, maximum, usual, flags, aliases) \
    if ((flags)&DESCRIBED)                                          \
        append_choice(&json, #name, p.name);
    NUMERIC_PARAMETERS(APPEND)
#undef APPEND
    return json;
}

static const char *keep_object(Model *model, Text json)
{
    text_append(&json, "}");

    const char *kept = keep_text(model, json.chars);
    memory_release(json.chars);
    return kept;
}

/* A search's own choices are in its trials. Given back as options, they would narrow it. */
static void record_choices(Model *model, const TuningResult *tuned, const Search *search)
{
    const char *own_parameter = objective_table[model->objective].parameter.name;
    Parameters p = tuned->parameters;
    Text json = {0};

    p.n_estimators = tuned->ensemble.fits[0]->best_rounds;
    if (search->count > 0)
        text_append(&json, "{\"trials\":%d", search->count);
    else
        json = describe_parameters(p);
    if (own_parameter)
        append_choice(&json, own_parameter, model->objective_parameter);
    model->chosen_options = keep_object(model, json);
}

static void record_trials(const Dataset *data, const Search *search)
{
    static const char *const set_names[SET_COUNT] = {[SET_FEW] = "few",
                                                     [SET_MIXED] = "mixed",
                                                     [SET_NUMBERS] = "numbers",
                                                     [SET_CROSSES] = "crosses"};
    Model *model = data->model;

    model->trial_count = search->count;
    model->trials = KEEP(model, TrialRecord, search->count);
    for (int32_t i = 0; i < search->count; i++) {
        const SearchTrial *trial = &search->trials[i];
        Parameters p = trial->setting.parameters;

        p.n_estimators = rounds_for(trial, data->training_rows);

        Text json = describe_parameters(p);
        if (trial->setting.features != SET_NONE)
            text_append(&json, ",\"generated\":\"%s\"", set_names[trial->setting.features]);
        model->trials[i] = (TrialRecord){keep_object(model, json), trial->score, trial->weight};
    }
}

void describe_device(Text *text, const Execution *execution)
{
    if (!execution->on_gpu) {
        text_append(text, "the CPU");
        return;
    }
    text_append(text, execution->shard_count > 1 ? "GPUs " : "GPU ");
    for (int32_t i = 0; i < execution->shard_count; i++)
        text_append(text, "%s%d", i > 0 ? ", " : "", execution->device_ids[i]);
}

/* The findings that do not ask for anything end the notice, and the first one's remedy is its hint.
 */
static void send_notice(Text text, const Findings *findings, const char *last_hint)
{
    const char *hint = NULL;

    for (int32_t i = 0; i < findings->count; i++)
        if (!findings->asks_to_act[i]) {
            text_append(&text, "; %s", findings->items[i].message);
            hint = hint ? hint : findings->items[i].remedy;
        }
    log_message(LOG_LEVEL_NOTICE, text.chars, hint ? hint : last_hint);
    memory_release(text.chars);

    for (int32_t i = 0; i < findings->count; i++)
        if (findings->asks_to_act[i])
            log_message(LOG_LEVEL_WARNING, findings->items[i].message, findings->items[i].remedy);
}

static void describe_search(Text *text, const Model *model, const Search *search)
{
    int32_t chosen = 0;
    int32_t last = 0;
    int32_t generated = 0;

    for (int32_t i = 0; i < search->count; i++) {
        chosen += search->trials[i].weight > 0.0;
        last = search->trials[i].weight > 0.0 ? i + 1 : last;
    }
    for (int32_t i = 0; i < model->feature_count; i++)
        generated += feature_is_generated(&model->features[i]);
    if (chosen > 1)
        text_append(text, "; blended %d of %d trials", chosen, search->count);
    else
        text_append(text, "; chose trial %d of %d", last, search->count);
    if (generated > 0)
        text_append(text, ", with %d generated feature%s", generated, generated == 1 ? "" : "s");
}

static bool has_skill(const Validation *validation, const TuningResult *tuned)
{
    const double rarer = (double)LESSER(tuned->class_rows[0], tuned->class_rows[1]);

    if (validation->metric == METRIC_AUC)
        return validation->score > tuned->baseline + 0.75 / sqrt(rarer);

    const double loss = score_as_loss(validation->metric, validation->score);
    const double constant = score_as_loss(validation->metric, tuned->baseline);
    return loss < constant * (1.0 - LEAST_SKILL - LUCKY_ROWS / (double)validation->rows);
}

/* Generated features pay most where columns act together, and the trees are slow to find how. */
static const char *suggest_best(const Dataset *data, const TuningResult *tuned)
{
    const Parameters *p = &tuned->parameters;
    int32_t many_valued = 0;

    if (!is_automatic(data) || data->job->header.parameters.effort != UNSET || data->continues ||
        data->job->header.search.axis_count > 0 || data->job->header.has_interactions ||
        data->rows < LEAST_TO_SUGGEST || fits_once(data) || !tuned->validation.method ||
        !has_skill(&tuned->validation, tuned))
        return NULL;
    for (int32_t i = 0; i < data->category_count; i++)
        many_valued += data->categories[i].code_count > FEW_CATEGORIES + 1;
    if (many_valued >= 2)
        return "Several columns have many values, so {\"effort\": \"best\"}, which crosses them, "
               "is likely to do better. It takes about 12 times as long.";
    if (p->max_depth > 6 && data->job->header.parameters.max_depth == UNSET)
        return "Deep trees did best, so {\"effort\": \"best\"}, which combines columns, is likely "
               "to do better. It takes about 12 times as long.";
    return NULL;
}

static void announce(const Dataset *data, const TuningResult *tuned, const Search *search,
                     const Findings *findings)
{
    const Model *model = data->model;
    const Parameters *p = &tuned->parameters;
    const int32_t rounds = tuned->ensemble.fits[0]->best_rounds;
    const Validation *validation = &model->validation;
    Text text = {0};

    text_append(&text, "trained objective \"%s\"", objective_table[model->objective].name);
    if (model->objective == OBJECTIVE_BINARY)
        text_append(&text, " with positive class \"%s\"", model->classes[1]);
    if (model->objective == OBJECTIVE_MULTICLASS)
        text_append(&text, " with %d classes", model->class_count);
    text_append(&text, " on %" PRId64 " row%s and %d feature%s, using ", model->rows,
                model->rows == 1 ? "" : "s", model->column_count,
                model->column_count == 1 ? "" : "s");
    describe_device(&text, &data->job->header.execution);

    if (search->count > 0)
        describe_search(&text, model, search);
    else if (is_automatic(data))
        text_append(&text, "; chose %d rounds of %s trees%s at learning rate %g", rounds,
                    grower_names[p->grower], has_vector_leaves(p) ? " with vector leaves" : "",
                    p->learning_rate);
    else if (rounds != p->n_estimators)
        text_append(&text, "; ended at round %d", rounds);
    if (validation->method)
        text_append(&text, "; %s %.4g (a constant gets %.4g)",
                    metric_table[validation->metric].name, validation->score, tuned->baseline);
    if (validation->method && model->rows < data->rows)
        text_append(&text, " on %" PRId64 " held-out rows", validation->rows);
    else if (validation->method)
        text_append(&text, " in validation, before the final fit");
    send_notice(text, findings, suggest_best(data, tuned));
}

static void judge_score(const Dataset *data, const TuningResult *tuned, Findings *findings)
{
    const Model *model = data->model;
    const Validation *validation = &model->validation;
    const int rarer = tuned->class_rows[1] <= tuned->class_rows[0];
    const int64_t rows = tuned->class_rows[rarer];

    if (tuned->class_rows[!rarer] > 0 && rows < LEAST_CLASS_ROWS)
        findings_add(findings, ASKS_TO_ACT, "few_positives", model->label,
                     findings_text(findings,
                                   "only %" PRId64 " of the rows that were held out %s class "
                                   "\"%s\", which is too few to judge the model by",
                                   rows, rows == 1 ? "has" : "have", model->classes[rarer]),
                     "Do not rely on its score. Train on more rows of that class, such as those of "
                     "a longer period.");
    else if (validation->method && !has_skill(validation, tuned))
        findings_add(findings, ASKS_TO_ACT, "no_skill", NULL,
                     findings_text(
                         findings,
                         "the model is not clearly better than a constant on held-out rows: %s is "
                         "%.4g, and a constant gets %.4g",
                         metric_table[validation->metric].name, validation->score, tuned->baseline),
                     "Do not rely on its predictions. Check the label, and add columns that bear "
                     "on it, or more rows.");
}

/* The caller's own hold-out is what the score is of, whatever else was found. */
static void record_diagnosis(const Dataset *data, const TuningResult *tuned,
                             const Findings *findings)
{
    const JobHeader *header = &data->job->header;
    const char *named = header->role_names[ROLE_HOLD_OUT];
    Model *model = data->model;
    const char *by = !data->validation                            ? data->split.by
                     : header->parameters.hold_out == HOLD_OUT_BY ? named
                                                                  : NULL;
    const char *latest = !data->validation                                ? data->split.latest
                         : header->parameters.hold_out == HOLD_OUT_LATEST ? named
                                                                          : NULL;

    model->diagnosis = (Diagnosis){
        .has_baseline = model->validation.method != NULL,
        .baseline = tuned->baseline,
        .split_by = by ? keep_text(model, by) : NULL,
        .split_latest = latest ? keep_text(model, latest) : NULL,
        .finding_count = findings->count,
        .findings = keep_longer(model, findings->items, findings->count, 0, sizeof(Finding)),
    };
}

void summarise(Dataset *data, const TuningResult *tuned, const Search *search, Findings *findings)
{
    record_choices(data->model, tuned, search);
    record_trials(data, search);
    judge_score(data, tuned, findings);
    record_diagnosis(data, tuned, findings);
    if (data->job->header.parameters.early_stopping_rounds > 0 && !is_automatic(data) &&
        !data->model->validation.method)
        log_message(LOG_LEVEL_NOTICE,
                    "option \"early_stopping_rounds\" was ignored, since no rows were held out",
                    "Add \"validation\": 0.2, or leave out \"n_estimators\".");
    announce(data, tuned, search, findings);
}

void summarise_folds(const Dataset *data, const FoldScores *scores, const Findings *findings)
{
    const int32_t asked = data->job->header.search.folds;
    Text text = {0};

    text_append(&text, "cross-validated objective \"%s\" on %" PRId64 " rows in %d fold%s",
                objective_table[data->model->objective].name, data->rows, scores->count,
                scores->count == 1 ? "" : "s");
    if (scores->count < (asked > 0 ? asked : USUAL_FOLDS))
        text_append(&text, ", since the split gives no more");
    text_append(&text, ", using ");
    describe_device(&text, &data->job->header.execution);
    send_notice(text, findings, NULL);
}
