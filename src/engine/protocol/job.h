/* What to train: the parameters, and how to read the rows. Plain data, sent as it lies in memory.
 */
#ifndef BONSAI_ENGINE_PROTOCOL_JOB_H
#define BONSAI_ENGINE_PROTOCOL_JOB_H

#include <stdbool.h>
#include <stdint.h>

#include "model/objective.h"

/* A parameter that the caller left to the engine. No parameter may be negative otherwise. */
#define UNSET (-1)

#define MAX_SHARDS 64
#define MAX_THREADS 1024
#define MAX_ROUNDS 100000
#define MAX_DEPTH 64
#define MAX_OBLIVIOUS_DEPTH 12
#define MAX_LEAVES 4096
#define MAX_BIN 4096
#define MAX_INTERACTION_GROUPS 64
#define MAX_ROWS INT64_C(2147000000)

typedef enum Grower {
    GROWER_DEPTHWISE,
    GROWER_OBLIVIOUS,
    GROWER_LEAFWISE
} Grower;

typedef enum Sampling {
    SAMPLING_UNIFORM,
    SAMPLING_GOSS
} Sampling;

typedef enum HoldOut {
    HOLD_OUT_FRACTION, /* of the rows, or of the groups when ranking */
    HOLD_OUT_COLUMN,   /* rows whose hold-out field is present and not zero */
    HOLD_OUT_BY,       /* a fraction of the hold-out field's values */
    HOLD_OUT_LATEST    /* the fraction of rows with the greatest hold-out field */
} HoldOut;

/* Everything that can change the model. Each member but the seed may be UNSET. */
typedef struct Parameters {
    int32_t objective; /* Objective */
    int32_t grower;    /* Grower */
    int32_t n_estimators;
    int32_t max_depth;  /* 0: no limit */
    int32_t max_leaves; /* 0: MAX_LEAVES */
    int32_t max_bin;
    int32_t min_samples_leaf;
    int32_t random_thresholds;     /* 0: try them all */
    int32_t sampling;              /* Sampling */
    int32_t hold_out;              /* HoldOut */
    int32_t early_stopping_rounds; /* 0: run every round */
    int32_t metric;                /* Metric */
    int32_t ndcg_at;
    int64_t seed;
    double learning_rate;
    double min_child_weight;
    double min_split_gain;
    double reg_lambda;
    double reg_alpha;
    double max_delta_step; /* 0: no limit */
    double subsample;
    double goss_top_rate;
    double goss_other_rate;
    double colsample_bytree;
    double colsample_bynode;
    double dart_drop_rate;
    double hold_out_fraction;
    double quantile_alpha;
    double huber_delta;
    double tweedie_variance_power;
    double scale_pos_weight;
} Parameters;

static inline Parameters parameters_unset(void)
{
    return (Parameters){UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET,
                        UNSET, UNSET, 0,     UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET,
                        UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET, UNSET};
}

typedef enum Reduce {
    REDUCE_AUTO,
    REDUCE_PEER,
    REDUCE_HOST
} Reduce;

/* Where rows go that do not fit in memory. A zeroed one has no room. */
typedef struct TempSpace {
    char folder[2048]; /* absolute; created if its parent exists */
    int64_t limit;     /* bytes */
} TempSpace;

/* Where and with what the job runs. None of it can change the model. */
typedef struct Execution {
    bool on_gpu;
    int32_t shard_count;
    int32_t device_ids[MAX_SHARDS]; /* on the GPU, one a shard */
    int32_t reduce;                 /* Reduce */
    int32_t threads;
    int64_t host_memory_limit;   /* bytes; 0: what the machine has available */
    int64_t device_memory_limit; /* bytes on each GPU; 0: what the card has free */
    TempSpace temp_space;
} Execution;

typedef enum FieldType {
    FIELD_ABSENT,
    FIELD_FLOAT,  /* any NaN is missing; the engine makes zeros and NaNs canonical */
    FIELD_DOUBLE, /* likewise */
    FIELD_KEY     /* a category_key, or CATEGORY_MISSING */
} FieldType;

/* Fields may lie anywhere in a row, aligned to their size; the bytes between them are ignored. */
typedef struct Field {
    int32_t type; /* FieldType */
    int32_t offset;
} Field;

/* The fields that are not features. They follow the model's fields, in this order. */
typedef enum Role {
    ROLE_LABEL,  /* a key for a text label; rows with a NULL label are not sent */
    ROLE_WEIGHT, /* the engine checks the values of labels, weights and offsets */
    ROLE_OFFSET,
    ROLE_GROUP,    /* any type: only equality matters */
    ROLE_HOLD_OUT, /* HOLD_OUT_BY: any type; otherwise a number */
    ROLE_COUNT
} Role;

typedef struct ColumnConstraint {
    int32_t monotone; /* -1, 0 or 1, for each of the column's fields; never on a category */
    uint64_t interaction_groups; /* a bit for each list that names the column */
} ColumnConstraint;

/*
 * A class that an option names. Text labels are matched by key, numbers by value and booleans as
 * 0 and 1; a name that does not read as a number has NaN.
 */
typedef struct ClassName {
    uint64_t key;
    double number;
} ClassName;

typedef struct ClassWeight {
    ClassName name;
    double weight;
} ClassWeight;

/*
 * A job is this header followed by
 *
 *     Field            fields[field_count + ROLE_COUNT];
 *     ColumnConstraint constraints[column_count];
 *     ClassWeight      class_weights[class_weight_count];
 *     uint8_t          model[model_bytes];
 *
 * The model is a template that gives the columns, the names of the roles, the time zone and
 * given_options. If it has outputs, the job continues it: its objective and classes stay, and
 * its trees are kept.
 */
typedef struct JobHeader {
    Parameters parameters;
    Execution execution;
    int32_t row_bytes; /* a multiple of 4, and of 8 if any field has 8 bytes */
    int32_t field_count;
    int32_t column_count;
    int32_t class_weight_count;
    int64_t model_bytes;
    bool boolean_label;
    bool has_interactions;
    bool balance_classes;
    bool has_positive_class;
    ClassName positive_class;

    /* For a job that must mean what an earlier model meant: its classes, or 0 to accept any. */
    uint64_t expected_classes; /* the wrapping sum of category_key over the classes' texts */
} JobHeader;

#endif
