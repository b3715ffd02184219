/*
 * The training data as the host knows it: a few narrow arrays with an item for each row, and the
 * description of the binned features, whose bulk is on the shards.
 */
#ifndef BONSAI_ENGINE_DATA_DATASET_H
#define BONSAI_ENGINE_DATA_DATASET_H

#include "engine/data/store.h"
#include "engine/data/texts.h"
#include "model/model.h"

/* A job's message, taken apart. */
typedef struct Job {
    JobHeader header;
    const Field *fields; /* the features', then the roles' */
    const ColumnConstraint *constraints;
    const ClassWeight *class_weights;
    Model *model; /* the template, which training fills in */
} Job;

static inline Field role_field(const Job *job, Role role)
{
    return job->fields[job->header.field_count + role];
}

/* The rows of each query, in the order of their identities. Queries go shard by shard. */
typedef struct Queries {
    int32_t count;
    int32_t *starts; /* count + 1 */
    int32_t *rows;
} Queries;

/* How to read a split on a binned feature. */
typedef struct BinMeaning {
    int32_t model_feature;
    const BinRule *rule; /* for a number; each fit has its own for a statistic */
    int32_t categories;  /* otherwise, its column's index in Dataset.categories */
} BinMeaning;

typedef struct Dataset {
    const Job *job;
    Model *model;
    DeviceGroup *group;
    Store *store;
    Spill spill;  /* of the store, once it is gone */
    Texts *texts; /* one for each of the job's fields */
    Buffers on_shards;

    int64_t rows;
    uint64_t *identities;
    double *labels;      /* a class's index, for classification */
    double *weights;     /* with the classes' weights; or NULL */
    double *base_margin; /* [output][row]: offsets and a continued model's scores; or NULL */
    bool continues;
    Queries queries;

    /* The rows with the smallest identities: all of them, in a small table. */
    int32_t sample_count;
    int32_t *sample;

    int32_t feature_count;
    int32_t shared_feature_count; /* each fit has its own bins for the rest */
    BinnedFeature *features;
    BinMeaning *meanings;
    BinRule *rules; /* of the numeric features, which come first */
    int32_t rule_count;
    int32_t first_model_feature; /* those before it belong to a continued model */
    struct Categories *categories;
    int32_t category_count;
} Dataset;

static inline double row_weight(const Dataset *data, int64_t row)
{
    return data->weights ? data->weights[row] : 1.0;
}

/* A mask has a byte for each row, which is 1 if it is held out. NULL holds out none. */
static inline bool is_held_out(const uint8_t *mask, int64_t row)
{
    return mask && mask[row];
}

#endif
