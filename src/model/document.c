/* Reads leaves, and the numbers that their texts may spell. */
#include "model/document.h"

#include <math.h>
#include <stdlib.h>

#define MAX_NUMBER_TEXT 64
#define EXACT_DIGITS 15

static inline const char *take_bytes(Document *rest, void *to, size_t size)
{
    const char *taken = rest->bytes;

    if (to != NULL)
        memcpy(to, taken, size);
    rest->bytes += size;
    rest->length -= size;
    return taken;
}

static inline void take_text(Document *rest, DocumentLeaf *leaf, bool is_short)
{
    LeafHeader *head = &leaf->head;

    if (is_short) {
        head->length = (uint8_t)*take_bytes(rest, NULL, 1);
        head->key = category_key(rest->bytes, head->length);
    } else {
        take_bytes(rest, &head->length, sizeof head->length);
        take_bytes(rest, &head->key, sizeof head->key);
    }
    leaf->text =
        take_bytes(rest, NULL,
                   head->length + (head->kind == LEAF_MOMENT ? MOMENT_FIELDS * sizeof(double) : 0));
}

bool next_leaf(Document *rest, DocumentLeaf *leaf)
{
    if (rest->length == 0)
        return false;

    const int tag = (unsigned char)*take_bytes(rest, NULL, 1);
    float single;

    *leaf = (DocumentLeaf){{.kind = tag & LEAF_KIND_BITS,
                            .is_in_array = tag & LEAF_IN_ARRAY,
                            .has_time = tag & LEAF_HAS_TIME},
                           ""};
    take_bytes(rest, &leaf->head.path, sizeof leaf->head.path);
    if (leaf_has_text(leaf)) {
        take_text(rest, leaf, tag & LEAF_IS_SHORT);
    } else if (leaf->head.kind == LEAF_NUMBER && tag & LEAF_IS_SHORT) {
        take_bytes(rest, &single, sizeof single);
        leaf->head.number = single;
    } else if (leaf->head.kind == LEAF_NUMBER) {
        take_bytes(rest, &leaf->head.number, sizeof leaf->head.number);
    }
    return true;
}

typedef struct Speller {
    const char *next;
    const char *end;
    char plain[MAX_NUMBER_TEXT + 1]; /* what strtod is to see */
    int length;
} Speller;

static bool skip(Speller *speller, const char *word)
{
    const size_t length = strlen(word);
    const bool is_next = (size_t)(speller->end - speller->next) >= length &&
                         memcmp(speller->next, word, length) == 0;

    speller->next += is_next ? length : 0;
    return is_next;
}

/* Keeps the next character if it lies in the range. */
static bool keep(Speller *speller, char first, char last)
{
    if (speller->next == speller->end || *speller->next < first || *speller->next > last)
        return false;
    speller->plain[speller->length++] = *speller->next++;
    return true;
}

static int keep_digits(Speller *speller)
{
    int count = 0;

    while (keep(speller, '0', '9'))
        count++;
    return count;
}

static bool keep_sign(Speller *speller)
{
    return keep(speller, '-', '-') || keep(speller, '+', '+');
}

static bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

NumberSpelling text_number(const char *text, size_t length, double *number)
{
    Speller speller;

    for (; length > 0 && is_blank(*text); length--)
        text++;
    while (length > 0 && is_blank(text[length - 1]))
        length--;
    if (length > MAX_NUMBER_TEXT)
        return SPELLS_NO_NUMBER;
    speller.next = text;
    speller.end = text + length;
    speller.length = 0;

    const bool has_sign = keep_sign(&speller);
    if ((skip(&speller, "$") || skip(&speller, "\u20AC") || skip(&speller, "\u00A3")) && !has_sign)
        keep_sign(&speller);

    const int first = speller.length;
    int whole = keep_digits(&speller);
    const bool may_group = whole >= 1 && whole <= 3 && speller.plain[first] != '0';
    for (; may_group && skip(&speller, ","); whole += 3)
        if (keep_digits(&speller) != 3)
            return SPELLS_NO_NUMBER;

    const bool has_point = keep(&speller, '.', '.');
    if (whole + keep_digits(&speller) == 0)
        return SPELLS_NO_NUMBER;
    if (keep(&speller, 'e', 'e') || keep(&speller, 'E', 'E')) {
        keep_sign(&speller);
        if (keep_digits(&speller) == 0)
            return SPELLS_NO_NUMBER;
    }
    skip(&speller, "%");
    if (speller.next != speller.end)
        return SPELLS_NO_NUMBER;

    /* Both programs keep the C library's LC_NUMERIC at "C". */
    speller.plain[speller.length] = '\0';
    *number = strtod(speller.plain, NULL);
    return (whole > 1 && speller.plain[first] == '0') || (whole > EXACT_DIGITS && !has_point)
               ? SPELLS_CODE
               : SPELLS_NUMBER;
}

double leaf_number(const DocumentLeaf *leaf)
{
    double number = NAN;

    if (leaf->head.kind == LEAF_NUMBER)
        return leaf->head.number;
    if (leaf->head.kind == LEAF_TEXT)
        text_number(leaf->text, leaf->head.length, &number);
    return number;
}
