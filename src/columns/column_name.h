/* How a name that is not quite a column's may still stand for it. */
#ifndef BONSAI_COLUMNS_COLUMN_NAME_H
#define BONSAI_COLUMNS_COLUMN_NAME_H

/* From the strictest on. A match of one kind counts only if there is none of a stricter kind. */
typedef enum NameMatch {
    MATCH_EXACT,
    MATCH_ANY_CASE,
    MATCH_UNDERSCORES, /* also an underscore for a space, as LightGBM saves names */
    NAME_MATCH_COUNT
} NameMatch;

/* Only ASCII letters have a case here, so that no locale can change a prediction. */
bool names_match(const char *a, const char *b, NameMatch match);

/* Whether one looks like a slip of the pen for the other. Names of other numbers never do. */
bool names_are_near(const char *a, const char *b);

#endif
