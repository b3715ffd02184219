/* The public functions that only pass their arguments, and the caller, to the private schema. */
#include "postgres.h"

#include "registry/store.h"

/* `required` names the arguments after the name that must not be NULL, and ends with NULL. */
static Datum forward(FunctionCallInfo fcinfo, const char *function, const char *const *required)
{
    const char *name = name_to_change(fcinfo);

    for (int i = 0; required[i] != NULL; i++)
        argument_not_null(fcinfo, i + 1, required[i]);

    const NullableDatum result = store_call(function, name, PG_NARGS() - 1, fcinfo->args + 1);
    fcinfo->isnull = result.isnull;
    return result.value;
}

#define FORWARDED(function, ...)                                               \
    PG_FUNCTION_INFO_V1(bonsai_##function);                                    \
    Datum bonsai_##function(PG_FUNCTION_ARGS)                                  \
    {                                                                          \
        return forward(fcinfo, #function, (const char *const[]){__VA_ARGS__}); \
    }

FORWARDED(save, "model", NULL)
FORWARDED(deploy, "version", NULL)
FORWARDED(drop, NULL)
FORWARDED(grant_model, "role_name", "privilege", NULL)
FORWARDED(revoke_model, "role_name", NULL)
FORWARDED(set_owner, "role_name", NULL)
FORWARDED(unschedule, NULL)
