/*
 * Boosting by brute force in doubles, straight from the table: no bins, no histograms and no fixed
 * point. Columns must have few values: whole numbers under REFERENCE_VALUES, or missing.
 */
#ifndef BONSAI_TEST_REFERENCE_H
#define BONSAI_TEST_REFERENCE_H

#include "table.h"

#define REFERENCE_VALUES 12

typedef struct Reference {
    const Table *table;
    Parameters parameters; /* regression or binary; what it reads must be set */
    double *scores;
    double *gradients;
    double *hessians;
} Reference;

/* Some of the table's rows. */
typedef struct RowSet {
    int32_t *rows;
    int32_t count;
} RowSet;

/* Values whose bit is set go left; bit REFERENCE_VALUES stands for missing. */
typedef struct ReferenceSplit {
    int32_t column;
    uint32_t left;
    double gain;
} ReferenceSplit;

/* Starts from the best constant, with the gradients there. */
Reference reference_create(const Table *table, Parameters parameters);
void reference_destroy(Reference *reference);

RowSet all_rows(const Table *table);

/* Reorders the rows, and returns those that go left; the others follow them. */
RowSet left_rows(const Table *table, RowSet rows, ReferenceSplit split);

double reference_value(const Reference *reference, RowSet rows);

/* 0 if the split is not allowed, or does not help. */
double reference_gain(const Reference *reference, RowSet rows, int32_t column, uint32_t left);

/* Of every threshold, missing direction and set, the one that gains most over these leaves. */
ReferenceSplit reference_best_split(const Reference *reference, const RowSet *leaves,
                                    int32_t count);

/* Grows trees for n_estimators rounds; leafwise ones a leaf at a time, with no limit on depth. */
void reference_boost(Reference *reference);

#endif
