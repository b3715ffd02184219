/* Knows calls of the functions that fetch a model by its name. */
#ifndef BONSAI_REGISTRY_LOOKUP_H
#define BONSAI_REGISTRY_LOOKUP_H

/* The name is of one of the extension's functions, or NULL. */
bool is_registry_lookup(const char *function_name);

#endif
