/* The names of a column's parts and terms, as users see them. All are UTF-8. */
#ifndef BONSAI_PREDICT_PARTS_H
#define BONSAI_PREDICT_PARTS_H

#include "model/parts.h"

/* model_by_parts, in CurrentMemoryContext; the model itself if it has no parts. */
const Model *unfolded_model(const Model *model);

/* As in `notes: "refund"`. The model must have its texts. */
const char *term_name(const Model *model, const ModelColumn *part, int32 code);

/* What tells a field from the others of its part or column; NULL for the value itself. */
const char *field_part_name(const Model *model, const ModelColumn *part, int32 field);

/* What the document has at a path, in the server's encoding, with commas between values; or NULL.
 */
const char *path_value(Document document, const char *path);

/* A path, or one of its terms, with what the trees have gained by it. */
typedef struct PartImportance {
    int32 column;
    const char *name; /* NULL for a column that has no parts */
    double gain;
    int64 splits;
    double least_rows; /* that had the term, as far as the model shows; infinite for a path */
} PartImportance;

/* A new array with each field's, without columns or names. */
PartImportance *field_importance(const Model *model);

/* From the greatest gain down. */
PartImportance *part_importance(const Model *model, int32 *count);

#endif
