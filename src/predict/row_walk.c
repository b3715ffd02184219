/*
 * The walk follows PostgreSQL's rules for alignment and varlena headers, as heap_deform_tuple does.
 * In a row without NULLs, fixed-width attributes that no padding can separate are passed in one
 * step, so the cost is that of the attributes that are wanted or vary in length.
 */
#include "postgres.h"

#include "access/tupmacs.h"

#include "predict/row_walk.h"

typedef struct Step {
    int32 attribute; /* the first that it passes */
    int32 length;    /* as attlen */
    uint32 align_mask;
} Step;

struct RowWalk {
    int count;
    Step *steps; /* one for each attribute */
    int merged_count;
    Step *merged_steps;
    int32 *positions;
};

static bool can_merge(const Step *run, const Step *next)
{
    return run->length > 0 && next->length > 0 && next->align_mask <= run->align_mask &&
           (run->length & next->align_mask) == 0;
}

RowWalk *row_walk_create(TupleDesc row_type, int count, const bool *is_wanted)
{
    RowWalk *walk = palloc(sizeof *walk);
    int needed_count = 0;

    *walk = (RowWalk){.count = count,
                      .steps = palloc(count * sizeof(Step)),
                      .merged_steps = palloc(count * sizeof(Step)),
                      .positions = palloc(count * sizeof(int32))};
    for (int i = 0; i < count; i++) {
        Form_pg_attribute attribute = TupleDescAttr(row_type, i);
        const Step step = {i, attribute->attlen, att_align_nominal(1, attribute->attalign) - 1};
        Step *merged = walk->merged_steps;

        walk->steps[i] = step;
        if (i > 0 && !is_wanted[i] && can_merge(&merged[walk->merged_count - 1], &step))
            merged[walk->merged_count - 1].length += step.length;
        else
            merged[walk->merged_count++] = step;
        if (is_wanted[i])
            needed_count = walk->merged_count;
    }
    walk->merged_count = needed_count;
    return walk;
}

/* Notes where the step's value is, and returns the position after it. */
static pg_attribute_always_inline uint32 take_step(const Step *step, const char *data,
                                                   uint32 position, int32 *positions)
{
    /* A varlena with a one-byte header is not aligned. Padding is always zero. */
    if (step->length != -1 || !VARATT_NOT_PAD_BYTE(data + position))
        position = (position + step->align_mask) & ~step->align_mask;
    positions[step->attribute] = (int32)position;
    if (step->length > 0)
        return position + step->length;
    return position + (uint32)(step->length == -1 ? VARSIZE_ANY(data + position)
                                                  : strlen(data + position) + 1);
}

const int32 *row_walk_positions(const RowWalk *walk, HeapTupleHeader tuple)
{
    const char *data = (const char *)tuple + tuple->t_hoff;
    int32 *positions = walk->positions;
    uint32 position = 0;

    if ((tuple->t_infomask & HEAP_HASNULL) == 0) {
        for (int i = 0, count = walk->merged_count; i < count; i++)
            position = take_step(&walk->merged_steps[i], data, position, positions);
        return positions;
    }
    for (int i = 0, count = walk->count; i < count; i++) {
        if (att_isnull(i, tuple->t_bits))
            positions[i] = NULL_POSITION;
        else
            position = take_step(&walk->steps[i], data, position, positions);
    }
    return positions;
}
