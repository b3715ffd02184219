/* A block's rows, kept field by field and scored one after another. */
#include "model/block_scorer.h"

#include <stdlib.h>

#include "model/feature.h"
#include "model/scorer.h"

/* One cache line more than the rows need, so that a row's fields fall in different cache sets. */
#define FIELD_STRIDE (BLOCK_ROWS + 8)

struct BlockScorer {
    const Model *model;
    int32_t field_count;
    int32_t *fields;
    int32_t *places; /* for each of the model's fields: 1 + its index in `fields`, or 0 */
};

struct RowBlock {
    const BlockScorer *scorer;
    Scorer *walk;
    FieldValue *row;
    FieldValue values[][FIELD_STRIDE];
};

int64_t block_scorer_rows_to_pay(const Model *model)
{
    return BLOCK_ROWS;
}

BlockScorer *block_scorer_create(const Model *model)
{
    BlockScorer *scorer = calloc(1, sizeof *scorer);

    if (scorer != NULL)
        scorer->model = model;
    return scorer;
}

void block_scorer_destroy(BlockScorer *scorer)
{
    if (scorer != NULL) {
        free(scorer->fields);
        free(scorer->places);
    }
    free(scorer);
}

bool block_scorer_lay_out(BlockScorer *scorer, InterruptCheck check)
{
    const Model *model = scorer->model;
    bool *is_tested = calloc(model->feature_count + 1, sizeof *is_tested);

    scorer->fields = calloc(model->field_count + 1, sizeof *scorer->fields);
    scorer->places = calloc(model->field_count + 1, sizeof *scorer->places);
    if (is_tested == NULL || scorer->fields == NULL || scorer->places == NULL) {
        free(is_tested);
        return false;
    }
    mark_tested_features(model, is_tested);
    for (int32_t i = 0; i < model->feature_count; i++)
        for (int32_t j = 0; is_tested[i] && j < model->features[i].input_count; j++)
            scorer->places[model->features[i].inputs[j]] = 1;
    free(is_tested);
    for (int32_t field = 0; field < model->field_count; field++) {
        if (scorer->places[field] != 0) {
            scorer->fields[scorer->field_count++] = field;
            scorer->places[field] = scorer->field_count;
        }
    }
    return true;
}

size_t block_scorer_memory(const BlockScorer *scorer)
{
    return sizeof *scorer + 2 * sizeof(int32_t) * scorer->model->field_count;
}

const int32_t *block_scorer_fields(const BlockScorer *scorer, int32_t *count)
{
    *count = scorer->field_count;
    return scorer->fields;
}

int32_t block_scorer_least_rows(const BlockScorer *scorer)
{
    return 1;
}

RowBlock *row_block_create(const BlockScorer *scorer)
{
    RowBlock *block = calloc(1, sizeof *block + scorer->field_count * sizeof *block->values);

    if (block == NULL)
        return NULL;
    block->scorer = scorer;
    block->walk = scorer_create(scorer->model);
    block->row = calloc(scorer->model->field_count + 1, sizeof *block->row);
    if (block->walk != NULL && block->row != NULL)
        return block;
    row_block_destroy(block);
    return NULL;
}

void row_block_destroy(RowBlock *block)
{
    if (block != NULL) {
        scorer_destroy(block->walk);
        free(block->row);
    }
    free(block);
}

size_t row_block_memory(const RowBlock *block)
{
    return block->scorer->field_count * sizeof *block->values + scorer_memory(block->walk);
}

FieldValue *row_block_field(RowBlock *block, int32_t field)
{
    const int32_t place = block->scorer->places[field];

    return place == 0 ? NULL : block->values[place - 1];
}

void row_block_set_row(RowBlock *block, int32_t row, const FieldValue *fields)
{
    for (int32_t i = 0; i < block->scorer->field_count; i++)
        block->values[i][row] = fields[block->scorer->fields[i]];
}

void row_block_get_row(const RowBlock *block, int32_t row, FieldValue *fields)
{
    for (int32_t i = 0; i < block->scorer->field_count; i++)
        fields[block->scorer->fields[i]] = block->values[i][row];
}

void row_block_score(RowBlock *block, int32_t count, double *scores, InterruptCheck check)
{
    for (int32_t row = 0; row < count; row++) {
        if (check != NULL)
            check();
        row_block_get_row(block, row, block->row);
        scorer_raw_scores(block->walk, block->row,
                          scores + (size_t)row * block->scorer->model->output_count);
    }
}
