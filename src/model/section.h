/*
 * A stored model is a header and then sections, each with its own writer, reader and check.
 *
 * Format 1 is the first six sections, one after another. Format 2 puts a tag and a length before
 * each, so that a release can add sections and an earlier one can tell what to do about them: it
 * skips one that is marked optional, and refuses the model otherwise.
 *
 * To add a section, add its members to Model, its functions here and a row to model_sections. Once
 * released, a section keeps its tag and its layout. More data go in a new section.
 */
#ifndef BONSAI_MODEL_SECTION_H
#define BONSAI_MODEL_SECTION_H

#include "model/reader.h"
#include "model/writer.h"

typedef struct ModelSection {
    int32_t tag;

    /* Whether a release that skips it still predicts and explains every row correctly. */
    bool is_optional;

    /* NULL for format 1's sections, which every model has. Any other needs format 2. */
    bool (*is_present)(const Model *model);

    /* NULL, as is `take`, for an empty section that only announces what another one has. */
    void (*put)(Writer *writer, const Model *model);

    /* Sections with lower tags have been read, but not yet checked. */
    void (*take)(Reader *reader, Model *model);

    /*
     * Checks all that users of the model take for granted. Sections with lower tags have passed.
     * NULL if any content will do.
     */
    ModelStatus (*check)(const Model *model);
} ModelSection;

/* In ascending order of tags. */
extern const ModelSection model_sections[];
extern const int32_t model_section_count;

static inline bool model_has_section(const Model *model, const ModelSection *section)
{
    return section->is_present == NULL || section->is_present(model);
}

void put_task(Writer *writer, const Model *model);
void take_task(Reader *reader, Model *model);
ModelStatus check_task(const Model *model);

void put_columns(Writer *writer, const Model *model);
void take_columns(Reader *reader, Model *model);
ModelStatus check_columns(const Model *model);

/* Parts share these with columns. */
void put_profile(Writer *writer, const ColumnProfile *profile);
void take_profile(Reader *reader, ColumnProfile *profile);
bool field_count_suits(const ModelColumn *column);

void put_dictionaries(Writer *writer, const Model *model);
void take_dictionaries(Reader *reader, Model *model);
ModelStatus check_dictionaries(const Model *model);

void put_features(Writer *writer, const Model *model);
void take_features(Reader *reader, Model *model);
ModelStatus check_features(const Model *model);

void put_trees(Writer *writer, const Model *model);
void take_trees(Reader *reader, Model *model);
ModelStatus check_trees(const Model *model);

/* For other trees than the model's own. An outline keeps their nodes. */
void put_tree_list(Writer *writer, const Model *model, const ModelTree *trees, int32_t count);
ModelTree *take_tree_list(Reader *reader, const Model *model, int32_t *count);
ModelStatus check_tree_list(const Model *model, const ModelTree *trees, int32_t count);

#define VECTOR_TREES_TAG 10

void put_history(Writer *writer, const Model *model);
void take_history(Reader *reader, Model *model);
ModelStatus check_history(const Model *model);

bool has_diagnosis(const Model *model);
void put_diagnosis(Writer *writer, const Model *model);
void take_diagnosis(Reader *reader, Model *model);
ModelStatus check_diagnosis(const Model *model);

bool has_optional_columns(const Model *model);
void put_optional_columns(Writer *writer, const Model *model);
void take_optional_columns(Reader *reader, Model *model);

bool has_origins(const Model *model);
void put_origins(Writer *writer, const Model *model);
void take_origins(Reader *reader, Model *model);
ModelStatus check_origins(const Model *model);

/* It is checked with the columns, since the check of the features relies on it. */
bool has_documents(const Model *model);
void put_documents(Writer *writer, const Model *model);
void take_documents(Reader *reader, Model *model);
bool documents_hold(const Model *model);

bool has_trials(const Model *model);
void put_trials(Writer *writer, const Model *model);
void take_trials(Reader *reader, Model *model);
ModelStatus check_trials(const Model *model);

bool has_exposure(const Model *model);
void put_exposure(Writer *writer, const Model *model);
void take_exposure(Reader *reader, Model *model);
ModelStatus check_exposure(const Model *model);

bool has_threshold(const Model *model);
void put_threshold(Writer *writer, const Model *model);
void take_threshold(Reader *reader, Model *model);
ModelStatus check_threshold(const Model *model);

bool has_survival(const Model *model);
void put_survival(Writer *writer, const Model *model);
void take_survival(Reader *reader, Model *model);
ModelStatus check_survival(const Model *model);

bool has_intervals(const Model *model);
void put_intervals(Writer *writer, const Model *model);
void take_intervals(Reader *reader, Model *model);
ModelStatus check_intervals(const Model *model);

#endif
