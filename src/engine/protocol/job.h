/*
 * What to train: the parameters, and how to read the rows. Plain data, sent as it lies in memory.
 */
#ifndef BONSAI_ENGINE_PROTOCOL_JOB_H
#define BONSAI_ENGINE_PROTOCOL_JOB_H

#include <stdbool.h>
#include <stdint.h>

#include "engine/protocol/search_plan.h"
#include "model/document.h"
#include "model/model.h"

#define MAX_SHARDS 64
#define MAX_THREADS 1024
#define ROLE_NAME_BYTES 256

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
    FIELD_KEY,    /* a category_key, or CATEGORY_MISSING */
    FIELD_INTEGER /* an int64_t, or INTEGER_MISSING; only for features and times */
} FieldType;

/*
 * Some bigint has to stand for NULL, and is itself sent as the next one. The extremes are common in
 * tables, so this is an arbitrary one.
 */
#define INTEGER_MISSING INT64_C(-8765432109876543211)

/* Fields may lie anywhere in a row, aligned to their size; the bytes between them are ignored. */
typedef struct Field {
    int32_t type; /* FieldType */
    int32_t offset;
    int64_t origin; /* what a FIELD_INTEGER counts from; the engine sets it */
} Field;

/* The fields that are not features. They follow the model's fields, in this order. */
typedef enum Role {
    ROLE_LABEL,  /* a key for a text label; rows with a NULL label are not sent */
    ROLE_WEIGHT, /* the engine checks the values of labels, weights and offsets */
    ROLE_OFFSET,
    ROLE_GROUP,        /* any type: only equality matters */
    ROLE_HOLD_OUT,     /* HOLD_OUT_BY: any type; otherwise a number */
    ROLE_SPLIT_BY,     /* any type */
    ROLE_SPLIT_LATEST, /* a number */
    ROLE_EVENT,        /* a number */
    ROLE_COUNT
} Role;

typedef struct ColumnConstraint {
    int32_t
        monotone; /* -1, 0 or 1, for each of the column's fields; see data/ranks.h for a category */
    uint64_t interaction_groups; /* a bit for each list that names the column */
    bool is_named;               /* by option "features", so it is never set aside */

    /* Unless this is DOCUMENT_NONE, the texts of the column's keys are documents. */
    DocumentKind document;
    bool names_paths;   /* only those of its PATH_INCLUDED rules are used */
    bool keeps_reading; /* its parts are those of its PATH_READ_AS rules */
    bool has_words;     /* set by the engine, for a category that is also read as words */
} ColumnConstraint;

typedef enum PathAction {
    PATH_INCLUDED, /* these two also cover the paths that continue it */
    PATH_EXCLUDED,
    PATH_MONOTONE,
    PATH_READ_AS
} PathAction;

/* What an option, or the model that is being retrained, says of one path of a column. */
typedef struct PathRule {
    int32_t column;
    PathAction action;
    int32_t value; /* the direction, or the ColumnKind */
    int32_t array_length;
    bool is_other_paths; /* PATH_READ_AS, for the part that has no path */
    char path[MAX_PATH_BYTES + 1];
} PathRule;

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

typedef enum ThresholdRule {
    THRESHOLD_NONE,
    THRESHOLD_GIVEN,
    THRESHOLD_F1, /* from here on it is chosen on held-out rows */
    THRESHOLD_PRECISION,
    THRESHOLD_RECALL,
    THRESHOLD_COSTS
} ThresholdRule;

/* What is to be learnt beyond the trees. A zeroed one asks for nothing. */
typedef struct Outcomes {
    ThresholdRule rule;
    double target; /* the threshold, the precision or the recall */
    double false_positive;
    double false_negative;
    bool calibrates;
    bool learns_spread;
} Outcomes;

/*
 * A job is this header followed by
 *
 *     Field            fields[field_count + ROLE_COUNT];
 *     ColumnConstraint constraints[column_count];
 *     ClassWeight      class_weights[class_weight_count];
 *     PathRule         path_rules[path_rule_count];
 *     uint8_t          model[model_bytes];
 *
 * The model is a template that gives the columns, the names of the roles, the time zone and
 * given_options. If it has outputs, the job continues it: its objective and classes stay, and
 * its trees are kept. A column of documents is sent as one key: it is a category in a new model,
 * and in a continued one the rest of its fields are absent.
 */
typedef struct JobHeader {
    Parameters parameters;
    SearchPlan search;
    Outcomes outcomes;
    Execution execution;
    int32_t row_bytes; /* a multiple of 4, and of 8 if any field has 8 bytes */
    int32_t field_count;
    int32_t column_count;
    int32_t class_weight_count;
    int32_t path_rule_count;
    int64_t model_bytes;
    char role_names[ROLE_COUNT][ROLE_NAME_BYTES]; /* of their columns, in UTF-8 */
    bool boolean_label;
    bool has_interactions;
    bool balance_classes;
    bool has_positive_class;
    ClassName positive_class;

    /* For a job that must mean what an earlier model meant: its classes, or 0 to accept any. */
    uint64_t expected_classes; /* the wrapping sum of category_key over the classes' texts */
} JobHeader;

#endif
