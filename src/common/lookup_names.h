/* Knows the functions that fetch a model from the registry by its name. */
#ifndef BONSAI_COMMON_LOOKUP_NAMES_H
#define BONSAI_COMMON_LOOKUP_NAMES_H

/* The name is of one of the extension's functions, or NULL. */
static inline bool is_registry_lookup(const char *function_name)
{
    return function_name != NULL && (strcmp(function_name, "bonsai_model") == 0 ||
                                     strcmp(function_name, "bonsai_model_or_null") == 0);
}

#endif
