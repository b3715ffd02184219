/*
 * What a Scorer holds. scorer_layout.c builds it and scorer.c walks it.
 *
 * Walking trees one after another spends its time on mispredicted branches and on waiting for the
 * next node. So trees are taken in *groups* of up to 64, and a group is walked one level at a time:
 * every tree takes its first step, then every tree its second. No step branches on the data, and
 * the processor has dozens of independent loads in flight. A level of all the trees is
 * contiguous, so a model that has left the processor's cache is read back in ascending order.
 *
 * To need no branch, every step must be the same comparison. A row's feature values are first
 * copied to an array of *slots*. A numeric feature has two, which differ only for a missing value:
 * -Infinity in the first, which goes left at any threshold, and NaN in the second, which goes
 * right. A split reads the slot that sends missing values its way.
 *
 * Most categories have few values. A *small* set of them is kept as the fraction of a threshold,
 * and tested against the slot's one bit, while its number stays -Infinity. Any other category's
 * slot holds its code, which is an offset into the split's set of bits.
 *
 * A leaf is its own left child and reads slot 0, which always goes left. So a tree that has reached
 * its leaf stays there while the deeper ones go on.
 *
 * A node takes 8 bytes, about what it is stored in. Trees use the same few thresholds again and
 * again, so those are kept in one table. A leaf holds its own value if that is a float.
 */
#ifndef BONSAI_MODEL_SCORER_LAYOUT_H
#define BONSAI_MODEL_SCORER_LAYOUT_H

#include "model/scorer.h"

#define GROUP_TREES 64
#define SMALL_SET_BITS 52

typedef struct PackedNode {
    union {
        struct {
            uint16_t slot;
            uint16_t step; /* from this node to its left child */
        };
        uint32_t wide_slot; /* in a group that has wide_steps */
    };
    union {
        uint32_t index; /* of a threshold, of a set's first bit, or of a leaf in `leaves` */
        float value;    /* of a leaf, with LEAF_FLOAT */
    };
} PackedNode;

typedef enum LeafForm {
    LEAF_FLOAT,
    LEAF_DOUBLE,
    LEAF_VECTOR
} LeafForm;

/* The most that a group's splits need. */
typedef enum SetForm {
    SETS_NONE,
    SETS_SMALL,
    SETS_LARGE
} SetForm;

typedef struct TreeGroup {
    int32_t tree_count;
    int32_t depth;
    LeafForm leaf_form;
    SetForm sets;
    PackedNode *nodes;    /* level after level, so the roots come first */
    uint32_t *wide_steps; /* one for each node, or NULL if all slots and steps fit 16 bits */
    void *leaves;         /* doubles, or vectors of floats */
} TreeGroup;

typedef union Slot {
    double number;
    uint64_t code;
} Slot;

/* An input is a feature that some split tests. They are sorted by kind, so each has its loop. */
typedef enum InputKind {
    INPUT_DOUBLE,    /* a field as it is */
    INPUT_FLOAT,     /* a field rounded to float */
    INPUT_COMPUTED,  /* any other numeric feature, left to feature_value */
    INPUT_STATISTIC, /* a coded feature that has thresholds */
    INPUT_CODE,      /* a coded feature that has sets */
    INPUT_KIND_COUNT
} InputKind;

typedef struct Input {
    int32_t feature;
    int32_t field;
    uint32_t slot; /* its first */
} Input;

struct Scorer {
    const Model *model;
    ModelArena *memory;

    int32_t first_input[INPUT_KIND_COUNT + 1]; /* of each kind */
    Input *inputs;
    Slot *slots;
    uint64_t *slot_bits;      /* 0 unless the slot is for small sets */
    uint32_t first_code_slot; /* codes come after all numbers */

    int32_t group_count;
    TreeGroup *groups;
    uint32_t last_threshold;
    double *thresholds;
    uint32_t *right_sets; /* a bit for each code and one for missing, set to go right */
};

#endif
