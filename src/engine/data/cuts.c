#include "engine/data/cuts.h"

#include <float.h>

#include "engine/support/sort.h"

/* Finite, at least `lower` and less than `upper`; the middle where there is one. */
static double cut_between(uint64_t lower_bits, uint64_t upper_bits)
{
    const double lower = GREATER(ordered_number(lower_bits), -DBL_MAX);
    const double upper = ordered_number(upper_bits);
    const double middle = lower / 2 + upper / 2;
    return middle >= lower && middle < upper ? middle + 0.0 : lower;
}

static int32_t run_length(const uint64_t *sorted, int32_t count, int32_t first)
{
    int32_t end = first + 1;
    while (end < count && sorted[end] == sorted[first])
        end++;
    return end - first;
}

/*
 * The start of the last value that ends within `rows` rows of `first`, which is a value's start; or
 * else `first`.
 */
static int32_t last_value_within(const uint64_t *sorted, int32_t count, int32_t first, int64_t rows)
{
    const uint64_t *rest = sorted + first;
    const int64_t most = LESSER(rows, count - first - 1);
    const int64_t end = most > 0 ? count_up_to(rest, most, rest[most] - 1) : 0;

    return first + (end > 0 ? (int32_t)count_up_to(rest, end, rest[end - 1] - 1) : 0);
}

int32_t find_cuts(const uint64_t *sorted, int32_t count, int32_t max_bin, double *cuts)
{
    /*
     * A value with enough rows to fill a bin is "heavy", and gets its own. The others share the
     * bins that are left, about equally.
     */
    const int32_t heavy = CEIL_DIV(count, max_bin);
    int32_t distinct = (int32_t)count_distinct(sorted, count);
    int64_t light_rows = count;
    int64_t light_bins = max_bin;

    /* The rows of a heavy value include a multiple of `heavy`, so no others are looked at. */
    for (int64_t i = 0, end; i < count; i = ROUND_UP(end, heavy)) {
        end = count_up_to(sorted, count, sorted[i]);

        const int64_t run = end - count_up_to(sorted, count, sorted[i] - 1);
        light_rows -= run >= heavy ? run : 0;
        light_bins -= run >= heavy;
    }

    int32_t cut_count = 0;
    int64_t rows_in_bin = 0;
    int32_t run = count > 0 ? run_length(sorted, count, 0) : 0;

    for (int32_t i = 0; i + run < count && cut_count < max_bin - 1; distinct--) {
        /* No cut falls among values that together are too few to be heavy or to fill a bin. */
        if (rows_in_bin == 0 && light_bins > 0) {
            const int32_t last =
                last_value_within(sorted, count, i, LESSER(heavy, light_rows / light_bins) - 1);
            const int32_t passed = (int32_t)count_distinct(sorted + i, last - i);

            if (distinct - passed > max_bin - cut_count) {
                rows_in_bin = last - i;
                distinct -= passed;
                i = last;
                run = run_length(sorted, count, i);
            }
        }

        const int32_t next_run = run_length(sorted, count, i + run);
        const bool bins_to_spare = distinct <= max_bin - cut_count;

        rows_in_bin += run >= heavy ? 0 : run;
        const bool full = (2 * rows_in_bin + next_run) * light_bins >= 2 * light_rows;
        const bool half_full = 2 * rows_in_bin * light_bins >= light_rows;
        if (bins_to_spare || run >= heavy || (next_run >= heavy ? half_full : full)) {
            cuts[cut_count++] = cut_between(sorted[i], sorted[i + run]);
            light_rows -= rows_in_bin;
            light_bins -= run < heavy;
            rows_in_bin = 0;
        }
        i += run;
        run = next_run;
    }
    return cut_count;
}

void set_cuts(BinRule *rule, const double *cuts, int32_t count)
{

    for (int32_t i = 0; i < BIN_LIMIT - 1; i++)
        rule->cuts[i] = i < LESSER(count, MAX_CUTS) ? cuts[i] : INFINITY;
}

int32_t rule_bins(const BinRule *rule)
{
    return bin_of(rule->cuts, INFINITY) + 1;
}
