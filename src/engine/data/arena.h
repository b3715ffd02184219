/* Memory that belongs to the model being trained; running out of it fails the job. */
#ifndef BONSAI_ENGINE_DATA_ARENA_H
#define BONSAI_ENGINE_DATA_ARENA_H

#include <string.h>

#include "engine/support/log.h"
#include "model/model.h"

static inline void *keep(Model *model, int64_t count, size_t size)
{
    void *memory = model_allocate(model, (size_t)count + 1, size);
    if (!memory)
        fail(FAILURE_MEMORY, "Train fewer or smaller trees.", "there is no memory for the model");
    return memory;
}

#define KEEP(model, type, count) ((type *)keep((model), (count), sizeof(type)))

/* A copy of an array of the model, with room for more. */
static inline void *keep_longer(Model *model, const void *items, int64_t count, int64_t more,
                                size_t size)
{
    void *longer = keep(model, count + more, size);
    return count > 0 ? memcpy(longer, items, (size_t)count * size) : longer;
}

#define LENGTHEN(model, array, count, more) \
    ((array) = keep_longer((model), (array), (count), (more), sizeof *(array)))

static inline const char *keep_text(Model *model, const char *text)
{
    return keep_longer(model, text, (int64_t)strlen(text), 1, 1);
}

#endif
