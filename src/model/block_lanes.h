/* Collects the distinct tests of a stage, and groups them into lanes. */
#ifndef BONSAI_MODEL_BLOCK_LANES_H
#define BONSAI_MODEL_BLOCK_LANES_H

#include "model/block_layout.h"

typedef struct TestTable TestTable;

/* For stages of at most that many splits. It lives in scorer->scratch. NULL without memory. */
TestTable *test_table_create(BlockScorer *scorer, int64_t split_count);

/* How many more tests the stage can take. */
int32_t test_table_room(const TestTable *table);

/* The number of the mask that answers a split. There must be room for a new one. */
uint16_t test_table_add(TestTable *table, const ModelNode *split);

/* Gives the stage its lanes, renumbers the masks in its trees, and empties the table. False without
 * memory. */
bool test_table_finish(TestTable *table, Stage *stage);

#endif
