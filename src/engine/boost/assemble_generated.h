/* The part of a model that its fits' recipes give. Only those that a tree tests are stored. */
#ifndef BONSAI_ENGINE_BOOST_ASSEMBLE_GENERATED_H
#define BONSAI_ENGINE_BOOST_ASSEMBLE_GENERATED_H

#include "engine/boost/fit.h"

/* The model's feature for each slot that one fit tests. */
typedef struct SlotFeatures {
    int32_t of_slot[MOST_SLOTS];
} SlotFeatures;

/* Returns a new array with an item for each fit. The dataset uses no slots. */
SlotFeatures *add_generated_features(Dataset *data, const Ensemble *ensemble);

#endif
