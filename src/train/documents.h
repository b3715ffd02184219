/* Which features are sent as documents, and what the engine is told of how to read them. */
#ifndef BONSAI_TRAIN_DOCUMENTS_H
#define BONSAI_TRAIN_DOCUMENTS_H

#include "options/options.h"
#include "scan/layout.h"

/* For a feature of a new model, whose input has the shape of its type. */
void shape_new_document(Input *input, Options *options);

/* For one that has the shape of a continued model's column. */
void shape_base_document(Input *input, const ModelColumn *column);

#endif
