/* Memory that is handed out in pieces and freed all at once. */
#ifndef BONSAI_MODEL_MODEL_ARENA_H
#define BONSAI_MODEL_MODEL_ARENA_H

#include <stddef.h>

/* A NULL pointer is an empty arena. */
typedef struct ModelArena ModelArena;

/* Zeroed memory, or NULL if there is none. */
void *arena_allocate(ModelArena **arena, size_t count, size_t size);

/* Leaves the arena empty. */
void arena_free(ModelArena **arena);

/* What it has taken from malloc, in bytes. */
size_t arena_size(const ModelArena *arena);

#endif
