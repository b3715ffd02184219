/* Customers, patients and the like, that each have a few rows. */
#ifndef BONSAI_ENGINE_DIAGNOSE_ENTITIES_H
#define BONSAI_ENGINE_DIAGNOSE_ENTITIES_H

#include "engine/diagnose/survey.h"

/*
 * The column whose values look most like entities, or -1. `time_column`, or -1, is one only if each
 * of its values has one label, as dates of birth may.
 */
int32_t likeliest_entity(const Dataset *data, const Survey *survey, int32_t time_column);

/* Makes the rows of each value of the field one group of the dataset's split. */
void group_by_field(Dataset *data, Field field);
void ungroup(Dataset *data);

typedef enum EntityHistory {
    ENTITIES_TIMELESS,  /* each has just one time, such as its date of birth */
    ENTITIES_IN_TIME,   /* they come and go, or only their labels that are near in time are alike */
    ENTITIES_ARE_SERIES /* they stay, and so do their levels, which new rows will share */
} EntityHistory;

/* The split must have groups and times. */
EntityHistory entity_history(const Dataset *data);

/* Whether the groups are so much harder than random rows that a random hold-out would mislead. */
bool entities_are_harder(const Dataset *data, const Survey *survey, int32_t column);

/*
 * Sets aside the groups' key, if it is the model's `column`, and the columns that only stand for
 * it.
 */
void set_aside_entity_features(Dataset *data, const Survey *survey, int32_t column);

#endif
