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
 * answered by one method.
 */
#ifndef BONSAI_MODEL_BLOCK_LAYOUT_H
#define BONSAI_MODEL_BLOCK_LAYOUT_H

#include <stdalign.h>

#include "math/portable.h"
#include "model/block_scorer.h"

/* Masks and scratch arrays are filled in runs of this many rows. */
#define RUN_ROWS 16

typedef struct Mask {
    alignas(32) uint16_t words[BLOCK_ROWS / 16];
} Mask;

/* Mask 0 belongs to no test, and sends every row left. */
#define MOST_MASKS 65536

/* A rank, from 0 to the number of cuts, fits in a byte. */
#define MOST_LANE_CUTS 255

/* Masks cost a step for each split, and a walk one for each level. Larger trees are walked. */
#define MOST_MASKED_LEAVES 8192

typedef enum LaneMethod {
    LANE_COMPARE,  /* a few thresholds: each is compared with every value */
    LANE_RANK,     /* many: each value is ranked among them, and masks are made from the ranks */
    LANE_TABULATE, /* sets: a mask is the union of the masks of its codes */
    LANE_LOOK_UP   /* sets of very many codes: each row is looked up in each */
} LaneMethod;

typedef struct LaneTest {
    uint16_t mask;
    uint8_t cut; /* the threshold's index */
    bool missing_left;
} LaneTest;

/*
 * Narrows the search for a value's rank. The range of the cuts is divided into equal buckets, and
 * the rank is at least starts[bucket], and less than 2^steps above that.
 */
typedef struct Buckets {
    double scale;
    double shift;
    int32_t count;
    int32_t steps;
    uint8_t *starts;
} Buckets;

/* Doubles from here up are whole numbers, and their low bits count from 0. */
#define FIRST_BUCKET 0x1p52

#define SIGN_BIT (UINT64_C(1) << 63)

/*
 * find_buckets in block_masks.h does the same as these two, for vectors. A greater number never has
 * a lesser bucket, so only the cuts in a value's own bucket need be compared with it. That is done
 * by keys, integers in the order of their numbers, since a search on doubles takes twice as long.
 */
static inline int32_t bucket_of(const Buckets *buckets, double number)
{
    return (uint16_t)double_bits(clamp(number * buckets->scale + buckets->shift, FIRST_BUCKET,
                                       FIRST_BUCKET + (buckets->count - 1)));
}

static inline uint64_t key_of(double number)
{
    return number < 0 ? ~double_bits(number) : double_bits(number) | SIGN_BIT;
}

typedef struct Lane {
    LaneMethod method;
    int32_t feature;
    int32_t test_count;
    int32_t code_count; /* for sets */
    LaneTest *tests;
    union {
        double *cuts;          /* LANE_COMPARE: ascending */
        uint64_t *keys;        /* LANE_RANK: the cuts', and then as many as a search may read */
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
    uint8_t shape;
    uint8_t depth; /* unless it is listed */
    uint16_t *splits;
    BlockLeaf *leaves; /* unless the tree is listed, a leaf's number is its path in binary */
} BlockTree;

/* Either one tree that is walked, or lanes and trees. */
typedef struct Stage {
    struct Stage *next;
    const ModelTree *walked;
    int32_t lane_count;
    int32_t tree_count;
    Lane *lanes;      /* by feature */
    BlockTree *trees; /* each output's are together where possible, and always in their order */
} Stage;

/* How a feature's values are had from a block's fields. */
typedef enum FeatureSource {
    SOURCE_UNTESTED,
    SOURCE_FIELD,  /* they are a field's */
    SOURCE_SINGLE, /* they are a field's, rounded to float */
    SOURCE_CODED,
    SOURCE_COMPUTED
} FeatureSource;

struct BlockScorer {
    const Model *model;
    Model *memory;  /* an empty model, for its allocator */
    Model *scratch; /* another, which lasts only while the layout is being built */

    Stage *stages;
    uint8_t *sources; /* a FeatureSource for each feature */
    int32_t field_count;
    int32_t *fields;
    int32_t *places; /* for each of the model's fields: 1 + its index in `fields`, or 0 */

    int32_t mask_count;    /* of the stage that has most */
    int32_t scratch_masks; /* the most that a lane or a tree needs for itself */
    int32_t least_rows;
};

/* The last step of laying out. */
void estimate_least_rows(BlockScorer *scorer);

#endif
