#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "common/result_set.h"
#include "common/utf8.h"

void result_begin(ResultSet *result, FunctionCallInfo fcinfo)
{
    /* Looking the columns up would leave memory behind for each call, until the statement ends. */
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    result->destination = (ReturnSetInfo *)fcinfo->resultinfo;
    result->column = 0;
}

void result_add(ResultSet *result, Datum value, bool is_null)
{
    const ReturnSetInfo *destination = result->destination;

    result->values[result->column] = value;
    result->nulls[result->column] = is_null;
    if (++result->column == destination->setDesc->natts) {
        tuplestore_putvalues(destination->setResult, destination->setDesc, result->values,
                             result->nulls);
        result->column = 0;
        CHECK_FOR_INTERRUPTS();
    }
}

void result_add_text(ResultSet *result, const char *utf8)
{
    result_add(result, utf8 != NULL ? CStringGetTextDatum(utf8_string_to_server(utf8)) : 0,
               utf8 == NULL);
}

void result_add_double(ResultSet *result, double number)
{
    result_add(result, Float8GetDatum(number), isnan(number));
}
