/* The values of a feature at which its partial dependence is taken. A source has each of them. */
#ifndef BONSAI_EVALUATE_VALUE_GRID_H
#define BONSAI_EVALUATE_VALUE_GRID_H

#include "evaluate/reservoir.h"
#include "model/feature.h"
#include "predict/row_reader.h"

typedef struct GridValue {
    FieldValue fields[MOMENT_FIELDS];
    char *text; /* UTF-8; NULL for a missing value */
    int64 rows;
} GridValue;

typedef struct ValueGrid {
    const Model *model;
    const ModelColumn *part;
    Reservoir sample;
    int64 missing_rows;

    /* Numbers rise, and categories go from the commonest down. A missing value is last. */
    int32 count;
    GridValue *values;
} ValueGrid;

/* It lives in CurrentMemoryContext. It is an error if the part holds more than one value. */
ValueGrid *value_grid_create(const Model *model, const ModelColumn *part);

/* `fields` are those that the reader has just taken from the record. */
void value_grid_offer(ValueGrid *grid, const FieldValue *fields, RowReader *reader, Datum record);

void value_grid_choose(ValueGrid *grid);

/* Adds a row to the value that it has, or for a number to the nearest. */
void value_grid_count(ValueGrid *grid, const FieldValue *fields);

#endif
