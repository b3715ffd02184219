/* Names of columns, and lists of them as String nodes. */
#ifndef BONSAI_REGISTRY_NAMES_H
#define BONSAI_REGISTRY_NAMES_H

#include "nodes/pg_list.h"
#include "nodes/value.h"

/* Either may be NULL. */
static inline bool same_name(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static inline List *names_add(List *names, const char *name)
{
    return list_append_unique(names, makeString(pstrdup(name)));
}

static inline bool names_have(const List *names, const char *name)
{
    return list_member(names, makeString(pstrdup(name)));
}

#endif
