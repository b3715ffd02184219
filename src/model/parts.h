/* Turns a document's leaves into the fields of its column's parts. */
#ifndef BONSAI_MODEL_PARTS_H
#define BONSAI_MODEL_PARTS_H

#include "model/document.h"
#include "model/model.h"
#include "model/tokeniser.h"

/* The fields of a COLUMN_SUMMARY. */
enum {
    SUMMARY_COUNT,
    SUMMARY_SUM,
    SUMMARY_MEAN,
    SUMMARY_LEAST,
    SUMMARY_GREATEST,
    SUMMARY_FIELDS
};

/* A part with a vocabulary has a field that counts its words or members, and then these. */
static inline int32_t first_score_field(const ModelColumn *part)
{
    return part->first_field + 1;
}

static inline int32_t first_term_field(const ModelColumn *part)
{
    return first_score_field(part) + part->vocabulary->score_count;
}

/* The terms of a vocabulary that one row has, each once. */
typedef struct TermList {
    const uint16_t *codes;
    int32_t count;
} TermList;

/* What the sum of a row's weights is divided by: the length of its vector of rarities. */
double term_list_norm(const float *rarities, TermList terms);

/* For a part of this kind, a COLUMN_WORDS or a COLUMN_SET. Returns false without memory. */
bool visit_leaf_terms(ColumnKind kind, const DocumentLeaf *leaf, TermVisitor visit, void *state);

/* Holds scratch space, so each thread needs its own. The model must outlive it. */
typedef struct PartReader PartReader;

/* The parts are those of one column. `memory` is zeroed, and has that size. */
size_t part_reader_size(const Model *model, const ModelColumn *parts, int32_t count);
PartReader *part_reader_init(void *memory, const Model *model, const ModelColumn *parts,
                             int32_t count);

/*
 * `fields` points at the first part's. What the document lacks, or holds in another shape than
 * training saw, is missing. Returns false without memory.
 */
bool part_reader_read(PartReader *reader, Document document, FieldValue *fields);

/* Of the document that was read last. */
TermList part_reader_terms(const PartReader *reader, int32_t part);

/* Marks each of a column's fields as missing; `fields` points at the first of them. */
void column_set_missing(const ModelColumn *column, FieldValue *fields);

/* By its first field, or by those of all its parts. */
bool column_is_missing(const ModelColumn *column, const FieldValue *fields);

#endif
