/* What a model of objective "survival" says of a row, and how well such a model ranks rows. */
#ifndef BONSAI_MODEL_SURVIVAL_H
#define BONSAI_MODEL_SURVIVAL_H

#include "model/model.h"

/* The chance of lasting beyond a time. */
double survival_at(const Hazard *hazard, double score, double time);

/* The time at which that chance is a half. */
double median_time(const Hazard *hazard, double score);

typedef struct TimedRow {
    double time;
    double score; /* the higher, the sooner */
    float weight;
    int32_t rank : 31; /* for concordance's own use */
    bool is_event : 1;
} TimedRow;

/*
 * Harrell's: of the pairs in which one row is known to have ended first, the share in which that
 * one has the higher score, with a half for equal scores. A pair counts by the product of its
 * weights. NaN if there is none. The rows are reordered, and `scratch` has room for count + 1.
 */
double concordance(TimedRow *rows, int32_t count, double *scratch);

#endif
