/* Gives a random model of one output what takes its raw score further. */
#ifndef BONSAI_TEST_MODEL_RANDOM_OUTCOMES_H
#define BONSAI_TEST_MODEL_RANDOM_OUTCOMES_H

#include "model/interval.h"
#include "random_model.h"

/* Its own trees serve as the spread trees. */
static inline void with_intervals(Model *model)
{
    Intervals *intervals = &model->intervals;

    *intervals = (Intervals){.bin_count = 1 + random_below(3),
                             .reach = 1 + random_unit(),
                             .floor = random_below(2) ? 0 : -INFINITY,
                             .ceiling = INFINITY,
                             .tree_count = random_below(model->tree_count + 1),
                             .trees = model->trees};
    ALLOCATE(model, intervals->edges, intervals->bin_count);
    ALLOCATE(model, intervals->quantiles, intervals->bin_count * INTERVAL_KNOTS);
    for (int32_t i = 0; i < intervals->bin_count; i++)
        intervals->edges[i] = i - random_unit();
    for (int32_t i = 0; i < intervals->bin_count * INTERVAL_KNOTS; i++)
        intervals->quantiles[i] = (i % INTERVAL_KNOTS + random_unit()) / 10 - 3;
}

static inline void with_hazard(Model *model)
{
    Hazard *hazard = &model->hazard;

    model->objective = OBJECTIVE_SURVIVAL;
    model->event = "ended";
    hazard->span_count = 1 + random_below(5);
    ALLOCATE(model, hazard->spans, hazard->span_count);
    for (int32_t i = 0; i < hazard->span_count; i++)
        hazard->spans[i] = (HazardSpan){i, -random_unit(), 0.5 + random_unit()};
}

static inline Model *with_outcomes(Model *model)
{
    if (model->class_count > 0)
        return model;
    if (random_below(4) == 0) {
        static const char *classes[] = {"no", "yes"};

        model->objective = OBJECTIVE_BINARY;
        model->class_count = 2;
        model->classes = classes;
        model->has_threshold = true;
        model->threshold = random_unit();
    } else if (random_below(3) == 0) {
        with_hazard(model);
    } else {
        model->objective = random_below(2) ? OBJECTIVE_POISSON : OBJECTIVE_REGRESSION;
        model->offset = "years";
        model->offset_is_exposure = model->objective == OBJECTIVE_POISSON;
        with_intervals(model);
    }
    return model;
}

#endif
