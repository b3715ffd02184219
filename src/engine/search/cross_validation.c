#include "engine/search/cross_validation.h"

#include "engine/boost/defaults.h"
#include "engine/search/search.h"
#include "engine/support/log.h"

static FoldScore score_fold(const Dataset *data, uint8_t *mask, Searcher searcher,
                            Progress *progress)
{
    const Dataset inner = within_mask(data, mask);
    TuningResult tuned = searcher_run(&searcher, &inner, progress);
    FoldScore fold = {0, tuned.validation.score, constant_score(data, &(FoldMasks){{mask}, 1})};

    for (int64_t row = 0; row < data->rows; row++)
        fold.rows += mask[row] == SIDE_HELD_OUT;
    tuning_destroy(&tuned);
    searcher_release(&searcher);
    return fold;
}

FoldScores cross_validate(const Dataset *data, Sources *sources, Progress *progress)
{
    const JobHeader *header = &data->job->header;
    const int32_t count = header->search.folds > 0 ? header->search.folds : USUAL_FOLDS;
    const Folds folds = plan_folds_of(data, count, 1.0 / count);
    FoldMasks masks = draw_fold_masks(&folds, header->parameters.seed, STAGE_CROSS_VALIDATION);
    FoldScores scores = {.metric = default_parameters(data, NULL).metric, .count = masks.count};
    Pace pace = {.searches = masks.count};

    if (header->outcomes.calibrates)
        fail(FAILURE_OPTION, "Leave it out, or judge the model with option \"validation\".",
             "option \"calibrate\" does not apply to cross-validation");
    if (masks.count == 0)
        fail(FAILURE_DATA, "Train on more rows, or change option \"split\".",
             "there are too few rows, or too few groups or periods of them, to cross-validate");
    for (int32_t i = 0; i < masks.count; i++) {
        const int64_t later = (int64_t)progress->round / GREATER(i, 1) * (masks.count - 1 - i);

        progress->later_rounds = (int32_t)LESSER(later, INT32_MAX);
        scores.folds[i] = score_fold(data, masks.items[i],
                                     (Searcher){.sources = sources, .pace = &pace}, progress);
    }
    release_fold_masks(&folds, &masks);
    return scores;
}
