/*
 * When blocks pay. The times are in nanoseconds, from trained models on a Zen 3 core. Only their
 * ratios matter, and a wrong one costs time but changes no score.
 */
#include "math/portable.h"
#include "model/block_layout.h"

#define LAY_OUT_MODEL 10000.0
#define LAY_OUT_SPLIT 100.0

/* For a block of any number of rows. */
#define BLOCK_LANE 150.0
#define BLOCK_TEST 2.0
#define BLOCK_TREE 40.0
#define BLOCK_SPLIT 1.25

/* For each row. */
#define WALK_LEVEL 3.0
#define BLOCK_LEAF 0.4
#define SAVED_AN_OUTPUT 1.0 /* of a vector tree */

/* What a row saves by being in a block, were it not for the block's own cost. */
static double saving_a_row(const Model *model)
{
    double saving = WALK_LEVEL;

    for (int32_t i = 0; i < model->tree_count; i++) {
        const int32_t levels = 32 - __builtin_clz(model->trees[i].node_count);

        if (model->trees[i].node_count < 2 * MOST_MASKED_LEAVES)
            saving += WALK_LEVEL * levels - BLOCK_LEAF +
                      SAVED_AN_OUTPUT * (tree_output_count(model, &model->trees[i]) - 1);
    }
    return saving;
}

int64_t block_scorer_rows_to_pay(const Model *model)
{
    const double saving = saving_a_row(model);
    double splits = 0;

    for (int32_t i = 0; i < model->tree_count; i++)
        splits += LESSER(model->trees[i].node_count >> 1, MOST_MASKED_LEAVES);
    return (int64_t)((LAY_OUT_MODEL + LAY_OUT_SPLIT * splits) /
                     GREATER(saving - BLOCK_SPLIT * splits / BLOCK_ROWS, saving / 4));
}

void estimate_least_rows(BlockScorer *scorer)
{
    double cost = 0;

    for (const Stage *stage = scorer->stages; stage != NULL; stage = stage->next) {
        for (int32_t i = 0; i < stage->lane_count; i++)
            cost += BLOCK_LANE + BLOCK_TEST * stage->lanes[i].test_count;
        for (int32_t i = 0; i < stage->tree_count; i++)
            cost += BLOCK_TREE + (stage->trees[i].shape == TREE_OBLIVIOUS
                                      ? 0
                                      : BLOCK_SPLIT * stage->trees[i].split_count);
    }
    scorer->least_rows = (int32_t)LESSER(1 + cost / saving_a_row(scorer->model), BLOCK_ROWS);
}

int32_t block_scorer_least_rows(const BlockScorer *scorer)
{
    return scorer->least_rows;
}
