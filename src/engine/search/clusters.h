/* Sets of fields that together name something which many rows repeat. */
#ifndef BONSAI_ENGINE_SEARCH_CLUSTERS_H
#define BONSAI_ENGINE_SEARCH_CLUSTERS_H

#include "engine/search/sources.h"

#define MOST_CROSSED_FIELDS 24
#define MOST_CLUSTERS 3

/* A set of the crossed fields, with a bit for each. */
typedef uint32_t FieldSet;

typedef struct CrossedFields {
    const Sources *sources;
    int32_t count;
    const SourceField *items[MOST_CROSSED_FIELDS];
} CrossedFields;

/* `rows` are a sample. Writes up to MOST_CLUSTERS that share no field, and returns how many. */
int32_t find_clusters(const CrossedFields *fields, const int32_t *rows, int32_t row_count,
                      FieldSet *clusters);

#endif
