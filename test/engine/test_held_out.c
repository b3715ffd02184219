/* Rows that option "validation" holds out reach nothing that is learnt. */
#include <stdio.h>

#include "../model/tap.h"
#include "model/feature.h"
#include "random_job.h"

static bool same_items(const void *a, const void *b, int64_t count, size_t size)
{
    return (!a && !b) || (a && b && memcmp(a, b, (size_t)count * size) == 0);
}

static bool same_features(const Model *a, const Model *b)
{
    bool same = a->feature_count == b->feature_count;

    for (int32_t i = 0; same && i < a->feature_count; i++) {
        const ModelFeature *feature = &a->features[i];
        if (!feature_is_coded(feature))
            continue;

        /* A dictionary is left out if no tree of those that are kept needs it. */
        const Dictionary *first = &a->dictionaries[feature->dictionary];
        const Dictionary *second = &b->dictionaries[feature->dictionary];
        if (a->tree_count != b->tree_count && (first->count == 0 || second->count == 0))
            continue;
        same = first->count == second->count &&
               same_items(first->keys, second->keys, first->count, sizeof(uint64_t)) &&
               same_items(feature->statistics, b->features[i].statistics, first->count + 1,
                          sizeof(double));
    }
    return same;
}

static bool same_trees(const Model *a, const Model *b)
{
    bool same = same_items(a->base_scores, b->base_scores, a->output_count, sizeof(double));

    for (int32_t tree = 0; same && tree < LESSER(a->tree_count, b->tree_count); tree++) {
        same = a->trees[tree].node_count == b->trees[tree].node_count;
        for (int32_t i = 0; same && i < a->trees[tree].node_count; i++) {
            const ModelNode *first = &a->trees[tree].nodes[i];
            const ModelNode *second = &b->trees[tree].nodes[i];

            same = first->feature == second->feature &&
                   first->missing_left == second->missing_left && first->gain == second->gain &&
                   first->cover == second->cover;
            if (first->feature == NODE_LEAF)
                same = same && leaf_value(&a->trees[tree], first, 0) ==
                                   leaf_value(&b->trees[tree], second, 0);
            else if (a->features[first->feature].kind != FEATURE_CATEGORY)
                same = same && first->threshold == second->threshold;
        }
    }
    return same;
}

static bool is_held_out(const Table *table, int32_t row)
{
    return table_get(table, row, table_role(table, ROLE_HOLD_OUT)) != 0.0;
}

/* Gives the held-out rows values that no other row has, others' labels and other weights. */
static void spoil_held_out(Table *table, uint64_t *random)
{
    for (int32_t row = 0; row < table->rows; row++) {
        if (!is_held_out(table, row))
            continue;
        for (int32_t column = 0; column < table->columns; column++)
            table_set(table, row, column,
                      chance(random, 0.1) ? NAN : below(random, 3) * 500 + below(random, 20));
        table_set(table, row, table_role(table, ROLE_LABEL),
                  table_label(table, below(random, table->rows)));
        table_set(table, row, table_role(table, ROLE_WEIGHT), 1.0 + uniform(random) * 1000);
    }
}

static bool trees_stay(int32_t number, JobSize size, int *changed_scores)
{
    uint64_t random = (uint64_t)number;
    RandomJob job = held_out_job_create(number, size);

    spoil_held_out(job.table, &random);

    Model *model = table_train(job.table, job.header);
    const bool stays = same_features(model, job.reference) && same_trees(model, job.reference);

    *changed_scores += model->validation.score != job.reference->validation.score;
    if (!stays)
        printf("# job %d, of objective %s, differs\n", number,
               objective_table[model->objective].name);
    model_destroy(model);
    random_job_destroy(&job);
    return stays;
}

int main(void)
{
    const JobSize small = {3000, 8, 5, 4};
    /* More rows than the sample that cuts come from. */
    const JobSize tall = {1200000, 2, 3, 1};
    int changed_scores = 0;
    bool stay = true;

    for (int32_t number = 0; number < 2 * JOB_KINDS; number++)
        stay &= trees_stay(number, number % 29 == 0 ? tall : small, &changed_scores);
    check(stay, "other held-out values leave the trees, dictionaries and statistics as they were");
    check(changed_scores > JOB_KINDS * 3 / 2, "and they do change the validation score");
    return done_testing();
}
