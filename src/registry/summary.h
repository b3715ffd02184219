/* A few figures for each column of some labelled rows, taken in one pass and in fixed memory. */
#ifndef BONSAI_REGISTRY_SUMMARY_H
#define BONSAI_REGISTRY_SUMMARY_H

#include "predict/row_reader.h"

/* The kind of a survival model's event column, whose mean is the share of the times that ended. */
#define KIND_OF_EVENT (-1)

/* All are doubles, so that one table stores them (survey_store.c). NaN is unknown. */
typedef struct ColumnSummary {
    const char *name; /* UTF-8 */
    double kind;      /* ColumnKind */
    double null_rate;
    double varies;   /* 1 if it has two values, beside NULL */
    double minority; /* the share of the rows that have a value outside its fullest bin */
    double integers; /* 1 if it has no fraction */
    double mean;
    double deviation;

    /* The mean of ln|x| where x is not 0, and its standard error. A change of unit shifts it. */
    double magnitude;
    double magnitude_error;

    /* The share of the label's variance that this column alone explains, by its NULLs too. */
    double strength;
} ColumnSummary;

/*
 * How well a model's predictions follow the labels: their correlation. Unlike a loss, it does not
 * move with the labels' level or spread, and it means the same for every objective.
 */
typedef struct Agreement {
    double correlation;
    double least; /* that of the class with the lowest; else the same */
    double error; /* the standard error of either; infinite without rows */
} Agreement;

typedef struct Summary {
    double rows;
    ColumnSummary label;
    int column_count;
    ColumnSummary *columns;
} Summary;

typedef struct SummarySums SummarySums;
typedef struct AgreementSums AgreementSums;

/*
 * Rows have all the model's columns, a label and any event. Its profiles give each number's bins.
 * An exposure or an event is summarised after the features.
 */
SummarySums *summary_begin(const Model *folded);
void summary_add(SummarySums *sums, const Row *row);
Summary summary_finish(const SummarySums *sums);

/* NULL if there is none of that name and kind. */
const ColumnSummary *summary_column(const Summary *summary, const ColumnSummary *like);

ColumnSummary column_summary_unknown(const char *name, ColumnKind kind);

/* `predictions` are on the label's scale: one, or one for each class of a multiclass model. */
AgreementSums *agreement_begin(const Model *model);
void agreement_add(AgreementSums *sums, const double *predictions, double label);
Agreement agreement_finish(const AgreementSums *sums);

#endif
