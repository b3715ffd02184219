/* The fields that features may be generated from, with their values, which outlive the raw rows. */
#ifndef BONSAI_ENGINE_SEARCH_SOURCES_H
#define BONSAI_ENGINE_SEARCH_SOURCES_H

#include "engine/data/dataset.h"

/* What the sample shows of one. */
typedef struct SourceField {
    int32_t field;
    bool is_key;
    bool is_calendar_part;
    bool is_instant;  /* only its distance from another means anything */
    int32_t distinct; /* values, the missing one aside */
    double spread;    /* of a number: the range of all but its extremes */
    double zero_share;
    double importance; /* its share of a plain fit's gain */
} SourceField;

typedef struct Sources {
    int32_t count;
    SourceField *fields;
    FieldValue **values; /* [the job's field][row]; NULL for one that is no source */
    int32_t sample_rows;
} Sources;

/* Whether the options and the size of the table allow any. */
bool generates_features(const Dataset *data);

/* It needs the raw rows. */
Sources sources_create(const Dataset *data);
void sources_destroy(const Dataset *data, Sources *sources);

/* A feature with these sources as its inputs. */
ModelFeature feature_of_sources(FeatureKind kind, const SourceField *const *inputs, int32_t count);

/* Whether rows with equal values of it make groups worth crossing. */
bool is_discrete(const Sources *sources, const SourceField *source);

#endif
