/*
 * A model as the block scorer has it.
 *
 * A *test* is a question that splits ask: a feature, a threshold or a set, and a way for missing
 * values. A block answers each distinct test once, for all of its rows, as a *mask*: 256 bits, set
 * for the rows that go right. After that a split costs a few bitwise operations, whatever the
 * number of rows that reach it. block_masks.h makes the masks, and block_trees.h uses them.
 *
 * The trees are taken in *stages*, each with no more tests than 16 bits can number. That bounds the
 * masks of any model to 2 MB. Most models are one stage.
 *
 * A stage's tests are grouped into *lanes*. All the tests of a lane are on one feature, and are
 * answered by one method. A lane's distinct thresholds, in order, are its *cuts*.
 */
#ifndef BONSAI_MODEL_BLOCK_LAYOUT_H
#define BONSAI_MODEL_BLOCK_LAYOUT_H

#include <stdalign.h>
#include <string.h>

#include "model/block_scorer.h"

/* Masks and scratch arrays are filled in runs of this many rows. */
#define RUN_ROWS 16

typedef struct Mask {
    alignas(32) uint16_t words[BLOCK_ROWS / 16];
} Mask;

/* Mask 0 belongs to no test, and sends every row left. */
#define MOST_MASKS 65536

/* A rank fits in a byte: 0 for a missing value, and otherwise 1 + the number of cuts below it. */
#define MOST_LANE_CUTS 254

/* Masks cost a step for each split, and a walk one for each level. Larger trees are walked. */
#define MOST_MASKED_LEAVES 8192

typedef enum LaneMethod {
    LANE_COMPARE,  /* a few thresholds: each is compared with every value */
    LANE_RANK,     /* many: each value is ranked among them, and masks are made from the ranks */
    LANE_TABULATE, /* sets: a mask is the union of the masks of its codes */
    LANE_LOOK_UP   /* sets of very many codes: each row is looked up in each */
} LaneMethod;

typedef struct LaneTest {
    uint8_t cut; /* which of the lane's thresholds, from 1 */
    bool missing_left;

    /* The cut's entries in the two tables of rank_lane, in units that an address can scale. */
    uint8_t high_entry;
    uint8_t low_entry;
} LaneTest;

#define ENTRY_UNIT 8

/*
 * Narrows the search for a value's rank. The range of the cuts is divided into equal buckets, and
 * the rank is at least starts[bucket], and less than 2^steps above that. Bucket 0 is for missing
 * values.
 */
typedef struct Buckets {
    float scale;
    float shift;
    int32_t count;
    int32_t steps;
    uint8_t *starts;
} Buckets;

/* Floats from here up are whole numbers, and their low bits count from 0. */
#define BUCKET_ZERO 0x1p23F

typedef struct Lane {
    LaneMethod method;
    int32_t feature;
    bool is_single; /* its values and keys have 32 bits */
    int32_t test_count;
    int32_t first_mask; /* the tests have this and the next */
    int32_t code_count; /* for sets */
    LaneTest *tests;
    union {
        double *cuts; /* LANE_COMPARE: ascending */
        void *keys;   /* LANE_RANK: 0, the cuts' keys, and padding for the search to read */
        const uint32_t **sets; /* one for each test */
    };
    Buckets buckets;
} Lane;

typedef enum TreeShape {
    /* One mask a level, from the bottom up, padded with mask 0 to 8 or 16. */
    TREE_OBLIVIOUS,
    /* A mask for each split of the complete tree, in preorder. Mask 0 fills in below a leaf. */
    TREE_COMPLETE,
    /*
     * Two numbers for each split, parents first: its mask, and the leaf that it divides. The left
     * child keeps that leaf's number, and split i gives its right child the number i + 1.
     */
    TREE_LISTED
} TreeShape;

typedef union BlockLeaf {
    double value;
    float single;        /* with float_sums */
    const float *values; /* of a vector tree */
} BlockLeaf;

typedef struct BlockTree {
    int32_t output; /* or TREE_ALL_OUTPUTS */
    uint16_t split_count;
    uint8_t shape; /* a TreeShape */
    uint8_t depth; /* unless it is listed */
    uint16_t *splits;
    BlockLeaf *leaves; /* unless the tree is listed, a leaf's number is its path in binary */
} BlockTree;

/* What a walk reads of a ModelNode. */
typedef struct WalkedNode {
    int32_t feature;
    int32_t left : 31;
    bool missing_left : 1;
    union {
        double threshold;
        uint32_t *set;
        BlockLeaf leaf;
    };
} WalkedNode;

/* Either one tree that is walked, or lanes and trees. */
typedef struct Stage {
    struct Stage *next;
    WalkedNode *walked;
    int32_t walked_output;
    int32_t lane_count;
    int32_t tree_count;
    Lane *lanes;      /* by feature */
    BlockTree *trees; /* each output's are together where possible, and always in their order */
} Stage;

/* How a feature's values are had from a block's fields. */
typedef enum FeatureSource {
    SOURCE_UNTESTED,
    SOURCE_FIELD, /* they are a field's own */
    SOURCE_CODED,
    SOURCE_COMPUTED
} FeatureSource;

/* A block keeps the fields of each precision in columns of their own width. */
typedef struct FieldList {
    int32_t count;
    int32_t *fields;
} FieldList;

struct BlockScorer {
    const Model *model;
    ModelArena *memory;
    ModelArena *scratch; /* only while the layout is being built */

    Stage *stages;
    uint8_t *sources; /* a FeatureSource for each feature */

    /* The fields that splits read, and for each of the model's fields its place among them. */
    FieldList singles;
    FieldList doubles; /* with the keys of categories */
    int32_t *places;   /* in `singles` followed by `doubles`, from 1; 0 if it is in neither */

    int32_t mask_count;    /* of the stage that has most */
    int32_t scratch_masks; /* the most that a lane or a tree needs for itself */
    int32_t least_rows;
};

/* NULL without memory. */
static inline void *layout_copy(BlockScorer *scorer, const void *bytes, size_t size)
{
    void *copy = arena_allocate(&scorer->memory, size, 1);

    return copy != NULL ? memcpy(copy, bytes, size) : NULL;
}

static inline bool is_single_field(const Model *model, int32_t field)
{
    const ModelColumn *column = &model->columns[model_column_of_field(model, field)];

    return column->single_precision && column->kind != COLUMN_CATEGORY;
}

/* The last step of laying out. */
void estimate_least_rows(BlockScorer *scorer);

#endif
