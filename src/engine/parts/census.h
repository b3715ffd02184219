/* Which paths a column's documents have, as a sample of the training rows shows. */
#ifndef BONSAI_ENGINE_PARTS_CENSUS_H
#define BONSAI_ENGINE_PARTS_CENSUS_H

#include "engine/data/dataset.h"

/* The documents of one column in the dataset's sample, in the order of the rows' identities. */
typedef struct DocumentSample {
    const Dataset *data;
    int32_t column;
    TextWindow window;
} DocumentSample;

/* Valid until the next call. It is empty where the row has NULL. */
Document sampled_document(DocumentSample *sample, int32_t index);

static inline const ColumnConstraint *sample_constraint(const DocumentSample *sample)
{
    return &sample->data->job->constraints[sample->column];
}

typedef struct Path {
    uint64_t key;
    const char *text; /* lasts as long as the model; NULL if it is in too few rows to be stored */
    int32_t rows;
    int32_t last_row;
    bool is_kept; /* it is common enough to be read in its own right */
} Path;

typedef struct Census {
    int32_t rows;     /* the first ones of the sample, which it covers */
    int32_t cut_rows; /* those whose documents passed a limit */
    int32_t crowded;  /* the paths that were common enough, but too many */
    Texts numbering;
    Path *paths; /* by that; an excluded one has no rows */
} Census;

Census census_create(DocumentSample *sample);
void census_release(Census *census);

/* For just that path. */
bool has_path_rule(const DocumentSample *sample, PathAction action, const char *path);

/* Whether "features" and "exclude" leave the part that a rule asks for. */
bool path_is_allowed(const DocumentSample *sample, const PathRule *rule);

/* Objects to a path that an option names and no row has, since it may be misspelt. */
void check_named_paths(DocumentSample *sample, const Census *census);

#define FOR_PATH_RULES(rule, job, of_column)                                              \
    for (const PathRule *rule = (job)->path_rules;                                        \
         (job)->path_rules && (rule) < (job)->path_rules + (job)->header.path_rule_count; \
         (rule)++)                                                                        \
        if ((rule)->column == (of_column))

#endif
