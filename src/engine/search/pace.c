#include "engine/search/pace.h"

#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/text.h"

/* A blend has about this many members, and each is fitted twice, for longer and to more rows. */
#define USUAL_MEMBERS 8
#define FINAL_FIT_COST 3.0

/* About how many candidates there are for each pair of sources, and at most. */
#define CANDIDATES_A_PAIR 4.0
#define USUAL_CANDIDATES 250.0

/* In plain features: what a slot costs, and what a round does besides its features. */
#define SLOT_COST 0.6
#define ROUND_COST 12.0

/* The rounds of a search, and the same with each counted by its number of features. */
typedef struct Work {
    double rounds;
    double plain_rounds;
} Work;

static Work work_of(const Search *search, int32_t trials, Pilot pilot, int32_t sources)
{
    const double folds = (search->first_folds + search->masks.count) / 2.0;
    const double members = search->blends ? LESSER(trials, USUAL_MEMBERS) : 1;
    const double rounds = pilot.fit_rounds * (trials * folds + members * FINAL_FIT_COST);
    const double slot = SLOT_COST / (search->data.feature_count + ROUND_COST);
    const double candidates =
        LESSER(CANDIDATES_A_PAIR * sources * (sources - 1) / 2, USUAL_CANDIDATES);
    const double screening = SCREENING_ROUNDS * (search->masks.count + 2.0);

    if (sources < 2 || trials < 2)
        return (Work){rounds, rounds};
    return (Work){rounds + screening, rounds * (1 + slot * LESSER(candidates / 2, MOST_KEPT) / 2) +
                                          screening * (1 + slot * candidates)};
}

static double seconds_of(const Search *search, int32_t trials, Pilot pilot, int32_t sources)
{
    const Work work = work_of(search, trials, pilot, sources);

    /* On a GPU, a small fit's time hardly depends on its features. */
    return pilot.seconds / (double)GREATER(pilot.rounds, 1) *
           (search->data.job->header.execution.on_gpu ? work.rounds : work.plain_rounds);
}

static bool is_limited(const Search *search)
{
    const SearchPlan *plan = &search->data.job->header.search;

    return plan->trials == 0 && plan->time_limit > 0;
}

bool needs_timing(const Search *search, const Pace *pace)
{
    return pace->trials == 0 && (is_limited(search) || !search->data.job->header.execution.on_gpu);
}

static void announce(int32_t trials, double seconds)
{
    const double count = seconds < 100 ? seconds : seconds < 6000 ? seconds / 60 : seconds / 3600;
    const char *unit = seconds < 100 ? "second" : seconds < 6000 ? "minute" : "hour";
    Text text = {0};

    text_append(&text, "searching %d setting%s on the CPU, which should take about %.0f %s%s",
                trials, trials == 1 ? "" : "s", GREATER(count, 1), unit, count < 1.5 ? "" : "s");
    log_message(LOG_LEVEL_NOTICE, text.chars,
                seconds < 100 ? NULL : "Option \"trials\" or \"time_limit\" makes it shorter.");
    memory_release(text.chars);
}

void set_pace(Search *search, Pace *pace, Pilot pilot, int32_t sources)
{
    const JobHeader *header = &search->data.job->header;
    const double seconds_left = header->search.time_limit / pace->searches - pilot.seconds;

    if (pace->trials == 0) {
        pace->trials = search->count;
        while (is_limited(search) && pace->trials > 1 &&
               seconds_of(search, pace->trials, pilot, sources) > seconds_left)
            pace->trials--;
        if (!header->execution.on_gpu)
            announce(pace->trials,
                     pace->searches * seconds_of(search, pace->trials, pilot, sources));
    }
    search->count = pace->trials;
    search->progress->trial = 0;
    search->progress->trials = search->count;
    expect_rounds(search->progress, (int64_t)work_of(search, search->count, pilot, sources).rounds);
}
