/*
 * A model in memory, shared by the trainer and by the scoring functions.
 *
 * A value passes through three forms. A source *column* is decoded into one or more *fields*: a
 * number or a category's key (a timestamp gives its instant and its calendar parts, an array one
 * field an element). A *feature* is what trees test: an operator applied to fields, such as a
 * field as it is, or a statistic of the field's category (see feature.h).
 *
 * A column of documents (document.h), such as a jsonb or a free text, has *parts*. Each is like a
 * column of its own, and reads one path of the document in one way.
 *
 * All text is UTF-8. A model owns everything it points to; model_destroy frees it at once.
 *
 * A model's *outline* is all of it but the bulk that scoring does not read: its trees' `nodes` and
 * its dictionaries' `texts` are NULL. A Scorer has the nodes in a smaller form.
 */
#ifndef BONSAI_MODEL_MODEL_H
#define BONSAI_MODEL_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/category.h"
#include "model/model_arena.h"
#include "model/objective.h"

/* pg_dump fails on a larger bytea, since its hex text passes 1 GB. */
#define MAX_MODEL_BYTES (500 * 1024 * 1024)
#define MAX_FIELDS 16384
#define MAX_FEATURE_INPUTS 12
#define MAX_NUMERIC_INPUTS 4 /* of an operator that only computes with numbers */
#define MAX_TERMS 65535
#define MAX_CLASSES 1000
#define MAX_TREE_DEPTH 4096

/* LightGBM's bound, for the features of its models that count zero as missing. */
#define NEAR_ZERO ((double)1e-35F)

/* The numbers of the enums in this file are stored in models. */
typedef enum ColumnKind {
    COLUMN_NUMBER = 0,      /* 1 field */
    COLUMN_CATEGORY = 1,    /* 1 field, a key */
    COLUMN_DATE = 2,        /* seconds since 1970; with 4 fields also month, day, weekday */
    COLUMN_TIMESTAMP = 3,   /* seconds since 1970; with 5 fields also month, day, weekday, hour */
    COLUMN_TIMESTAMPTZ = 4, /* the same, with the parts taken in the model's time zone */
    COLUMN_ARRAY = 5,       /* 1 field for each element */
    COLUMN_PARTS = 6,       /* those of its parts, in order; only they have the kinds below */
    COLUMN_SUMMARY = 7,     /* of a list of numbers: count, sum, mean, least and greatest */
    COLUMN_SET = 8,         /* the number of members, then the fields of a Vocabulary */
    COLUMN_WORDS = 9,       /* the number of words, and then the same */
    COLUMN_KIND_COUNT
} ColumnKind;

/* What a column's values were in training. It says how to read one that comes as text. */
typedef enum DocumentKind {
    DOCUMENT_NONE = 0,
    DOCUMENT_TEXT = 1, /* also on a number or a date that was held as text, which may not parse */
    DOCUMENT_JSON = 2,
    DOCUMENT_LIST = 3,
    DOCUMENT_LEXEMES = 4,
    DOCUMENT_RANGE = 5,
    DOCUMENT_POINT = 6,
    DOCUMENT_VECTOR = 7,
    DOCUMENT_SPARSE_VECTOR = 8,
    DOCUMENT_KIND_COUNT
} DocumentKind;

/*
 * The *terms* of a part: words and pairs of them, or members of a set. It gives a field for each
 * score, and then one for each tested term, which is 1 if the row has it and 0 if not. A score is a
 * linear model of the terms that a row has; see vocabulary_scores.
 */
typedef struct Vocabulary {
    int32_t dictionary;
    int32_t score_count; /* none, or one for each output */
    float *rarities;     /* [code], if there are scores: the inverse document frequency */
    float *weights;      /* [code][score] */
    int32_t tested_count;
    int32_t *tested; /* codes */
} Vocabulary;

typedef struct ModelColumn {
    const char *name; /* a part's is its column's, and then its path */
    ColumnKind kind;
    bool single_precision; /* values are rounded to float before they are compared */
    int32_t first_field;   /* columns own consecutive fields, in order */
    int32_t field_count;
    bool blank_padded; /* a category's trailing blanks do not count, as in char(n) */
    bool is_optional;  /* release 1.0 would have left it out, so a row may lack it */
    double origin;     /* a whole number that is subtracted from each value; see origin.h */

    DocumentKind document;
    int32_t part_count;
    struct ModelColumn *parts;

    /* Only for a part. Without a path, it is the set of the paths that no other part reads. */
    const char *path;
    struct ColumnProfile *profile;
    Vocabulary *vocabulary;
} ModelColumn;

static inline bool has_vocabulary(ColumnKind kind)
{
    return kind == COLUMN_SET || kind == COLUMN_WORDS;
}

static inline bool is_time_kind(ColumnKind kind)
{
    return kind == COLUMN_DATE || kind == COLUMN_TIMESTAMP || kind == COLUMN_TIMESTAMPTZ;
}

/* Whether a text column could have become this one, without parts. */
static inline bool may_be_retyped_text(const ModelColumn *column)
{
    return column->kind == COLUMN_NUMBER || is_time_kind(column->kind);
}

/* A number is NaN when missing, a key CATEGORY_MISSING. */
typedef union FieldValue {
    double number;
    uint64_t key;
} FieldValue;

/* The categories of one field that were frequent enough to learn from. */
typedef struct Dictionary {
    int32_t count;
    uint64_t *keys; /* ascending */
    const char **texts;
} Dictionary;

typedef enum FeatureKind {
    FEATURE_NUMBER = 0,
    FEATURE_CATEGORY = 1,  /* tested for membership of a set */
    FEATURE_STATISTIC = 2, /* a number looked up by category */
    FEATURE_SENTINEL = 3,  /* a number, of which one value stands for missing */

    /* These are *generated*: a search makes them, and their inputs may lie in several columns. */
    FEATURE_SUM = 4,
    FEATURE_DIFFERENCE = 5,
    FEATURE_PRODUCT = 6,
    FEATURE_RATIO = 7,
    FEATURE_CROSS = 8,     /* a number looked up by the combination of its inputs' values */
    FEATURE_DEVIATION = 9, /* the second input, less a number looked up by the first */
    FEATURE_KIND_COUNT
} FeatureKind;

/*
 * A category's *code* is its index in the dictionary, or `count` if it is not there. A missing
 * category has no code: like a missing number, it follows each node's `missing_left`.
 */
typedef struct ModelFeature {
    FeatureKind kind;
    int32_t input_count;
    int32_t inputs[MAX_FEATURE_INPUTS]; /* fields */
    int32_t dictionary;                 /* -1 for a number */
    double *statistics;                 /* one for each code, so count + 1; or NULL */
    bool zero_is_missing; /* FEATURE_NUMBER: so is any value within NEAR_ZERO of zero */
    double sentinel;      /* FEATURE_SENTINEL: as XGBoost's parameter `missing` */
    uint16_t key_inputs;  /* of a keyed feature: a bit for each input that is a category */
} ModelFeature;

#define NODE_LEAF (-1)

typedef struct ModelNode {
    int32_t feature;   /* or NODE_LEAF */
    int32_t left : 31; /* within the tree and above this node's index; the right child is next */
    bool missing_left : 1;
    union {
        double threshold; /* a number or statistic goes left if it is <= this; may be infinite */
        uint32_t *set;    /* FEATURE_CATEGORY: bit `code` is set to go left; count / 32 + 1 words */
        double value;     /* a leaf: what is added to the raw score */
        float *values;    /* a leaf of a vector tree: the same, for each output */
    };
    double gain;  /* splits only; stored with a float's precision */
    double cover; /* training rows that reached the node (for imported models, their cover) */
} ModelNode;

/*
 * The `output` of a *vector tree*, which adds to every output of a multiclass model. It means the
 * same as one ordinary tree for each output in turn, with the same splits and an equal share of
 * their gains. A model may have both kinds of tree, in any order.
 */
#define TREE_ALL_OUTPUTS (-1)

typedef struct ModelTree {
    int32_t output; /* or TREE_ALL_OUTPUTS */
    int32_t node_count;
    ModelNode *nodes; /* the root is first, and every other node is the child of one split */
} ModelTree;

/* How a column's first field was distributed in training, for measuring drift. */
typedef struct ColumnProfile {
    double null_rate;
    int32_t edge_count;
    FieldValue *edges; /* numbers: ascending inclusive upper edges; categories: frequent keys */
    double *shares;    /* of the present values: one for each edge, then one for the rest */
} ColumnProfile;

typedef struct Validation {
    const char *method; /* NULL if there was none; else "fraction", "cross-validation", ... */
    Metric metric;
    int32_t ndcg_at;
    int64_t rows;
    double score;
} Validation;

/* Something that training noticed about the rows. */
typedef struct Finding {
    const char *kind;   /* "copies", "leak", ...; a text, so that later releases can add kinds */
    const char *column; /* or NULL */
    const char *message;
    const char *remedy; /* in full sentences; or NULL */
} Finding;

/* What says how far to trust a model. A zeroed one says nothing, as in an imported model. */
typedef struct Diagnosis {
    bool has_baseline;
    double baseline; /* validation.metric of the best constant, on the same rows */

    /* The columns by which the validation rows were drawn; with neither, it was at random. */
    const char *split_by;
    const char *split_latest;

    int32_t finding_count;
    Finding *findings;
} Diagnosis;

/* One setting that a search tried. */
typedef struct TrialRecord {
    const char *options; /* a JSON object */
    double score;        /* validation.metric on the search's folds */
    double weight;       /* its share of the model */
} TrialRecord;

/* Held-out errors, from which intervals are made: see interval.h. A zeroed one gives none. */
typedef struct Intervals {
    int32_t bin_count;
    double *edges;     /* the highest score of each bin but the last */
    double *quantiles; /* [bin][knot], ascending */
    double reach;
    double floor; /* no bound passes these two, which may be infinite */
    double ceiling;
    bool starts_at_floor; /* most labels are there */

    /* Their sum is the logarithm of how wide a row's interval is. An outline has their nodes. */
    int32_t tree_count;
    ModelTree *trees;
} Intervals;

/* From `start` to the next span's, a row's hazard is exp(log_rate + slope * its raw score). */
typedef struct HazardSpan {
    double start;
    double log_rate;
    double slope;
} HazardSpan;

typedef struct Hazard {
    int32_t span_count;
    HazardSpan *spans;
} Hazard;

typedef struct Model {
    ModelArena *arena;
    int32_t stored_format; /* of the bytes that it was loaded from, if any; storing chooses anew */

    Objective objective;
    double objective_parameter; /* quantile_alpha, huber_delta or tweedie_variance_power */

    /* Names of columns; NULL where the model has none. */
    const char *label;
    const char *weight;
    const char *offset;
    const char *group;
    const char *event;
    const char *timezone;
    bool offset_is_exposure; /* the offset is its column's logarithm */

    /* JSON objects: the options that the caller gave, and the values that training settled on. */
    const char *given_options;
    const char *chosen_options;

    /* Binary: the negative class, then the positive one. Multiclass: one for each output. */
    int32_t class_count;
    const char **classes;
    double *class_values; /* NULL unless the classes are numbers */

    int64_t rows;
    int32_t output_count;
    double *base_scores;
    bool float_sums; /* a score is rounded to float after each tree, as XGBoost has it */

    int32_t column_count;
    ModelColumn *columns;
    ColumnProfile *profiles; /* one for each column, or NULL */
    int32_t field_count;

    int32_t dictionary_count;
    Dictionary *dictionaries;
    int32_t feature_count;
    ModelFeature *features;
    int32_t tree_count;
    ModelTree *trees;
    bool *is_tested; /* only in an outline: for each feature, whether a split tests it */

    /* After each round: the objective's own metric, and validation.metric. NaN where unknown. */
    int32_t round_count;
    double *training_history;
    double *validation_history;
    Validation validation;
    Diagnosis diagnosis;

    /* Binary: the least probability at which the class is the positive one. */
    bool has_threshold;
    double threshold;

    Intervals intervals;
    Hazard hazard;       /* of objective "survival" */
    int32_t trial_count; /* 0 unless a search made it */
    TrialRecord *trials;
} Model;

/* The option that names the model's offset column. */
static inline const char *model_offset_role(const Model *model)
{
    return model->offset_is_exposure ? "exposure" : "offset";
}

/* An empty model, or NULL without memory. */
Model *model_create(void);
void model_destroy(Model *model);

/* Zeroed memory that lasts as long as the model, or NULL. */
void *model_allocate(Model *model, size_t count, size_t size);

/* The code of a category that is not missing. */
int32_t dictionary_code(const Dictionary *dictionary, uint64_t key);

static inline size_t set_word_count(const Dictionary *dictionary)
{
    return (size_t)dictionary->count / 32 + 1;
}

static inline bool set_has(const uint32_t *set, uint32_t code)
{
    return set[code / 32] >> (code % 32) & 1;
}

static inline void set_add(uint32_t *set, uint32_t code)
{
    set[code / 32] |= UINT32_C(1) << (code % 32);
}

static inline bool is_vector_tree(const ModelTree *tree)
{
    return tree->output == TREE_ALL_OUTPUTS;
}

/* A tree adds to this many consecutive outputs, from tree_first_output on. */
static inline int32_t tree_output_count(const Model *model, const ModelTree *tree)
{
    return is_vector_tree(tree) ? model->output_count : 1;
}

static inline int32_t tree_first_output(const ModelTree *tree)
{
    return is_vector_tree(tree) ? 0 : tree->output;
}

/* What a leaf adds to one of its tree's outputs. */
static inline double leaf_value(const ModelTree *tree, const ModelNode *leaf, int32_t output)
{
    return is_vector_tree(tree) ? leaf->values[output] : leaf->value;
}

bool has_vector_trees(const Model *model);

/* Users see a vector tree as the ordinary trees that it stands for. This counts those. */
int32_t model_ordinary_tree_count(const Model *model);

/* The ordinary tree for one of a tree's outputs. `nodes` has room for the tree's, and may be used.
 */
ModelTree ordinary_tree(const Model *model, const ModelTree *tree, int32_t output,
                        ModelNode *nodes);

/* The index of the column that owns a field. */
int32_t model_column_of_field(const Model *model, int32_t field);

/* The part that owns a field, or its column if that has none. */
const ModelColumn *model_part_of_field(const Model *model, int32_t field);

/* Its parts, and its columns that have none. */
int32_t model_part_count(const Model *model);

/*
 * The same model with each of those as a column. It points into the model, and into `columns` and
 * `profiles`, which have room for them.
 */
Model model_by_parts(const Model *model, ModelColumn *columns, ColumnProfile *profiles);

/* What the model has allocated, in bytes. */
size_t model_memory(const Model *model);

/*
 * Stores in format 1 if that can hold the model. One with no outputs and no trees can be stored
 * too: a job's template is one.
 */
size_t model_stored_size(const Model *model);
void model_store(const Model *model, uint8_t *bytes);

typedef enum ModelStatus {
    MODEL_OK,
    MODEL_NOT_A_MODEL,
    MODEL_LATER_FORMAT, /* this and the next five: a later release made it */
    MODEL_LATER_SECTION,
    MODEL_LATER_OBJECTIVE,
    MODEL_LATER_METRIC,
    MODEL_LATER_COLUMN_KIND,
    MODEL_LATER_OPERATOR,
    MODEL_TRUNCATED,
    MODEL_DAMAGED, /* the hash does not match */
    MODEL_INVALID, /* the hash matches, but the content contradicts itself */
    MODEL_NO_MEMORY
} ModelStatus;

/* Whether everything that this file says of a model holds: MODEL_OK, _INVALID or _NO_MEMORY. */
ModelStatus model_check(const Model *model);

/*
 * The bytes are untrusted: the hash and every index are checked. Optional sections that this
 * release does not know are left out, so a model that is stored again no longer has them.
 */
ModelStatus model_load(const uint8_t *bytes, size_t length, Model **model);

/* Sees a sound tree, which is gone after the call. Returns false if it ran out of memory. */
typedef bool (*TreeVisitor)(void *state, const Model *model, const ModelTree *tree);

/*
 * Makes the same checks, but keeps only the outline. `visit` is shown each tree as it is read. By
 * then the model has its tree_count, and all that comes before the trees with its indexes in range.
 */
ModelStatus model_load_outline(const uint8_t *bytes, size_t length, TreeVisitor visit, void *state,
                               Model **outline);

#endif
