/* Warnings about a row, which a statement gives once however many rows it scores. */
#ifndef BONSAI_COMMON_WARN_ONCE_H
#define BONSAI_COMMON_WARN_ONCE_H

typedef enum RowWarning {
    WARN_OPTIONAL_COLUMN,
    WARN_JSON_KEY,
    WARN_TIME_UNIT,
    WARN_RANGE_BOUND,
    WARN_CACHE_SIZE,
    ROW_WARNING_COUNT
} RowWarning;

/* True once in each statement, and in just one of a parallel query's processes. */
bool claim_warning(RowWarning warning);

#endif
