/*
 * The host chooses the trees to drop and sends them back to the device, so a DART fit runs by
 * itself, a round at a time.
 */
#include "engine/boost/dart.h"

#include "engine/support/memory.h"

/* Each tree that is dropped costs two walks over the rows. */
#define MOST_DROPPED_ROUNDS 50

static void scale_round(TreeGrower *grower, Fit *fit, int32_t round, double added, double kept)
{
    const int32_t outputs = fit->tree_count / fit->rounds;

    for (int32_t output = 0; output < outputs; output++) {
        GrownTree *tree = &fit->trees[round * outputs + output];
        grower_apply(grower, tree, tree->weight * added);
        tree->weight *= kept;
    }
}

/* The new trees and the dropped ones are scaled to add up to one round's worth. */
double dart_round(TreeGrower *grower, Fit *fit)
{
    const Parameters *parameters = &fit->parameters;
    const int32_t round = fit->rounds;
    const uint64_t seed = hash_pair(draw_seed(parameters->seed, DRAW_DROP), (uint64_t)round);
    const double rate = LESSER(parameters->dart_drop_rate, MOST_DROPPED_ROUNDS / (round + 1.0));
    int32_t *dropped = ALLOCATE(int32_t, round);
    int32_t count = 0;

    for (int32_t earlier = 0; earlier < round; earlier++)
        if (hash_fraction(hash_pair(seed, (uint64_t)earlier)) < rate)
            dropped[count++] = earlier;

    const double share = count > 0 ? 1.0 / (count + parameters->learning_rate) : 1.0;
    for (int32_t i = 0; i < count; i++)
        scale_round(grower, fit, dropped[i], -1.0, 1.0);
    grower_pass(grower, (RoundPass){.round = round, .adapts = true});
    grower_pass(grower, (RoundPass){.round = round});
    grower_grow_round(grower, round, 0, share);
    for (int32_t i = 0; i < count; i++)
        scale_round(grower, fit, dropped[i], count * share, count * share);
    grower_pass(grower, (RoundPass){.round = round + 1, .records = true});
    memory_release(dropped);
    return share;
}
