/* How each kept path is to be read, as its values show. */
#ifndef BONSAI_ENGINE_PARTS_READING_H
#define BONSAI_ENGINE_PARTS_READING_H

#include "engine/parts/census.h"

typedef struct Reading {
    unsigned kinds; /* a bit for the ColumnKind of each part that the path gets */
    int32_t array_length;
    double stray_share; /* of the texts that were read as numbers or dates: those that are not */
} Reading;

/* A new array with one for each of the census's paths. */
Reading *choose_readings(DocumentSample *sample, const Census *census);

/* False if a text column's few values show at a glance that they are categories. */
bool may_be_more_than_categories(const Texts *documents);

#endif
