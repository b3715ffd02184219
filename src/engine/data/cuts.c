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
