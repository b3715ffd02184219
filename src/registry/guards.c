/*
 * A broken load spoils the held-out rows too, so a comparison on them cannot see it: on shuffled
 * labels a challenger that has learnt nothing beats the live model, which is confidently wrong.
 * Nor does a higher loss prove a fault, since a busy season has one too. So each guard looks for
 * the mark that one kind of fault leaves on the rows, by comparing two surveys (survey.c).
 *
 * Three things keep them quiet on sound rows:
 *
 * - A change counts only beyond its sampling error.
 * - Rows that were there before should not have changed, but added ones may belong to another
 *   season. So the whole table may move by more the more of it is new, and added rows must be far
 *   from both the whole table and the rows that were added the time before.
 * - They are one-sided. Fewer copies, fewer NULLs, more skill and the end of a leak are repairs,
 *   so a bad earlier survey does not lock good rows out.
 *
 * A figure that a survey lacks is NaN. Each test is written to be false then.
 */
#include "postgres.h"

#include <math.h>

#include "common/utf8.h"
#include "registry/guards.h"

/* Standard errors. Many tests run every night, so each must almost never fire by chance. */
#define SIGNIFICANT 3.5

/* With fewer added rows, they are judged on a later night, together with that night's. */
#define FEWEST_ADDED_ROWS 20

/* The most by which a season is taken to scale a column. */
#define SEASONAL_FACTOR 7

/* A column's strength from which it all but gives the label away. */
#define TELLING 0.95

/* Divided by the rows, it is five or more standard errors of a useless column's strength. */
#define STRENGTH_BY_CHANCE 50

/* A survey has been borne out once this many runs in a row have found the source sound. */
#define TRUSTED_AGE 3

typedef struct Evidence {
    const Survey *now;
    const Survey *earlier;
    double tolerance;
    double leeway;   /* 1 at the usual tolerance; it widens the limits that are no shares */
    double turnover; /* the share of the rows that are new, as far as can be told */
    bool has_added;
} Evidence;

/* One column, in each of the summaries. The last two may be NULL. */
typedef struct ColumnHistory {
    const char *name; /* in the server's encoding */
    const ColumnSummary *now;
    const ColumnSummary *earlier;
    const ColumnSummary *added;
    const ColumnSummary *added_earlier;
} ColumnHistory;

typedef const char *ColumnGuard(const Evidence *evidence, const ColumnHistory *column);

static double repeated(const Copies *copies)
{
    return copies->distinct - copies->once;
}

bool guards_copies_were_removed(const Survey *now, const Survey *earlier)
{
    const double had = repeated(&earlier->copies) / earlier->copies.distinct;

    return had > 2 * repeated(&now->copies) / now->copies.distinct + 0.01;
}

static const char *find_partial_load(const Evidence *evidence)
{
    const Survey *now = evidence->now;
    const Survey *earlier = evidence->earlier;
    const double least = 1 - evidence->tolerance;

    if (!(now->rows < least * earlier->rows) ||
        (guards_copies_were_removed(now, earlier) &&
         now->copies.distinct >= least * earlier->copies.distinct))
        return NULL;
    return psprintf("the source has %.0f rows with a label, where it had %.0f; check that the load "
                    "was complete",
                    now->rows, earlier->rows);
}

/*
 * Counts the different rows that occur more than once. By chance that grows at most with the square
 * of the rows, from those that occurred twice, or in step with them where each day has its own.
 */
static const char *find_new_copies(const Evidence *evidence)
{
    const Survey *now = evidence->now;
    const Survey *earlier = evidence->earlier;
    const double added = fmax(now->rows - earlier->rows, evidence->turnover * now->rows);
    const double growth = added / earlier->rows;
    const double had = repeated(&earlier->copies);
    const double by_growth = 2 * growth * fmax(had, (earlier->copies.twice + 1) * (2 + growth));
    const double by_chance = SIGNIFICANT * sqrt((2 * had + 3) / now->copies.share) + 0.05 * had;
    const double more = repeated(&now->copies) - had;
    const double copies = now->rows - now->copies.distinct;

    /* Copies that came without new rows were made by updates. */
    if (now->content_columns != earlier->content_columns || !(added > more / 2) ||
        !(more > evidence->leeway * fmax(by_growth + by_chance, 0.1 * added)))
        return NULL;
    return psprintf("%.0f rows are copies of others, where %.0f were; check that no load ran twice",
                    copies, earlier->rows - earlier->copies.distinct);
}

/* Where rows have few values, copies are natural. But about half should occur an odd time. */
static const char *find_doubled_table(const Evidence *evidence)
{
    const Copies *now = &evidence->now->copies;
    const Copies *earlier = &evidence->earlier->copies;
    const double error = 0.5 / sqrt(now->distinct * now->share);

    if (!(evidence->now->rows > (1 + 2 * evidence->tolerance) * evidence->earlier->rows) ||
        !(now->odd / now->distinct < fmin(0.25, 0.5 - SIGNIFICANT * error)) ||
        earlier->odd / earlier->distinct < 0.4)
        return NULL;
    return "nearly every row is in the source twice; check that no load ran twice";
}

/* Some columns are filled in only later, so added rows are held to those of the last time. */
static bool added_rows_lack_values(const Evidence *evidence, const ColumnHistory *column)
{
    double usual = column->earlier->null_rate > 0 ? 1 : 0;

    if (column->added_earlier != NULL)
        usual = fmax(column->added_earlier->null_rate, column->earlier->null_rate);
    return column->added != NULL && column->added->null_rate - usual > 2 * evidence->tolerance;
}

/* How far a share of the rows may move between the surveys. */
static double share_limit(const Evidence *evidence)
{
    const double error = 0.7 / sqrt(fmin(evidence->now->all.rows, evidence->earlier->all.rows));

    return fmax(evidence->tolerance, SIGNIFICANT * error);
}

static const char *find_lost_values(const Evidence *evidence, const ColumnHistory *column)
{
    const double now = column->now->null_rate;
    const double earlier = column->earlier->null_rate;
    const double known_rows = (1 - earlier) * evidence->earlier->all.rows;

    if (now - earlier > share_limit(evidence) ||
        (now == 1 && known_rows >= FEWEST_ADDED_ROWS && evidence->tolerance < 1))
        return psprintf("column \"%s\" is NULL in %.0f%% of the rows, where it was in %.0f%%; "
                        "check what fills it",
                        column->name, 100 * now, 100 * earlier);
    if (added_rows_lack_values(evidence, column))
        return psprintf("column \"%s\" is NULL in %.0f%% of the new rows; check what fills it",
                        column->name, 100 * column->added->null_rate);
    if (column->now->varies == 0 && now < 1 &&
        column->earlier->minority > evidence->tolerance / 2 + 2 * evidence->turnover)
        return psprintf("column \"%s\" has the same value in every row; check what fills it",
                        column->name);
    return NULL;
}

/* The part of a shift in magnitude that chance does not explain, as a factor above 1. */
static double sure_factor(const ColumnSummary *now, const ColumnSummary *earlier)
{
    return exp(fabs(now->magnitude - earlier->magnitude) -
               SIGNIFICANT * hypot(now->magnitude_error, earlier->magnitude_error));
}

/* A temperature near 0 is many times smaller than in summer, but its spread is not. */
static bool is_rescaled(const ColumnSummary *now, const ColumnSummary *earlier, double factor)
{
    const bool grew = now->magnitude > earlier->magnitude;
    const double spread = now->deviation / earlier->deviation;

    /* Small whole numbers after large ones are a counter that starts again, as the day of a year.
     */
    if (!grew && now->integers == 1 && earlier->integers == 1)
        return false;
    return sure_factor(now, earlier) > factor &&
           (grew ? spread > 2 : spread > 0 && spread < 1.0 / SEASONAL_FACTOR);
}

/* From a change that is smaller than miles to kilometres, to a season's where all rows are new. */
static double whole_table_factor(const Evidence *evidence)
{
    const double usual = 1.4;

    return (1 + (usual - 1) * evidence->tolerance / DEFAULT_TOLERANCE) *
           pow(SEASONAL_FACTOR / usual, evidence->turnover);
}

static const char *unit_in_words(const char *rows, const char *name, double factor)
{
    const double size = fmax(factor, 1 / factor);

    return psprintf(
        "the %s of column \"%s\" are about %.*f times %s than they were; check its unit", rows,
        name, size<10, size, factor> 1 ? "larger" : "smaller");
}

static const char *find_changed_unit(const Evidence *evidence, const ColumnHistory *column)
{
    const ColumnSummary *added = column->added;
    const ColumnSummary *earlier = column->earlier;

    if ((earlier->kind != COLUMN_NUMBER && earlier->kind != COLUMN_ARRAY) || earlier->varies == 0 ||
        column->now->varies == 0)
        return NULL;
    if (sure_factor(column->now, earlier) > whole_table_factor(evidence))
        return unit_in_words("values", column->name,
                             exp(column->now->magnitude - earlier->magnitude));
    if (added == NULL)
        return NULL;

    /* A new customer's totals are always small, so more is needed without earlier added rows. */
    const bool has_precedent = column->added_earlier != NULL;
    const double factor = (SEASONAL_FACTOR - 2) * evidence->leeway *
                          (has_precedent || added->magnitude > earlier->magnitude ? 1 : 6);
    if (is_rescaled(added, earlier, factor) &&
        (!has_precedent || sure_factor(added, column->added_earlier) > factor))
        return unit_in_words("new values", column->name,
                             exp(added->magnitude - earlier->magnitude));
    return NULL;
}

static const char *find_changed_events(const Evidence *evidence, const ColumnHistory *column)
{
    if (column->now->kind != KIND_OF_EVENT || !(fabs(column->now->mean - column->earlier->mean) >
                                                share_limit(evidence) + evidence->turnover))
        return NULL;
    return psprintf("column \"%s\" is true in %.0f%% of the rows, where it was in %.0f%%; check "
                    "that its values were not swapped",
                    column->name, 100 * column->now->mean, 100 * column->earlier->mean);
}

/* For an earlier model without a survey, whose base score is all that it knows of the label. */
static const char *find_changed_level(const Evidence *evidence)
{
    const ColumnSummary *label = &evidence->now->all.label;
    const double factor = evidence->now->level / evidence->earlier->level;

    if (evidence->earlier->all.label.name != NULL || !isfinite(factor) || factor <= 0 ||
        !(fabs(evidence->now->level) > label->deviation / 4) ||
        fmax(factor, 1 / factor) <= whole_table_factor(evidence))
        return NULL;
    return unit_in_words("values", utf8_string_to_server(label->name), factor);
}

static bool is_significant(Agreement agreement)
{
    return agreement.correlation > SIGNIFICANT * agreement.error;
}

/* The column that explains most, apart from `other`; NULL if none explains more than by chance. */
static const ColumnSummary *strongest_column(const Summary *summary, const ColumnSummary *other)
{
    const ColumnSummary *strongest = NULL;
    double most = STRENGTH_BY_CHANCE / summary->rows;

    for (int i = 0; i < summary->column_count; i++)
        if (&summary->columns[i] != other && summary->columns[i].strength > most) {
            strongest = &summary->columns[i];
            most = strongest->strength;
        }
    return strongest;
}

/* The share of what a column left unexplained that it now explains. */
static double strength_gained(const ColumnSummary *now, const ColumnSummary *earlier, double rows)
{
    return (now->strength - earlier->strength - SIGNIFICANT / sqrt(rows)) /
           fmax(1 - earlier->strength, 1 - TELLING);
}

static bool leaks_in_all_rows(const Evidence *evidence, const ColumnHistory *column)
{
    const Survey *now = evidence->now;
    const Survey *earlier = evidence->earlier;
    const bool loss_fell = now->loss < (1 - evidence->tolerance) * earlier->loss;
    const double gained = strength_gained(column->now, column->earlier, now->all.rows);

    if (isnan(column->earlier->strength))
        return loss_fell && names_have(now->leaks, column->now->name) &&
               !names_have(earlier->leaks, column->now->name);

    /* If the column was empty or the labels were noise, more strength is a repair. */
    if ((column->earlier->varies == 0 && column->earlier->null_rate == 1) ||
        (!is_significant(earlier->held_out) && strongest_column(&earlier->all, NULL) == NULL))
        return column->now->strength > TELLING && gained > evidence->tolerance;
    return gained > evidence->tolerance + (loss_fell ? 0 : evidence->turnover);
}

static const char *find_leak(const Evidence *evidence, const ColumnHistory *column)
{
    const bool in_added_rows =
        column->added != NULL && evidence->now->on_added.error < 0.12 &&
        column->added->strength > TELLING && column->earlier->strength < 0.5 &&
        !(column->added_earlier != NULL && column->added_earlier->strength >= 0.5) &&
        evidence->tolerance < 1;

    if (column->now == &evidence->now->all.label ||
        !(in_added_rows || leaks_in_all_rows(evidence, column)))
        return NULL;
    return psprintf("column \"%s\" has begun to give the label away; check that it is not written "
                    "after the outcome, or exclude it",
                    column->name);
}

static const char *guard_columns(const Evidence *evidence, ColumnGuard *guard)
{
    const Survey *now = evidence->now;
    const Survey *earlier = evidence->earlier;
    const char *fault = NULL;

    for (int i = -1; fault == NULL && i < now->all.column_count; i++) {
        const ColumnSummary *summary = i < 0 ? &now->all.label : &now->all.columns[i];
        const ColumnHistory column = {
            utf8_string_to_server(summary->name), summary, summary_column(&earlier->all, summary),
            evidence->has_added ? summary_column(&now->added, summary) : NULL,
            earlier->added.rows >= FEWEST_ADDED_ROWS ? summary_column(&earlier->added, summary)
                                                     : NULL};

        if (column.earlier != NULL)
            fault = guard(evidence, &column);
    }
    return fault;
}

static bool has_fallen(Agreement now, Agreement earlier, double share)
{
    return now.correlation < (1 - share) * earlier.correlation &&
           earlier.correlation - now.correlation > SIGNIFICANT * hypot(now.error, earlier.error);
}

static Agreement lower_of(Agreement a, Agreement b)
{
    return b.correlation < a.correlation && isfinite(b.error) ? b : a;
}

/*
 * Whether the earlier skill was too good to be true, so that losing it is a repair. Shuffled
 * labels weaken every column, but the end of a leak only one.
 */
static bool was_flattered(const Evidence *evidence)
{
    const Survey *earlier = evidence->earlier;
    const ColumnSummary *suspect = strongest_column(&earlier->all, NULL);
    const ColumnSummary *second = strongest_column(&earlier->all, suspect);
    const ColumnSummary *second_now =
        second != NULL ? summary_column(&evidence->now->all, second) : NULL;
    const bool was_telling = list_difference(earlier->leaks, evidence->now->leaks) != NIL ||
                             (suspect != NULL && suspect->strength > TELLING);

    if (!is_significant(evidence->now->held_out))
        return false;

    /* A model without a survey says too little to be held against rows that can be learnt from. */
    if (isnan(earlier->age))
        return true;
    if (second_now == NULL)
        return was_telling;
    return (was_telling || earlier->age < TRUSTED_AGE) &&
           second_now->strength > 0.6 * second->strength;
}

/* The witness is a model that was good on the earlier rows. Its error is infinite if none could. */
static bool labels_are_lost(const Evidence *evidence)
{
    const Survey *now = evidence->now;
    const Survey *earlier = evidence->earlier;
    const double tolerance = evidence->tolerance;
    const bool has_skill = is_significant(now->held_out);

    if (isinf(now->on_kept.error))
        return !has_skill && has_fallen(now->held_out, earlier->held_out, tolerance);

    /* A small hold-out proves little, but the witness also knew these very rows. */
    if (!has_skill && !is_significant(now->on_kept) && earlier->held_out.correlation > 0 &&
        has_fallen(now->on_kept, earlier->seen, fmax(0.75, tolerance)))
        return true;

    /* If the challenger does as well as ever, the world has changed and it has learnt how. */
    return has_fallen(now->on_kept, lower_of(earlier->held_out, earlier->seen), tolerance) &&
           now->held_out.correlation < (1 - tolerance) * earlier->held_out.correlation &&
           !was_flattered(evidence);
}

static bool is_reversed(const Evidence *evidence, Agreement now, Agreement expected)
{
    return expected.correlation > 2 * expected.error &&
           now.least < -fmax(SIGNIFICANT * now.error, evidence->tolerance * expected.correlation);
}

static const char *find_broken_labels(const Evidence *evidence)
{
    const Survey *now = evidence->now;
    const Survey *earlier = evidence->earlier;
    const char *label = utf8_string_to_server(now->all.label.name);
    const Agreement expected = lower_of(earlier->held_out, earlier->on_added);
    const bool judges_added = evidence->has_added && now->added_share < RELOADED_SHARE;

    if (now->all.label.varies == 0 && earlier->seen.correlation > 0 && evidence->tolerance < 1)
        return psprintf("label \"%s\" has the same value in every row; check what fills it", label);
    if (is_reversed(evidence, now->on_kept, earlier->seen))
        return psprintf("label \"%s\" runs against what was learnt before; check that its values "
                        "were not swapped",
                        label);
    if (labels_are_lost(evidence))
        return psprintf("the features no longer predict label \"%s\" as they did; check that each "
                        "row still has its own label",
                        label);
    if (judges_added && (is_reversed(evidence, now->on_added, expected) ||
                         (has_fallen(now->on_added, expected, fmax(0.7, evidence->tolerance)) &&
                          !is_significant(now->on_added))))
        return psprintf(
            "the features do not predict label \"%s\" in the new rows; check that their "
            "labels were not shuffled or swapped",
            label);
    return NULL;
}

/*
 * A primary key says how many rows are new, except after a reload with new keys. Without one, a
 * rewritten column makes every row look new. Growth, and how far the dates have moved, serve then.
 */
static double turnover_of(const Survey *now, const Survey *earlier)
{
    const double growth = fmax(1 - earlier->rows / now->rows, 0);
    double moved = growth;

    if (now->key_columns != now->content_columns && now->added_share < RELOADED_SHARE)
        return fmax(now->added_share, growth);
    for (int i = 0; i < now->all.column_count; i++) {
        const ColumnSummary *has = &now->all.columns[i];
        const ColumnSummary *had = summary_column(&earlier->all, has);

        /* Values that are spread evenly span 3.5 standard deviations. */
        if (had != NULL && has->kind >= COLUMN_DATE && has->kind <= COLUMN_TIMESTAMPTZ)
            moved = fmax(moved, fabs(has->mean - had->mean) / (3.5 * has->deviation));
    }
    return fmax(fmin(fmin(moved, 1), now->added_share), growth);
}

const char *guards_find_fault(const Survey *now, const Survey *earlier, double tolerance)
{
    const Evidence evidence = {now,
                               earlier,
                               tolerance,
                               fmax(1, tolerance / DEFAULT_TOLERANCE),
                               turnover_of(now, earlier),
                               now->added.rows >= FEWEST_ADDED_ROWS};
    const char *fault = find_partial_load(&evidence);

    /* One fault can leave several marks, so the guards that name its cause best come first. */
    if (fault == NULL)
        fault = find_doubled_table(&evidence);
    if (fault == NULL)
        fault = guard_columns(&evidence, find_leak);
    if (fault == NULL)
        fault = guard_columns(&evidence, find_lost_values);
    if (fault == NULL)
        fault = find_new_copies(&evidence);
    if (fault == NULL)
        fault = guard_columns(&evidence, find_changed_unit);
    if (fault == NULL)
        fault = find_changed_level(&evidence);
    if (fault == NULL)
        fault = guard_columns(&evidence, find_changed_events);
    return fault != NULL ? fault : find_broken_labels(&evidence);
}
