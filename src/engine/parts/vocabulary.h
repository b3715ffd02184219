/* The terms of a part that enough training rows share. Their memory is the dataset's. */
#ifndef BONSAI_ENGINE_PARTS_VOCABULARY_H
#define BONSAI_ENGINE_PARTS_VOCABULARY_H

#include "engine/parts/census.h"

Dictionary find_terms(Dataset *data, DocumentSample *sample, const ModelColumn *part);

/* Of the paths that are not kept. */
Dictionary find_other_paths(Dataset *data, const Census *census);

#endif
