/*
 * A probe is a whole small job: it bins a sample and boosts on it with the usual code, always on
 * the CPU, where it needs none of the GPU's memory. Its size is bounded whatever the table's is.
 * Each question takes a few folds, which run side by side, one on each thread.
 *
 * Two kinds of hold-out cannot be compared on different rows, since some rows are simply harder. So
 * a fold's held-out rows are halved. One half is judged twice: by a fit that has the other half
 * among its rows, as a random hold-out would, and by one that has not.
 */
#include "engine/diagnose/probe.h"

#include "engine/boost/defaults.h"
#include "engine/boost/scheduler.h"
#include "engine/data/arena.h"
#include "engine/data/binning.h"
#include "engine/data/hold_out.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"
#include "engine/support/threads.h"

#define LEAST_ROWS 100
#define MOST_ROWS_PROBED 32768
#define MOST_CELLS (1 << 19)
#define MOST_FIELDS 64
#define MOST_SAMPLE_BYTES (32 * MEGABYTE)

/*
 * With fewer rows, chance is too large a part of one half's loss, and each half is judged in turn.
 */
#define FEW_ROWS 8192

/* More classes are merged, which keeps whatever can be memorised of them. */
#define MOST_CLASSES 4

/* The windows reach back far enough to take in the turn of a year, if the table has two. */
#define FOLDS 4
#define FOLD_SHARE 0.15

/* About the most that one probe needs. */
#define PROBE_BYTES (48 * MEGABYTE)

struct Prober {
    const Dataset *data;
    Objective objective;
    Field *fields; /* of the rows below: the job's, with the roles and some features absent */
    Texts *texts;  /* their keys, without texts */

    Sample sample;
    RawRows rows;
    uint64_t *groups;
    uint64_t *units; /* rows that a random hold-out keeps together */
    double *times;
    Fold folds[FOLDS];
    int32_t fold_count;
};

/* What a probe does with a fold's held-out rows, and which fields it goes without. */
typedef struct Variant {
    bool halves;
    uint64_t other_half; /* 0 or 1: the one that is not judged */
    bool is_familiar;    /* the other half is trained on, rather than unused */
    const bool *set_aside;
} Variant;

#define MOST_VARIANTS 4

typedef struct Score {
    double loss;
    double constant;
    int64_t rows;
} Score;

static int32_t choose_fields(Prober *prober, const Survey *survey, const bool *wanted)
{
    const int32_t count = prober->data->job->header.field_count;
    uint64_t *keys = ALLOCATE(uint64_t, count);
    int32_t *order = ALLOCATE(int32_t, count);

    for (int32_t field = 0; field < count; field++) {
        keys[field] =
            ordered_bits(double_bits(wanted[field] ? -2.0 : -survey->fields[field].label_trend));
        order[field] = field;
    }
    sort_keys(keys, order, count);

    prober->fields = ALLOCATE(Field, count + ROLE_COUNT);
    for (int32_t i = 0; i < LESSER(count, MOST_FIELDS); i++) {
        const bool is_key = prober->data->job->fields[order[i]].type == FIELD_KEY;
        prober->fields[order[i]] =
            (Field){.type = is_key ? FIELD_KEY : FIELD_DOUBLE, .offset = i * 8};
    }
    memory_release(order);
    memory_release(keys);
    return LESSER(count, MOST_FIELDS);
}

static void pack_rows(Prober *prober, int32_t kept_fields)
{
    const Job *job = prober->data->job;
    const Sample *sample = &prober->sample;

    prober->rows = (RawRows){memory_allocate(sample->count, kept_fields * INT64_C(8)),
                             sample->count, kept_fields * 8};
    prober->texts = ALLOCATE(Texts, job->header.field_count);
#pragma omp parallel for schedule(dynamic) num_threads(survey_threads(sample->count, kept_fields))
    for (int32_t field = 0; field < job->header.field_count; field++) {
        const Field packed = prober->fields[field];

        for (int32_t i = 0; packed.type != FIELD_ABSENT && i < sample->count; i++) {
            const uint64_t bits = field_bits(sample->raw[i], job->fields[field]);

            *(uint64_t *)(raw_row(prober->rows, i) + packed.offset) = bits;
            if (packed.type == FIELD_KEY && bits != CATEGORY_MISSING)
                texts_add(&prober->texts[field], bits, "", 0);
        }
    }
}

/* Copies and queries are always one unit, so that they are never taken for anything else. */
static void find_units(Prober *prober, ProbeKind kind)
{
    const Dataset *data = prober->data;
    const Sample *sample = &prober->sample;
    const Field query = role_field(data->job, ROLE_GROUP);

    prober->groups = ALLOCATE(uint64_t, sample->count);
    prober->units = ALLOCATE(uint64_t, sample->count);
    for (int32_t i = 0; i < sample->count; i++) {
        const uint64_t *groups = data->split.groups ? data->split.groups : data->identities;

        prober->groups[i] = query.type != FIELD_ABSENT && !data->split.groups
                                ? hash_mix(field_bits(sample->raw[i], query))
                                : groups[sample->rows[i]];
        prober->units[i] = kind == PROBE_LATEST ? prober->groups[i]
                           : data->split.copies ? data->split.copies[sample->rows[i]]
                                                : data->identities[sample->rows[i]];
    }
}

Prober *prober_create(const Dataset *data, const Survey *survey, ProbeKind kind, const bool *wanted)
{
    Prober *prober = ALLOCATE(Prober, 1);

    prober->data = data;
    prober->objective = data->queries.count > 0 ? OBJECTIVE_REGRESSION : data->model->objective;

    const int32_t kept_fields = choose_fields(prober, survey, wanted);
    const int64_t fitting =
        LESSER(MOST_CELLS / kept_fields, MOST_SAMPLE_BYTES / data->job->header.row_bytes);
    prober->sample = sample_groups(data, (int32_t)LESSER(fitting, MOST_ROWS_PROBED));
    pack_rows(prober, kept_fields);
    find_units(prober, kind);

    if (kind == PROBE_LATEST) {
        prober->times = sample_values(&prober->sample, data->split.times);
        prober->fold_count = time_windows(data->split.times, prober->sample.rows,
                                          prober->sample.count, FOLD_SHARE, FOLDS, prober->folds);
    }
    for (; kind == PROBE_GROUPS && prober->fold_count < FOLDS; prober->fold_count++) {
        const double from = (double)prober->fold_count / FOLDS;
        prober->folds[prober->fold_count] = (Fold){from, from + 1.0 / FOLDS, NAN, NAN};
    }
    if (prober->sample.count >= LEAST_ROWS && prober->fold_count > 0)
        return prober;
    prober_destroy(prober);
    return NULL;
}

void prober_destroy(Prober *prober)
{
    for (int32_t field = 0; field < prober->data->job->header.field_count; field++)
        texts_clear(&prober->texts[field]);
    memory_release(prober->texts);
    memory_release(prober->fields);
    memory_release(prober->rows.bytes);
    memory_release(prober->groups);
    memory_release(prober->units);
    memory_release(prober->times);
    sample_release(&prober->sample);
    memory_release(prober);
}

static uint8_t *draw_mask(const Prober *prober, Fold fold, Variant variant)
{
    const uint64_t seed = draw_seed(prober->data->job->header.parameters.seed, DRAW_PROBE);
    const int32_t count = prober->sample.count;
    uint8_t *mask = ALLOCATE(uint8_t, count);
    double sizes[SIDE_UNUSED + 1] = {0};

    for (int32_t i = 0; i < count; i++) {
        mask[i] = fold_side(fold, hash_fraction(hash_pair(seed, prober->groups[i])),
                            prober->times ? prober->times[i] : NAN);
        sizes[mask[i]]++;
    }

    /* The familiar fit gives up as many rows as it gains, or it would win by their number. */
    const double given_up =
        LESSER(sizes[SIDE_HELD_OUT] / 2 / GREATER(sizes[SIDE_TRAINING], 1.0), 0.5);
    for (int32_t i = 0; variant.halves && i < count; i++) {
        if (mask[i] == SIDE_HELD_OUT &&
            hash_pair(~seed, prober->units[i]) % 2 == variant.other_half)
            mask[i] = variant.is_familiar ? SIDE_TRAINING : SIDE_UNUSED;
        else if (mask[i] == SIDE_TRAINING && variant.is_familiar &&
                 hash_fraction(hash_pair(~seed, prober->groups[i])) < given_up)
            mask[i] = SIDE_UNUSED;
    }
    return mask;
}

static Parameters probe_parameters(const Dataset *data)
{
    Parameters parameters = parameters_unset();

    parameters.seed = data->job->header.parameters.seed;
    parameters.n_estimators = 80;
    parameters.early_stopping_rounds = 8;
    parameters.learning_rate = 0.25;
    parameters.max_depth = 5;
    parameters.max_bin = 128;
    parameters.min_samples_leaf = 5;
    return parameters;
}

static void fill_dataset(const Prober *prober, Dataset *probe, const uint64_t *groups)
{
    const Dataset *data = prober->data;
    const Sample *sample = &prober->sample;
    const size_t words = (size_t)sample->count * sizeof(uint64_t);

    probe->group = group_create(&(Execution){.shard_count = 1});
    probe->store = store_create(probe->group, prober->rows.row_bytes, (Field){0},
                                &probe->job->header.execution.temp_space);
    store_append(probe->store, prober->rows.bytes, prober->rows.count);
    probe->rows = store_close(probe->store);

    probe->labels = sample_values(sample, data->labels);
    probe->weights = data->weights ? sample_values(sample, data->weights) : NULL;
    probe->base_margin = probe->offsets =
        data->offsets ? sample_values(sample, data->offsets) : NULL;
    probe->hessian_unit = data->hessian_unit;
    probe->split.groups = memcpy(ALLOCATE(uint64_t, sample->count), groups, words);
    probe->identities = ALLOCATE(uint64_t, sample->count);
    probe->sample = ALLOCATE(int32_t, sample->count);
    for (int32_t i = 0; i < sample->count; i++) {
        probe->identities[i] = data->identities[sample->rows[i]];
        if (probe->model->output_count > 1)
            probe->labels[i] = (int32_t)probe->labels[i] % MOST_CLASSES;
        if (trains(probe->validation, i))
            probe->sample[probe->sample_count++] = i;
    }
    probe->training_rows = probe->sample_count;
    probe->raw_sample = store_gather(probe->store, probe->sample, probe->sample_count);
}

static Model *probe_model(const Prober *prober)
{
    const Model *like = prober->data->model;
    Model *model = model_create();

    if (!model)
        fail(FAILURE_MEMORY, NULL, "there is no memory to try out the rows");
    model->objective = prober->objective;
    model->objective_parameter = like->objective_parameter;
    model->class_count = LESSER(like->class_count, MOST_CLASSES);
    model->output_count = LESSER(like->output_count, MOST_CLASSES);
    model->columns = like->columns;
    model->column_count = like->column_count;
    model->field_count = like->field_count;
    return model;
}

/* As a mean loss, and never more than a constant's, which a fit can always stop at. */
static Score boost_probe(Dataset *probe)
{
    const Parameters parameters = default_parameters(probe, NULL);

    find_features(probe, parameters.max_bin);
    bin_rows(probe, &parameters);
    transpose_shared_bins(probe);

    Fit *fit = fit_create(&parameters, probe->validation);
    fit->least_progress = 1e-3;
    fit_run_alone(probe, fit);

    Score score = {LESSER(fit->history[SIDE_HELD_OUT][fit->best_rounds - 1], fit->first_score),
                   fit->first_score, fit->start.rows[SIDE_HELD_OUT]};

    if (parameters.metric == METRIC_RMSE) {
        score.loss *= score.loss;
        score.constant *= score.constant;
    }
    fit_destroy(fit);
    return score;
}

static Score run_probe(const Prober *prober, Fold fold, Variant variant)
{
    const JobHeader *header = &prober->data->job->header;
    Field *fields = ALLOCATE(Field, header->field_count + ROLE_COUNT);
    ColumnConstraint *constraints = ALLOCATE(ColumnConstraint, header->column_count);
    const Job job = {.header = {.parameters = probe_parameters(prober->data),
                                .field_count = header->field_count},
                     .fields = fields,
                     .constraints = constraints,
                     .model = probe_model(prober)};
    Dataset probe = {.job = &job,
                     .model = job.model,
                     .texts = prober->texts,
                     .validation = draw_mask(prober, fold, variant),
                     .set_aside = ALLOCATE(bool, header->field_count)};
    Score score = {0};
    bool has_features = false;

    for (int32_t field = 0; field < header->field_count; field++) {
        fields[field] = variant.set_aside[field] ? (Field){0} : prober->fields[field];
        has_features |= fields[field].type != FIELD_ABSENT;
    }

    /* A fit needs some feature, even where only its constant is wanted. */
    if (!has_features)
        memcpy(fields, prober->fields, (size_t)header->field_count * sizeof *fields);
    fill_dataset(prober, &probe, variant.halves ? prober->units : prober->groups);
    if (sides_with_weight(&probe, probe.validation) == BOTH_SIDES)
        score = boost_probe(&probe);
    if (!has_features)
        score.loss = score.constant;

    dataset_release(&probe);
    model_destroy(job.model);
    memory_release(constraints);
    memory_release(fields);
    return score;
}

static int probe_threads(void)
{
    return threads_within(memory_available(), PROBE_BYTES);
}

/* Gives each variant's sum over the folds. */
static void run_probes(const Prober *prober, const Variant *variants, int32_t variant_count,
                       Score *totals)
{
    const int32_t count = variant_count * prober->fold_count;
    Score scores[MOST_VARIANTS * FOLDS];

    INVARIANT(variant_count <= MOST_VARIANTS);
#pragma omp parallel for schedule(dynamic) num_threads(probe_threads())
    for (int32_t i = 0; i < count; i++)
        scores[i] =
            run_probe(prober, prober->folds[i / variant_count], variants[i % variant_count]);

    for (int32_t i = 0; i < count; i++) {
        Score *total = &totals[i % variant_count];

        total->loss += scores[i].loss * (double)scores[i].rows;
        total->constant += scores[i].constant * (double)scores[i].rows;
        total->rows += scores[i].rows;
    }
}

Difficulty probe_difficulty(const Prober *prober, const bool *set_aside)
{
    const Variant variants[MOST_VARIANTS] = {{true, 0, true, set_aside},
                                             {true, 0, false, set_aside},
                                             {true, 1, true, set_aside},
                                             {true, 1, false, set_aside}};
    Score totals[MOST_VARIANTS] = {0};

    run_probes(prober, variants, prober->sample.count < FEW_ROWS ? 4 : 2, totals);
    return (Difficulty){totals[0].loss + totals[2].loss, totals[1].loss + totals[3].loss,
                        totals[1].constant + totals[3].constant};
}

double probe_noise(const Prober *prober)
{
    return 1.0 / sqrt(prober->sample.count);
}

double probe_loss(const Prober *prober, const bool *set_aside)
{
    Score total = {0};

    run_probes(prober, &(Variant){.set_aside = set_aside}, 1, &total);
    return total.loss;
}

static void mark_suspect(const Prober *prober, Suspects suspects, int32_t suspect, bool aside,
                         bool *set_aside)
{
    for (int32_t field = 0; field < prober->data->job->header.field_count; field++)
        if (suspects.of_field[field] == suspect)
            set_aside[field] = aside;
}

/*
 * Finds the loss with suspect `first` let in, or with none if that is 0. Threads that would be idle
 * do the same for the next suspects that are still out, in case the first stays out too.
 */
static void try_suspects(const Prober *prober, Suspects suspects, int32_t first, const bool *is_in,
                         const bool *set_aside, double *losses)
{
    const int32_t field_count = prober->data->job->header.field_count;
    const int32_t most = LESSER(GREATER(probe_threads() / prober->fold_count, 1), MOST_VARIANTS);
    bool *masks = ALLOCATE(bool, most *field_count);
    Variant variants[MOST_VARIANTS];
    Score totals[MOST_VARIANTS] = {0};
    int32_t tried[MOST_VARIANTS];
    int32_t count = 0;

    for (int32_t suspect = first; suspect <= suspects.count && count < most; suspect++) {
        if (is_in[suspect])
            continue;

        bool *mask = memcpy(masks + count * field_count, set_aside, (size_t)field_count);
        if (suspect > 0)
            mark_suspect(prober, suspects, suspect, false, mask);
        variants[count] = (Variant){.set_aside = mask};
        tried[count++] = suspect;
    }
    run_probes(prober, variants, count, totals);
    for (int32_t i = 0; i < count; i++)
        losses[tried[i]] = totals[i].loss;
    memory_release(masks);
}

static void forget_losses(Suspects suspects, double *losses)
{
    for (int32_t suspect = 0; suspect <= suspects.count; suspect++)
        losses[suspect] = NAN;
}

/* One that fails alone may help beside another, so each is tried again after any is let in. */
double probe_suspects(const Prober *prober, Suspects suspects, double margin, bool *set_aside)
{
    bool *is_in = ALLOCATE(bool, suspects.count + 1);
    double *losses = ALLOCATE(double, suspects.count + 1);

    for (int32_t suspect = 1; suspect <= suspects.count; suspect++)
        mark_suspect(prober, suspects, suspect, true, set_aside);
    forget_losses(suspects, losses);
    try_suspects(prober, suspects, 0, is_in, set_aside, losses);

    double best = losses[0];
    for (int32_t turn = 0, last_turn = suspects.count; turn < last_turn; turn++) {
        const int32_t suspect = turn % suspects.count + 1;

        if (is_in[suspect])
            continue;
        if (isnan(losses[suspect]))
            try_suspects(prober, suspects, suspect, is_in, set_aside, losses);
        if (losses[suspect] < best * (1.0 - margin)) {
            is_in[suspect] = true;
            mark_suspect(prober, suspects, suspect, false, set_aside);
            best = losses[suspect];
            last_turn = LESSER(turn + suspects.count, 2 * suspects.count);
            forget_losses(suspects, losses);
        }
    }
    memory_release(losses);
    memory_release(is_in);
    return best;
}
