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
    const PathRule *path_rules;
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
    const BinRule *rule;   /* for a number; each fit has its own for a statistic */
    int32_t categories;    /* otherwise, its column's index in Dataset.categories */
    const struct Bag *bag; /* or its bag; the model's feature is then that of the bag's count */
} BinMeaning;

/*
 * How new rows will differ from these, and so how hold-outs are drawn. A zeroed one is at random.
 */
typedef struct RowSplit {
    uint64_t *groups; /* [row]: rows with equal values stay on one side; or NULL */
    uint64_t
        *copies;   /* [row]: equal for copies; or NULL. It is `groups` too, unless there is a key */
    double *times; /* [row]: the latest rows are held out; or NULL */

    /* The columns. Groups that have none are those of copies. */
    const char *by;
    const char *latest;
    bool keeps_key; /* `by` is a feature all the same */
} RowSplit;

typedef struct Dataset {
    const Job *job;
    Model *model;
    DeviceGroup *group;
    Store *store;
    Spill spill;  /* of the store, once it is gone */
    Texts *texts; /* one for each of the job's fields */
    TempFile text_file;
    Buffers on_shards;

    int64_t rows;
    uint64_t *identities;
    double *labels;      /* a class's index, for classification */
    double *weights;     /* with the classes' weights; or NULL */
    double *base_margin; /* [output][row]: offsets and a continued model's scores; or NULL */
    double *offsets;     /* or NULL */
    double
        *exposures; /* or NULL. The labels have been divided by them, and the weights multiplied */
    double *class_weights;       /* [class]; or NULL */
    bool forgoes_class_weights;  /* that the options give */
    struct Lifetimes *lifetimes; /* of objective "survival" */
    double hessian_unit; /* the scale of one row's hessian, in which default penalties are given */
    bool continues;
    Queries queries;

    /* The mask of option "validation", or NULL. Its rows reach no bin, statistic or gradient. */
    uint8_t *validation;
    int64_t training_rows; /* the others */

    /* Unless NULL, folds are drawn within this mask's training rows, which are `training_rows`. */
    const uint8_t *outer;

    /* The training rows with the smallest identities: all of them, in a small table. */
    int32_t sample_count;
    int32_t *sample;    /* ascending */
    int32_t *shuffled;  /* indexes into it, in the order of the rows' identities */
    RawRows raw_sample; /* until the cuts are found */

    RowSplit split;
    bool *set_aside; /* [field]: it gets no bins, so no tree can test it */

    int32_t feature_count;
    int32_t shared_feature_count; /* each fit has its own bins for the rest */
    int32_t slot_count;           /* the last ones, which each fit fills; see generated.h */
    int32_t spare_slots;          /* more of those, which are described but not in use */
    BinnedFeature *features;
    BinMeaning *meanings;
    BinRule *rules; /* of the numeric features, which come first */
    int32_t rule_count;
    int32_t first_dictionary; /* those before it belong to a continued model */

    /* Unless NULL, fits learn their own bins as a fit of that dataset with this mask would. */
    const struct Dataset *binned_like;
    const uint8_t *binned_like_mask;

    struct Categories *categories;
    int32_t category_count;
    struct Bag *bags;
    int32_t bag_count;
    ModelArena *term_texts;
} Dataset;

static inline double row_weight(const Dataset *data, int64_t row)
{
    return data->weights ? data->weights[row] : 1.0;
}

/* The size of the table, for the rules that depend on it. */
static inline int64_t tuned_rows(const Dataset *data)
{
    return data->outer ? data->training_rows : data->rows;
}

/* A mask has each row's Side in a byte. With NULL, every row trains. */
static inline Side side_of(const uint8_t *mask, int64_t row)
{
    return mask ? (Side)mask[row] : SIDE_TRAINING;
}

static inline bool trains(const uint8_t *mask, int64_t row)
{
    return side_of(mask, row) == SIDE_TRAINING;
}

#endif
