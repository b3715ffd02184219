/*
 * A path holds lists or single values, and those are numbers, texts or both. Numbers are read as
 * they are. Texts take more thought, and a text column is decided like any other path:
 *
 * - They are dates or numbers if nearly all spell one, unless they are codes.
 * - They are words if they are phrases, and too many are rare for categories to say much.
 * - They are categories if they repeat. A path may be both of the last two.
 */
#include "engine/parts/reading.h"

#include "engine/data/bags.h"
#include "engine/data/categories.h"
#include "engine/diagnose/sample.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"

#define KIND(name) (1U << COLUMN_##name)

#define LEAST_LIST_SHARE 0.05
#define MOST_STRAY_SHARE 0.05
#define MOST_CODE_SHARE 0.002

/* Any number of rows may have one of this many other texts, such as "N/A". */
#define MOST_MARKERS 3

#define LEAST_RARE_SHARE 0.1
#define LEAST_COMMON_SHARE 0.1

/* Longer texts, on average, are words even in a list. */
#define MOST_MEMBER_BYTES 32

/* How much more alike the labels of equal codes are than those of neighbouring ones. */
#define CODE_MARGIN 0.1

#define MOST_GLANCED_TEXTS 8192

typedef struct Keys {
    uint64_t *items;
    int32_t count;
} Keys;

/* What the sample has at one path. Blank texts are counted nowhere. */
typedef struct Values {
    int32_t last_row;
    int32_t length; /* of that row's list */
    int32_t least_length;
    int32_t most_length;
    int64_t leaves;
    int64_t listed;

    Keys numbers;
    bool has_fraction;

    Keys texts;
    int64_t text_bytes;
    int32_t phrases;
    int32_t codes;
    int32_t moments;
    bool has_time;
    Keys strays; /* the texts that are neither numbers nor moments */

    double *spelled; /* the numbers that texts spell, and their rows' labels */
    double *labels;
    int32_t spelled_count;
} Values;

static void add_key(Keys *keys, uint64_t key)
{
    RESERVE(keys->items, keys->count + 1);
    keys->items[keys->count++] = key;
}

static int64_t sort_and_count(Keys keys)
{
    sort_keys(keys.items, NULL, keys.count);
    return count_distinct(keys.items, keys.count);
}

/* The share of sorted keys whose value occurs at least that often. */
static double repeated_share(Keys keys, int32_t least)
{
    int32_t repeated = 0;

    for (int32_t first = 0, end = 0; first < keys.count; first = end) {
        while (end < keys.count && keys.items[end] == keys.items[first])
            end++;
        repeated += end - first >= least ? end - first : 0;
    }
    return (double)repeated / GREATER(keys.count, 1);
}

static bool is_blank(const DocumentLeaf *leaf)
{
    for (int32_t i = 0; i < leaf->head.length; i++)
        if ((unsigned char)leaf->text[i] > ' ')
            return false;
    return true;
}

static void add_text(Values *values, const DocumentLeaf *leaf, double label)
{
    double number = NAN;
    const NumberSpelling spelling = text_number(leaf->text, leaf->head.length, &number);

    add_key(&values->texts, leaf->head.key);
    values->text_bytes += leaf->head.length;
    values->phrases += is_phrase(leaf->text, leaf->head.length);
    values->moments += leaf->head.kind == LEAF_MOMENT;
    values->has_time |= leaf->head.has_time;
    values->codes += spelling == SPELLS_CODE;
    if (spelling != SPELLS_NO_NUMBER) {
        RESERVE(values->spelled, values->spelled_count + 1);
        RESERVE(values->labels, values->spelled_count + 1);
        values->spelled[values->spelled_count] = number;
        values->labels[values->spelled_count++] = label;
        values->has_fraction |= number != floor(number);
    } else if (leaf->head.kind != LEAF_MOMENT) {
        add_key(&values->strays, leaf->head.key);
    }
}

static void end_row(Values *values)
{
    if (values->length == 0)
        return;
    values->least_length =
        values->most_length > 0 ? LESSER(values->least_length, values->length) : values->length;
    values->most_length = GREATER(values->most_length, values->length);
    values->length = 0;
}

static void add_leaf(Values *values, const DocumentLeaf *leaf, int32_t row, double label)
{
    if (values->last_row != row)
        end_row(values);
    values->last_row = row;
    values->length++;
    values->leaves++;
    values->listed += leaf->head.is_in_array;
    if (leaf->head.kind == LEAF_NUMBER && !isnan(leaf->head.number)) {
        add_key(&values->numbers, double_bits(leaf->head.number + 0.0));
        values->has_fraction |= leaf->head.number != floor(leaf->head.number);
    } else if (leaf_has_text(leaf) && !is_blank(leaf)) {
        add_text(values, leaf, label);
    }
}

static Reading read_list(Values *values, DocumentKind document)
{
    const bool is_fixed = values->least_length == values->most_length && values->texts.count == 0;
    Reading reading = {.array_length = values->most_length};

    if (values->numbers.count > 0)
        reading.kinds = is_fixed ? KIND(ARRAY) : KIND(SUMMARY);
    if (values->numbers.count > 0 && !values->has_fraction && document == DOCUMENT_JSON &&
        LEAST_TERM_ROWS * sort_and_count(values->numbers) <= values->numbers.count)
        reading.kinds |= KIND(SET);
    if (values->texts.count == 0)
        return reading;

    const bool is_prose = document == DOCUMENT_JSON && 2 * values->phrases > values->texts.count &&
                          values->text_bytes > (int64_t)MOST_MEMBER_BYTES * values->texts.count;
    reading.kinds |= is_prose ? KIND(WORDS) : KIND(SET);
    return reading;
}

/*
 * Whole numbers may be codes without having leading zeros. Then rows with the same one have like
 * labels, and rows with neighbouring ones do not. It matters only if bins cannot tell them apart.
 */
static bool order_says_nothing(const Values *values, Distance distance)
{
    const Ordered ordered = order_by(values->spelled, values->spelled_count);
    Pairs equal = pairs_create(ordered.present);
    Pairs neighbours = pairs_create(ordered.present);

    /* One pair of each kind for a value, so that a common one such as 0 does not decide. */
    for (int32_t first = 0, end; first < ordered.present; first = end) {
        end = run_end(ordered, first);
        if (end - first > 1)
            pairs_add(&equal, ordered.indexes[first], ordered.indexes[first + 1]);
        if (end - first > 1 && end < ordered.present)
            pairs_add(&neighbours, ordered.indexes[end - 1], ordered.indexes[end]);
    }

    const double same = likeness(equal, values->labels, distance);
    const double near = likeness(neighbours, values->labels, distance);
    const bool are_codes = equal.count > MAX_CUTS && near < same / 2 &&
                           same - near > GREATER(CODE_MARGIN, chance_likeness(equal.count) * 0.75);

    memory_release(neighbours.items);
    memory_release(equal.items);
    ordered_release(ordered);
    return are_codes;
}

static bool spell_numbers(const Dataset *data, const Values *values, int64_t distinct,
                          bool strays_are_few)
{
    if (!strays_are_few || values->spelled_count <= values->moments ||
        values->codes > MOST_CODE_SHARE * values->spelled_count)
        return false;
    if (values->numbers.count > 0)
        return true;

    /* Splits by sets do all that thresholds could for a few values that recur. */
    if (distinct <= FEW_CATEGORIES && repeated_share(values->texts, LEAST_CATEGORY_ROWS) > 0.9)
        return false;
    return values->has_fraction || !order_says_nothing(values, label_distance(data));
}

static Reading read_scalars(const Dataset *data, Values *values)
{
    const int32_t count = values->texts.count;
    const int64_t distinct = sort_and_count(values->texts);
    const bool strays_are_few =
        values->strays.count <= MOST_STRAY_SHARE * count ||
        (distinct > FEW_CATEGORIES && sort_and_count(values->strays) <= MOST_MARKERS);
    const unsigned numbers = values->numbers.count > 0 ? KIND(NUMBER) : 0;

    if (count == 0)
        return (Reading){.kinds = numbers};
    if (spell_numbers(data, values, distinct, strays_are_few))
        return (Reading){KIND(NUMBER), 0, 1.0 - (double)values->spelled_count / count};
    if (strays_are_few && values->moments > 0 &&
        values->spelled_count <= MOST_STRAY_SHARE * count) {
        /* A moment's fields are those of an instant, and only in UTC those of a date too. */
        const bool is_date = !values->has_time && strcmp(data->model->timezone, "UTC") == 0;

        return (Reading){numbers | (is_date ? KIND(DATE) : KIND(TIMESTAMPTZ)), 0,
                         1.0 - (double)values->moments / count};
    }

    const double common = repeated_share(values->texts, LEAST_TERM_ROWS);
    const bool are_words = distinct > FEW_CATEGORIES && 1.0 - common >= LEAST_RARE_SHARE &&
                           values->phrases >= (1.0 - common) * count / 2;
    const bool are_categories =
        are_words ? common >= LEAST_COMMON_SHARE
                  : distinct <= FEW_CATEGORIES ||
                        repeated_share(values->texts, LEAST_CATEGORY_ROWS) >= LEAST_COMMON_SHARE;
    return (Reading){.kinds = numbers | (are_words ? KIND(WORDS) : 0) |
                              (are_categories ? KIND(CATEGORY) : 0)};
}

static void values_release(Values *values)
{
    memory_release(values->numbers.items);
    memory_release(values->texts.items);
    memory_release(values->strays.items);
    memory_release(values->spelled);
    memory_release(values->labels);
    memory_release(values);
}

Reading *choose_readings(DocumentSample *sample, const Census *census)
{
    const Dataset *data = sample->data;
    Reading *readings = ALLOCATE(Reading, census->numbering.count);
    Values **values = ALLOCATE(Values *, census->numbering.count);

    for (int32_t i = 0; i < census->numbering.count; i++)
        values[i] = census->paths[i].is_kept ? ALLOCATE(Values, 1) : NULL;
    for (int32_t row = 0; row < census->rows; row++) {
        Document document = sampled_document(sample, row);

        for (DocumentLeaf leaf; next_leaf(&document, &leaf) && leaf.head.kind != LEAF_CUT;) {
            Values *own = values[texts_find(&census->numbering, leaf.head.path)];

            if (own)
                add_leaf(own, &leaf, row, data->labels[data->sample[data->shuffled[row]]]);
        }
    }
    for (int32_t i = 0; i < census->numbering.count; i++) {
        if (!values[i])
            continue;
        end_row(values[i]);
        readings[i] =
            values[i]->leaves - values[i]->listed < (1.0 - LEAST_LIST_SHARE) * census->paths[i].rows
                ? read_list(values[i], sample_constraint(sample)->document)
                : read_scalars(data, values[i]);
        values_release(values[i]);
    }
    memory_release((void *)values);
    return readings;
}

bool may_be_more_than_categories(const Texts *documents)
{
    if (documents->count > MOST_GLANCED_TEXTS || documents->spilled_count > 0)
        return true;
    for (int32_t i = 0; i < documents->count; i++) {
        Document document = texts_read(documents, i, NULL);
        DocumentLeaf leaf;

        if (next_leaf(&document, &leaf) &&
            (leaf.head.kind == LEAF_MOMENT || !isnan(leaf_number(&leaf)) ||
             (documents->count > FEW_CATEGORIES && is_phrase(leaf.text, leaf.head.length))))
            return true;
    }
    return false;
}
