/* From a search's choice to the fits of the model, and its score. */
#ifndef BONSAI_ENGINE_SEARCH_FINAL_FITS_H
#define BONSAI_ENGINE_SEARCH_FINAL_FITS_H

#include "engine/boost/tuning.h"
#include "engine/search/blend.h"

/*
 * The score is that of the blend when fitted to the training rows of `judged`. The model's fits
 * have the mask `final`, which may be the same, or NULL.
 */
TuningResult fit_blend(const Dataset *data, Search *search, const Blend *blend, uint8_t *judged,
                       const uint8_t *final);

#endif
