/* The raw scores that fits gave to rows which they had not seen. */
#ifndef BONSAI_ENGINE_BOOST_HELD_OUT_H
#define BONSAI_ENGINE_BOOST_HELD_OUT_H

#include "engine/boost/fit.h"

/* Fold after fold, each in the order of its rows' identities. So sums over it may be of doubles. */
typedef struct ScoredRows {
    int32_t count;
    int32_t *rows;
    double *scores; /* [index][output] */
} ScoredRows;

/* In a large table, each is an even sample. */
typedef struct HeldOutScores {
    ScoredRows unseen;
    ScoredRows training; /* only for objective "survival": those that the fits did learn from */
} HeldOutScores;

/* Whether an option asks for something that is learnt from them, and so for validation. */
bool needs_held_out_scores(const Dataset *data);

/* Also where they merely give intervals. */
bool wants_held_out_scores(const Dataset *data);

/* Has a fit that is yet to run keep the scores of the rows that will be needed. */
void keep_held_out_scores(const Dataset *data, Fit *fit);

/* Takes them from such a fit, once it has ended. */
void take_held_out_scores(const Dataset *data, Fit *fit, HeldOutScores *into);

/* The same from scores for all the rows, as [output][row]. */
void add_held_out_scores(const Dataset *data, const uint8_t *mask, const double *scores,
                         HeldOutScores *into);

void held_out_scores_release(HeldOutScores *scores);

#endif
