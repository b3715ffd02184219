/*
 * bonsai_drift.
 *
 * Training leaves a profile of each column in the model: some bins, and the share of rows in each.
 * New rows are counted into the same bins, with one more for missing values. The population
 * stability index (PSI) is then the sum over the bins of (now - trained) * log(now / trained).
 *
 * A column with parts has the index, and the share of unseen values, of the part that has the most.
 */
#include "postgres.h"

#include <math.h>

#include "common/result_set.h"
#include "evaluate/drift.h"
#include "predict/categories.h"
#include "predict/model_cache.h"
#include "predict/parts.h"
#include "scan/source_scan.h"

PG_FUNCTION_INFO_V1(bonsai_drift);

/* Stands in for a share of zero, whose term of the index would be infinite. */
#define LEAST_SHARE 1e-4

typedef struct ColumnCounts {
    const ColumnProfile *profile; /* NULL for an imported model */
    const KnownCategories *known; /* NULL if unseen values are not counted */
    int64 missing;
    int64 unseen;
    int64 *bins; /* as the profile's shares */
} ColumnCounts;

struct Drift {
    const Model *folded;
    const Model *model; /* whose columns are the parts */
    int64 rows;
    int64 *null_rows; /* for each of the folded model's columns */
    ColumnCounts columns[FLEXIBLE_ARRAY_MEMBER];
};

/* Without a dictionary, a value outside the profile is new only if the profile has them all. */
static bool can_tell_unseen(const KnownCategories *known)
{
    const ColumnProfile *profile = known->profile;

    return known->dictionaries != NIL || profile == NULL || profile->edge_count == 0 ||
           profile->shares[profile->edge_count] == 0;
}

Drift *drift_create(const Model *folded)
{
    const Model *model = unfolded_model(folded);
    Drift *drift = palloc0(sizeof *drift + model->column_count * sizeof(ColumnCounts));
    const KnownCategories *known = known_categories(model);

    drift->folded = folded;
    drift->model = model;
    drift->null_rows = palloc0(folded->column_count * sizeof(int64));
    for (int32 i = 0; i < model->column_count; i++) {
        ColumnCounts *counts = &drift->columns[i];

        if (model->columns[i].kind == COLUMN_CATEGORY && can_tell_unseen(&known[i]))
            counts->known = &known[i];
        if (model->profiles != NULL) {
            counts->profile = &model->profiles[i];
            counts->bins = palloc0((counts->profile->edge_count + 1) * sizeof(int64));
        }
    }
    return drift;
}

static int32 profile_bin(const ColumnProfile *profile, FieldValue value, bool is_category)
{
    int32 bin = 0;

    while (bin < profile->edge_count && (is_category ? value.key != profile->edges[bin].key
                                                     : value.number > profile->edges[bin].number))
        bin++;
    return bin;
}

void drift_add(Drift *drift, const FieldValue *fields)
{
    drift->rows++;
    for (int32 i = 0; i < drift->folded->column_count; i++) {
        const ModelColumn *column = &drift->folded->columns[i];

        drift->null_rows[i] += column_is_missing(column, fields + column->first_field);
    }
    for (int32 i = 0; i < drift->model->column_count; i++) {
        const ModelColumn *column = &drift->model->columns[i];
        const bool is_category = column->kind == COLUMN_CATEGORY;
        const FieldValue value = fields[column->first_field];
        ColumnCounts *counts = &drift->columns[i];

        if (column_is_missing(column, &value)) {
            counts->missing++;
            continue;
        }
        if (counts->profile != NULL)
            counts->bins[profile_bin(counts->profile, value, is_category)]++;
        if (counts->known != NULL)
            counts->unseen += !category_is_known(counts->known, value.key);
    }
}

static double stability_term(double trained, double now)
{
    trained = Max(trained, LEAST_SHARE);
    now = Max(now, LEAST_SHARE);
    return (now - trained) * log(now / trained);
}

static double stability_index(const ColumnCounts *counts, double rows)
{
    const ColumnProfile *profile = counts->profile;
    double sum = stability_term(profile->null_rate, (double)counts->missing / rows);

    for (int32 bin = 0; bin <= profile->edge_count; bin++)
        sum += stability_term(profile->shares[bin] * (1 - profile->null_rate),
                              (double)counts->bins[bin] / rows);
    return sum;
}

static int by_falling_psi(const void *left, const void *right)
{
    const ColumnDrift *a = left;
    const ColumnDrift *b = right;
    const int order = (a->psi < b->psi) - (a->psi > b->psi);

    return order != 0 ? order : a->column - b->column;
}

ColumnDrift *drift_columns(const Drift *drift)
{
    const Model *folded = drift->folded;
    const double rows = (double)drift->rows;
    ColumnDrift *columns = palloc(folded->column_count * sizeof *columns);

    for (int32 i = 0; i < folded->column_count; i++)
        columns[i] = (ColumnDrift){
            .column = i,
            .psi = NAN,
            .null_rate_trained = folded->profiles != NULL ? folded->profiles[i].null_rate : NAN,
            .null_rate_now = (double)drift->null_rows[i] / rows,
            .unseen_rate = NAN};
    for (int32 i = 0; i < drift->model->column_count; i++) {
        const ColumnCounts *counts = &drift->columns[i];
        ColumnDrift *column =
            &columns[model_column_of_field(folded, drift->model->columns[i].first_field)];

        if (counts->profile != NULL && rows > 0)
            column->psi = fmax(column->psi, stability_index(counts, rows));
        if (counts->known != NULL)
            column->unseen_rate = fmax(column->unseen_rate, (double)counts->unseen / rows);
    }
    qsort(columns, folded->column_count, sizeof *columns, by_falling_psi);
    return columns;
}

typedef struct DriftScan {
    RowReader *reader;
    Drift *drift;
} DriftScan;

static void count_record(Datum record, void *state)
{
    const DriftScan *scan = state;

    drift_add(scan->drift, row_read(scan->reader, ROW_RECORD, record)->fields);
}

Datum bonsai_drift(PG_FUNCTION_ARGS)
{
    const RowRequest request = {.all_columns = true};
    Model model = *cached_model(model_cache_get_outline(PG_GETARG_DATUM(0)));
    ResultSet result;

    /* Nothing is scored, so the source need not have it. */
    model.offset = NULL;
    model.offset_is_exposure = false;

    DriftScan scan = {row_reader_create(&model, request), drift_create(&model)};
    scan_source(source_from_relation(PG_GETARG_OID(1)), &model, request, count_record, &scan);

    const ColumnDrift *columns = drift_columns(scan.drift);
    result_begin(&result, fcinfo);
    for (int32 i = 0; i < model.column_count; i++) {
        result_add_text(&result, model.columns[columns[i].column].name);
        result_add_double(&result, columns[i].psi);
        result_add_double(&result, columns[i].null_rate_trained);
        result_add_double(&result, columns[i].null_rate_now);
        result_add_double(&result, columns[i].unseen_rate);
    }
    return (Datum)0;
}
