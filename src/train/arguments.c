#include "postgres.h"

#include "train/arguments.h"

Datum required_argument(FunctionCallInfo fcinfo, int index, const char *name)
{
    if (PG_ARGISNULL(index))
        ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                        errmsg("argument \"%s\" must not be NULL", name)));
    return PG_GETARG_DATUM(index);
}
