/* Says a model's splits in XGBoost's terms: floats, and one list of categories a feature. */
#ifndef BONSAI_INTEROP_XGBOOST_SPLITS_H
#define BONSAI_INTEROP_XGBOOST_SPLITS_H

#include "model/model.h"

/* The categories of one field in the order of their XGBoost codes. */
typedef struct Encoding {
    int32 count;
    const char **names; /* UTF-8; the last stands for every category that the model does not know */
} Encoding;

typedef struct SplitTranslator {
    const Model *model;
    Encoding *encodings; /* for each field; empty for numbers */
    int32 **own_codes;   /* for each tested feature of categories: its code for each XGBoost code */
} SplitTranslator;

typedef struct XgboostSplit {
    bool swaps_children;
    bool default_left;
    float condition;  /* numbers below it go left */
    int32 code_count; /* 0 for a number */
    int32 *codes;     /* the categories that go right; palloc'd */
} XgboostSplit;

/* Raises an error if the model tells apart values that XGBoost cannot. */
SplitTranslator split_translator_create(const Model *model);

XgboostSplit translate_split(const SplitTranslator *translator, const ModelNode *split);

#endif
