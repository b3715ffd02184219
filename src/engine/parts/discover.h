/* Finds the parts of a column of documents. */
#ifndef BONSAI_ENGINE_PARTS_DISCOVER_H
#define BONSAI_ENGINE_PARTS_DISCOVER_H

#include "engine/data/dataset.h"
#include "engine/diagnose/findings.h"

/* While it trains, a part with a vocabulary has two fields: its count, and a hash of its terms. */
#define BAG_FIELDS 2

/* In the order of their paths. They have no first fields or vocabularies yet. */
typedef struct FoundParts {
    int32_t count;
    ModelColumn *parts;
    Dictionary *terms; /* one for each */
} FoundParts;

/*
 * There are none if the column is to be left out or, for a text, to stay a category. `room` is the
 * number of fields that the model can still take, and is lowered.
 */
FoundParts discover_parts(Dataset *data, int32_t column, int32_t *room, Findings *findings);

#endif
