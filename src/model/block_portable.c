/* The block scorer's kernel for vectors of 16 bytes, which SSE2, NEON and most others have. */
#include "model/block_masks.h"
#include "model/block_trees.h"

const BlockKernel portable_block_kernel = {answer_lane, add_trees};
