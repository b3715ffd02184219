#include "postgres.h"

#include "utils/builtins.h"

#include "options/text.h"
#include "train/arguments.h"

Datum required_argument(FunctionCallInfo fcinfo, int index, const char *name)
{
    if (PG_ARGISNULL(index))
        ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                        errmsg("argument \"%s\" must not be NULL", name)));
    return PG_GETARG_DATUM(index);
}

Jsonb *options_argument(FunctionCallInfo fcinfo, int index, bool is_text)
{
    if (PG_ARGISNULL(index))
        return options_from_text("");
    if (is_text)
        return options_from_text(text_to_cstring(PG_GETARG_TEXT_PP(index)));
    return PG_GETARG_JSONB_P(index);
}
