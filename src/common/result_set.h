/* Returns a table from a function, one value at a time. */
#ifndef BONSAI_COMMON_RESULT_SET_H
#define BONSAI_COMMON_RESULT_SET_H

#include "funcapi.h"

#define MOST_RESULT_COLUMNS 16

typedef struct ResultSet {
    ReturnSetInfo *destination;
    int column;
    Datum values[MOST_RESULT_COLUMNS];
    bool nulls[MOST_RESULT_COLUMNS];
} ResultSet;

/* Leaves fn_extra alone. The function then returns (Datum)0. */
void result_begin(ResultSet *result, FunctionCallInfo fcinfo);

/* Each fills the next column. The last column completes a row. */
void result_add(ResultSet *result, Datum value, bool is_null);
void result_add_text(ResultSet *result, const char *utf8); /* NULL is NULL */
void result_add_double(ResultSet *result, double number);  /* NaN is NULL */

#endif
