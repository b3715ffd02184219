/* From a prediction to the range in which its label is likely to lie. */
#ifndef BONSAI_MODEL_INTERVAL_H
#define BONSAI_MODEL_INTERVAL_H

#include "model/model.h"

/* A bin's quantiles are at chances whose log-odds are evenly spaced from -reach to reach. */
#define INTERVAL_KNOTS 65

static inline double knot_log_odds(double reach, int32_t knot)
{
    return reach * (2.0 * knot / (INTERVAL_KNOTS - 1) - 1.0);
}

/* What a row's interval depends on. Its score leaves out the exposure, which is 1 if it has none.
 */
typedef struct IntervalRow {
    double score;
    double exposure;
    double spread; /* the sum of the spread trees */
} IntervalRow;

/* The error of the row's prediction for one unit of exposure, in the unit of the quantiles. */
double scaled_error(const Model *model, IntervalRow row, double label_a_unit);

double spread_of_fields(const Model *model, const FieldValue *fields);

/* The model has intervals, and the coverage is above 0 and below 1. */
void model_interval(const Model *model, IntervalRow row, double coverage, double bounds[2]);

#endif
