#include "postgres.h"

#include "columns/column_name.h"

/* The lengths from which a name may have one slip, and two. */
#define ONE_SLIP_LENGTH 3
#define TWO_SLIPS_LENGTH 10

#define LONGEST_NEAR_NAME (2 * NAMEDATALEN)

static unsigned char folded(unsigned char letter, NameMatch match)
{
    return match == MATCH_UNDERSCORES && letter == ' ' ? '_' : pg_ascii_tolower(letter);
}

bool names_match(const char *a, const char *b, NameMatch match)
{
    if (match == MATCH_EXACT)
        return strcmp(a, b) == 0;
    for (; *a != '\0' && *b != '\0'; a++, b++)
        if (folded(*a, match) != folded(*b, match))
            return false;
    return *a == *b;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* Lower case, without punctuation: "monthlySpend" and "monthly-spend" become the same. */
static size_t squeeze(const char *name, char *squeezed)
{
    size_t length = 0;

    for (; *name != '\0'; name++) {
        const char letter = (char)pg_ascii_tolower(*name);

        if ((letter >= 'a' && letter <= 'z') || is_digit(letter) || IS_HIGHBIT_SET(letter))
            squeezed[length++] = letter;
    }
    squeezed[length] = '\0';
    return length;
}

/*
 * A slip drops, adds or changes a letter, or swaps two. Levenshtein's distance would count a swap
 * twice, and would take "lag7" for a slip of "lag1".
 */
static bool within_slips(const char *a, const char *b, int slips)
{
    while (*a != '\0' && *a == *b)
        a++, b++;
    if (*a == *b || slips-- == 0)
        return *a == *b;

    const bool a_slips = *a != '\0' && !is_digit(*a);
    const bool b_slips = *b != '\0' && !is_digit(*b);
    return (a_slips && within_slips(a + 1, b, slips)) ||
           (b_slips && within_slips(a, b + 1, slips)) ||
           (a_slips && b_slips &&
            (within_slips(a + 1, b + 1, slips) ||
             (a[0] == b[1] && a[1] == b[0] && within_slips(a + 2, b + 2, slips))));
}

bool names_are_near(const char *a, const char *b)
{
    char first[LONGEST_NEAR_NAME] = {0};
    char second[LONGEST_NEAR_NAME] = {0};

    if (strlen(a) >= sizeof first || strlen(b) >= sizeof second)
        return false;

    const size_t first_length = squeeze(a, first);
    const size_t second_length = squeeze(b, second);
    const size_t length = Max(first_length, second_length);
    return length > 0 &&
           within_slips(first, second, (length >= ONE_SLIP_LENGTH) + (length >= TWO_SLIPS_LENGTH));
}
