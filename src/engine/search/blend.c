/*
 * The blend is built greedily, as in Caruana's ensemble selection: each step adds a share of the
 * trial that lowers the held-out loss most, and a trial may get many. A step may choose among only
 * some of the trials, drawn at random, so that one which was lucky on these rows cannot take all.
 *
 * Raw scores are what is averaged, so the blend is simply all of its members' trees. Their sum is
 * then scaled by one more factor, which is small where there is little to learn.
 *
 * Rows are summed one after another in the order of their identities, which fixes every bit.
 */
#include "engine/search/blend.h"

#include "engine/support/memory.h"

#define STEPS 24

/*
 * With fewer judges, luck orders the trials more than merit does. A step then sees only a sixth of
 * them, and takes any whose own score is within this many times 1 / sqrt(judges) of the best.
 */
#define FEW_JUDGES 2000
#define LUCK 2.5

/* A step is left out if the best that it sees would raise the loss by more than this share. */
#define TOLERANCE 0.001

/* The factor is a whole number of units. */
#define UNITS_IN_ONE 20
#define MOST_FACTOR_UNITS 23

/* No sum over rows gives a ranking's loss, so its best few trials are simply averaged. */
#define RANKING_TRIALS 6

/* Arrays of scores are [judge][output]. */
typedef struct Blender {
    Search *search;
    int64_t rows; /* of the final fits */
    ScoringCost limit;
    int64_t score_count;
    double *starts; /* before any tree */

    /* So far. */
    double *moves; /* the sum over the shares of what their trees add */
    int32_t shares[MAX_TRIALS];
    int32_t share_count;
    int32_t member_count;
    ScoringCost cost;
    bool has_set[SET_COUNT];
} Blender;

static int32_t judge_count(const Search *search)
{
    return search->first_judge[search->masks.count];
}

/* A new array of the judges' scores after a trial's trees, or before them. */
static double *gather_scores(const Search *search, const SearchTrial *trial, bool before_trees)
{
    const Dataset *data = &search->data;
    const int64_t outputs = data->model->output_count;
    double *scores = ALLOCATE(double, judge_count(search) * outputs);

    for (int32_t fold = 0; fold < search->masks.count; fold++) {
        const Fit *fit = trial->trial.fits[fold];
        double *next = scores + search->first_judge[fold] * outputs;

        for (int64_t i = 0; i < fit->scored_count; i++)
            for (int64_t output = 0; output < outputs; output++)
                *next++ = before_trees ? start_of_row(data, fit, output, fit->scored_rows[i])
                                       : fit->scores[output * fit->scored_count + i];
    }
    return scores;
}

static double log_sum_exp(const double *scores, int32_t count)
{
    double greatest = scores[0];
    double sum = 0.0;

    for (int32_t i = 1; i < count; i++)
        greatest = GREATER(greatest, scores[i]);
    for (int32_t i = 0; i < count; i++)
        sum += bounded_exp(scores[i] - greatest);
    return greatest + portable_log(sum);
}

/* The caller's metric, unless that only counts or ranks rows, and is too coarse to blend by. */
static Loss blending_loss(const Search *search)
{
    const Model *model = search->data.model;
    const Metric asked = (Metric)search->trials->setting.parameters.metric;

    return loss_of(model->objective,
                   model->class_count > 0 ? objective_table[model->objective].metric : asked,
                   model->objective_parameter);
}

/* Of the shares so far and one more for `added`, unless that is NULL. */
static double blend_loss(const Blender *blender, const SearchTrial *added, double factor)
{
    const Search *search = blender->search;
    const Dataset *data = &search->data;
    const int32_t outputs = data->model->output_count;
    const Loss loss = blending_loss(search);
    const double scale = factor / (blender->share_count + (added != NULL));
    double *more = added ? gather_scores(search, added, false) : NULL;
    double scores[MAX_CLASSES] = {0};
    double sum = 0.0;

    for (int64_t i = 0, at = 0; i < judge_count(search); i++) {
        const int32_t row = search->judges[i];

        for (int32_t output = 0; output < outputs; output++, at++)
            scores[output] =
                blender->starts[at] +
                scale * (blender->moves[at] + (more ? more[at] - blender->starts[at] : 0.0));
        sum += row_weight(data, row) *
               (outputs > 1 ? log_sum_exp(scores, outputs) - scores[(int32_t)data->labels[row]]
                            : row_loss(loss, data->labels[row], scores[0]));
    }
    memory_release(more);
    return isnan(sum) ? INFINITY : sum;
}

Residuals find_residuals(const Search *search, const SearchTrial *trial)
{
    const Dataset *data = &search->data;
    const int32_t outputs = data->model->output_count;
    const Residuals residuals = {judge_count(search), search->judges,
                                 ALLOCATE(double, judge_count(search))};
    double *scores = gather_scores(search, trial, false);

    /* Among many classes, the residuals are those of being in an odd one. A ranking has none. */
    for (int64_t i = 0; data->queries.count == 0 && i < residuals.count; i++) {
        const double *own = scores + i * outputs;
        const double label = data->labels[residuals.rows[i]];

        if (outputs == 1) {
            residuals.values[i] =
                objective_derivatives(blending_loss(search), label, *own).gradient;
            continue;
        }

        const double total = log_sum_exp(own, outputs);
        for (int32_t output = 1; output < outputs; output += 2)
            residuals.values[i] += bounded_exp(own[output] - total) - (label == output);
    }
    memory_release(scores);
    return residuals;
}

/* With one more member of a trial. */
static ScoringCost cost_with(const Blender *blender, const SearchTrial *trial)
{
    const Search *search = blender->search;
    const FeatureSet set = trial->setting.features;
    const ScoringCost cost =
        cost_plus(blender->cost, cost_of_trees(&search->data, &trial->setting.parameters,
                                               rounds_for(trial, blender->rows)));

    if (set == SET_NONE || blender->has_set[set])
        return cost;
    return cost_plus(
        cost, cost_of_recipes(search->screened->recipes[set], kept_count(search->candidates)));
}

static bool has_room_for(const Blender *blender, const SearchTrial *trial)
{
    return blender->member_count < MOST_MEMBERS &&
           cost_is_within(cost_with(blender, trial), blender->limit);
}

static void add_member(Blender *blender, const SearchTrial *trial)
{
    blender->cost = cost_with(blender, trial);
    blender->has_set[trial->setting.features] = true;
    blender->member_count++;
}

static void add_share(Blender *blender, int32_t index)
{
    const SearchTrial *trial = &blender->search->trials[index];
    double *scores = gather_scores(blender->search, trial, false);

    if (blender->shares[index]++ == 0)
        add_member(blender, trial);
    blender->share_count++;
    for (int64_t i = 0; i < blender->score_count; i++)
        blender->moves[i] += scores[i] - blender->starts[i];
    memory_release(scores);
}

static double trial_loss(const SearchTrial *trial)
{
    const double loss = score_as_loss((Metric)trial->setting.parameters.metric, trial->score);

    return isnan(loss) ? INFINITY : loss;
}

static int32_t least_of(const double *losses, int32_t count)
{
    int32_t least = -1;

    for (int32_t i = 0; i < count; i++)
        if (!isnan(losses[i]) && (least < 0 || losses[i] < losses[least]))
            least = i;
    return least;
}

static bool is_among_best(const Search *search, const SearchTrial *trial)
{
    const double margin = 1 + LUCK / sqrt(judge_count(search));

    for (int32_t i = 0; i < search->count; i++)
        if (trial_loss(&search->trials[i]) * margin < trial_loss(trial))
            return false;
    return true;
}

/* The trial that should get the next share, or -1 if none may. */
static int32_t next_share(const Blender *blender, int32_t step)
{
    const Search *search = blender->search;
    const bool has_few = judge_count(search) < FEW_JUDGES;
    const bool sees_all = blender->share_count == 0 && (!has_few || step == STEPS - 1);
    const bool ranks = search->data.queries.count > 0;
    const int32_t parts = has_few ? 6 : 2;
    const uint64_t seed =
        hash_pair(~draw_seed(search->data.job->header.parameters.seed, DRAW_SEARCH),
                  (uint64_t)(step / parts));
    double losses[MAX_TRIALS];

#pragma omp parallel for schedule(dynamic)
    for (int32_t i = 0; i < search->count; i++) {
        const SearchTrial *trial = &search->trials[i];
        const bool is_drawn = sees_all || (hash_pair(seed, (uint64_t)i) + step) % parts == 0;

        if (trial->was_dropped || (blender->shares[i] == 0 && !has_room_for(blender, trial)))
            losses[i] = NAN;
        else if (ranks)
            losses[i] = blender->shares[i] == 0 && step < RANKING_TRIALS ? trial_loss(trial) : NAN;
        else
            losses[i] = is_drawn ? blend_loss(blender, trial, 1.0) : NAN;
    }

    const int32_t best = least_of(losses, search->count);
    if (best < 0 || ranks || sees_all || (has_few && is_among_best(search, &search->trials[best])))
        return best;
    return blender->share_count > 0 &&
                   losses[best] <= blend_loss(blender, NULL, 1.0) * (1 + TOLERANCE)
               ? best
               : -1;
}

/* For when even one member is over the limit. */
static int32_t cheapest_trial(const Blender *blender)
{
    const Search *search = blender->search;
    double costs[MAX_TRIALS];

    for (int32_t i = 0; i < search->count; i++)
        costs[i] =
            search->trials[i].was_dropped ? NAN : cost_with(blender, &search->trials[i]).alone;
    return least_of(costs, search->count);
}

static double best_factor(const Blender *blender)
{
    const Dataset *data = &blender->search->data;
    /* Under a split by time, a factor above 1 would stand in for a trend, and misjudge the past. */
    const int32_t count = data->split.times ? UNITS_IN_ONE : MOST_FACTOR_UNITS;
    double losses[MOST_FACTOR_UNITS];

    if (data->queries.count > 0)
        return 1.0;
#pragma omp parallel for schedule(dynamic)
    for (int32_t i = 0; i < count; i++)
        losses[i] = blend_loss(blender, NULL, (i + 1.0) / UNITS_IN_ONE);
    return (least_of(losses, count) + 1.0) / UNITS_IN_ONE;
}

/* Room that is left goes to more seeds for the heaviest members, which averages their noise away.
 */
static Blend list_members(Blender *blender, double factor)
{
    Search *search = blender->search;
    int32_t members[MAX_TRIALS];
    double keys[MAX_TRIALS];
    Blend blend = {0};

    for (int32_t i = 0; i < search->count; i++) {
        search->trials[i].weight = (double)blender->shares[i] / blender->share_count;
        members[i] = blender->shares[i] > 0;
    }
    for (int32_t next = 0; next >= 0;) {
        for (int32_t i = 0; i < search->count; i++)
            keys[i] = blender->shares[i] > members[i] && has_room_for(blender, &search->trials[i])
                          ? -search->trials[i].weight / members[i]
                          : NAN;
        next = least_of(keys, search->count);
        if (next >= 0) {
            add_member(blender, &search->trials[next]);
            members[next]++;
        }
    }

    for (int32_t i = 0; i < search->count; i++)
        keys[i] = members[i] > 0 ? -search->trials[i].weight : NAN;
    for (int32_t next; (next = least_of(keys, search->count)) >= 0; keys[next] = NAN) {
        for (int32_t copy = 0; copy < members[next]; copy++) {
            blend.trials[blend.count] = &search->trials[next];
            blend.weights[blend.count++] = factor * search->trials[next].weight / members[next];
        }
    }
    return blend;
}

Blend choose_blend(Search *search, int64_t rows, ScoringCost limit)
{
    const int64_t score_count = (int64_t)judge_count(search) * search->data.model->output_count;
    Blender blender = {search, rows, limit, score_count, .moves = ALLOCATE(double, score_count)};

    blender.starts = gather_scores(search, &search->trials[cheapest_trial(&blender)], true);
    for (int32_t step = 0; step < STEPS; step++) {
        const int32_t next = next_share(&blender, step);

        if (next >= 0)
            add_share(&blender, next);
    }
    if (blender.share_count == 0)
        add_share(&blender, cheapest_trial(&blender));

    const Blend blend = list_members(&blender, best_factor(&blender));
    memory_release(blender.starts);
    memory_release(blender.moves);
    return blend;
}

Blend choose_winner(Search *search)
{
    double losses[MAX_TRIALS];

    for (int32_t i = 0; i < search->count; i++)
        losses[i] = trial_loss(&search->trials[i]);

    SearchTrial *winner = &search->trials[least_of(losses, search->count)];
    winner->weight = 1.0;
    return (Blend){1, {winner}, {1.0}};
}
