/*
 * The block scorer's inner loops. They are written once, in the vector extensions of GCC and clang,
 * and compiled for each width of vector: see block_portable.c and block_avx2.c.
 */
#ifndef BONSAI_MODEL_BLOCK_KERNEL_H
#define BONSAI_MODEL_BLOCK_KERNEL_H

#include "model/block_layout.h"

#define CACHE_LINE 64

/* The most trees whose leaves are added to a row's sum while it is in a register. */
#define GROUP_TREES 8

/* What the kernels work on. */
typedef struct BlockWork {
    const Model *model;
    int32_t row_count;
    Mask *masks;
    Mask *scratch;
    double *scores; /* as for row_block_score */
    InterruptCheck check;
} BlockWork;

typedef struct BlockKernel {
    /* Makes the lane's masks. `values` are its feature's floats or doubles, for whole runs of rows.
     */
    void (*answer_lane)(const BlockWork *work, const Lane *lane, const void *values);

    /* Adds trees that have the same `output` to the scores. */
    void (*add_trees)(const BlockWork *work, const BlockTree *trees, int32_t count);
} BlockKernel;

extern const BlockKernel portable_block_kernel;

#ifdef __x86_64__
extern const BlockKernel avx2_block_kernel;
#endif

/* A new block has the quickest kernel that the processor can run. This is for comparing them. */
void row_block_use_kernel(RowBlock *block, const BlockKernel *kernel);

#endif
