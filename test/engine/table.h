/* Tables in memory, and training on them without PostgreSQL. */
#ifndef BONSAI_TEST_TABLE_H
#define BONSAI_TEST_TABLE_H

#include "engine/train/trainer.h"

typedef struct Table {
    int32_t rows;
    int32_t columns;
    int32_t row_bytes;
    Field *fields; /* the columns', then the roles' */
    ColumnConstraint *constraints;
    uint8_t *bytes;
    bool offset_is_exposure;
} Table;

/*
 * A letter for each column, and then for the roles in their order: f for a float, d for a double, i
 * for an integer, k for a category, and - for an absent role. With w or s, a category stands for a
 * text or a set, whose terms are those of table_term.
 */
Table *table_create(int32_t rows, const char *columns, const char *roles);
void table_destroy(Table *table);

/*
 * A category is given by a whole number, an integer by its distance from its field's origin, and a
 * missing value as NaN.
 */
void table_set(Table *table, int32_t row, int32_t field, double value);
double table_get(const Table *table, int32_t row, int32_t field);

static inline int32_t table_role(const Table *table, Role role)
{
    return table->columns + (int32_t)role;
}

static inline double table_label(const Table *table, int32_t row)
{
    return table_get(table, row, table_role(table, ROLE_LABEL));
}

#define TERMS_A_ROW 6

/* Some terms are common and most are rare. */
static inline int32_t table_term(double category, int32_t index)
{
    return (int32_t)pow(600, hash_fraction(hash_pair((uint64_t)category, index)));
}

void table_fields(const Table *table, int32_t row, FieldValue *fields);
void table_shuffle(Table *table, uint64_t seed);

/* Exactly `rounds` rounds on one CPU thread, with all else left to the defaults. */
JobHeader job_for(int32_t objective, int32_t rounds);

/* `earlier` is a model to continue, or NULL. If `report` is not NULL, it gets the run's report. */
Model *table_train_from(const Table *table, JobHeader header, const Model *earlier, char **report);

static inline Model *table_train(const Table *table, JobHeader header)
{
    return table_train_from(table, header, NULL, NULL);
}

/* A new array of each row's raw scores, [row][output], with the offsets. */
double *table_scores(const Table *table, const Model *model);

bool same_bytes(const Model *a, const Model *b);

/* The last warning of the last training, or an empty text. */
const char *last_warning(void);

/* Runs `work` in a child process, and says whether the job failed with `text` in its message. */
bool fails_with(void (*work)(void), const char *text);

/* A seeded stream of random numbers. */
static inline double uniform(uint64_t *state)
{
    *state = hash_pair(*state, 0);
    return hash_fraction(*state);
}

static inline int32_t below(uint64_t *state, int32_t limit)
{
    return (int32_t)(uniform(state) * limit);
}

static inline bool chance(uint64_t *state, double probability)
{
    return uniform(state) < probability;
}

/* Close to normal, with deviation 1. */
static inline double noise(uint64_t *state)
{
    double sum = -2.0;
    for (int i = 0; i < 4; i++)
        sum += uniform(state);
    return sum * sqrt(3.0);
}

#endif
