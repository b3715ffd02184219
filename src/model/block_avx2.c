/* The block scorer's kernel for AVX2, in which a mask is one register. */
#include "model/block_kernel.h"

#ifdef __x86_64__
#define BLOCK_AVX2

#include "model/block_masks.h"
#include "model/block_trees.h"

const BlockKernel avx2_block_kernel = {answer_lane, add_trees};
#endif
