/* What the checks of a model's sections share. */
#ifndef BONSAI_MODEL_CHECK_H
#define BONSAI_MODEL_CHECK_H

#include "model/model.h"

static inline bool in_range(int32_t index, int32_t count)
{
    return index >= 0 && index < count;
}

static inline ModelStatus valid_if(bool holds)
{
    return holds ? MODEL_OK : MODEL_INVALID;
}

/* Refuses overlong forms and surrogates, as PostgreSQL does. NULL passes. */
bool is_utf8(const char *text);

#endif
