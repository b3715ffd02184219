/* Parts read from documents what a search of their leaves finds, and are stored whole. */
#include "random_parts.h"
#include "tap.h"

#define MOST_LEAVES 64
#define MOST_FIELDS 128

typedef struct Found {
    DocumentLeaf leaves[MOST_LEAVES];
    int32_t count;
    bool has_term[sizeof part_terms / sizeof *part_terms];
    int32_t items;
    const Dictionary *terms;
} Found;

static bool is_at(const DocumentLeaf *leaf, const char *path)
{
    return path != NULL && leaf->head.path == category_key(path, strlen(path));
}

static void find_term(void *state, const char *term, size_t length, bool is_pair)
{
    Found *found = state;

    found->items += !is_pair;
    for (int32_t code = 0; code < found->terms->count; code++)
        found->has_term[code] |= strlen(found->terms->texts[code]) == length &&
                                 memcmp(found->terms->texts[code], term, length) == 0;
}

static void find_other_path(const ModelColumn *column, const DocumentLeaf *leaf, Found *found)
{
    for (int32_t i = 0; i < column->part_count; i++)
        if (is_at(leaf, column->parts[i].path))
            return;
    for (int32_t code = 0; code < found->terms->count; code++)
        found->has_term[code] |= is_at(leaf, found->terms->texts[code]);
}

static Found search(const Model *model, const ModelColumn *column, const ModelColumn *part,
                    Document document)
{
    Found found = {.terms = part->vocabulary ? &model->dictionaries[part->vocabulary->dictionary]
                                             : NULL};

    for (DocumentLeaf leaf; next_leaf(&document, &leaf);) {
        if (part->path == NULL || is_at(&leaf, part->path))
            found.leaves[found.count++] = leaf;
        if (found.terms != NULL && part->path == NULL)
            find_other_path(column, &leaf, &found);
        else if (found.terms != NULL && is_at(&leaf, part->path))
            visit_leaf_terms(part->kind, &leaf, find_term, &found);
    }
    return found;
}

static void expect_terms(const Vocabulary *vocabulary, const Found *found, double *expected)
{
    *expected++ = found->items;
    for (int32_t score = 0; score < vocabulary->score_count; score++) {
        double sum = 0;
        double squares = 0;

        for (int32_t code = 0; code < found->terms->count; code++) {
            sum += (double)found->has_term[code] *
                   vocabulary->weights[code * vocabulary->score_count + score];
            squares += found->has_term[code] * pow(vocabulary->rarities[code], 2);
        }
        *expected++ = squares > 0 ? sum / sqrt(squares) : 0;
    }
    for (int32_t i = 0; i < vocabulary->tested_count; i++)
        *expected++ = found->has_term[vocabulary->tested[i]];
}

static void expect_summary(const Found *found, double *expected)
{
    expected[SUMMARY_COUNT] = expected[SUMMARY_SUM] = 0;
    for (int32_t i = 0; i < found->count; i++) {
        const double number = leaf_number(&found->leaves[i]);

        expected[SUMMARY_COUNT] += !isnan(number);
        expected[SUMMARY_SUM] += isnan(number) ? 0 : number;
        expected[SUMMARY_LEAST] = fmin(expected[SUMMARY_LEAST], number);
        expected[SUMMARY_GREATEST] = fmax(expected[SUMMARY_GREATEST], number);
    }
    expected[SUMMARY_MEAN] = expected[SUMMARY_SUM] / expected[SUMMARY_COUNT];
}

static int present_parts[COLUMN_KIND_COUNT];

static bool part_agrees(const ModelColumn *part, const Found *found, const FieldValue *fields)
{
    double expected[MOST_FIELDS];
    bool agrees = true;

    present_parts[part->kind] += !column_is_missing(part, fields);
    if (part->kind == COLUMN_CATEGORY)
        return fields->key == (found->count == 1 && leaf_has_text(found->leaves)
                                   ? category_key(found->leaves->text, found->leaves->head.length)
                                   : CATEGORY_MISSING);
    for (int32_t i = 0; i < MOST_FIELDS; i++)
        expected[i] = NAN;
    if (part->vocabulary != NULL && found->count > 0)
        expect_terms(part->vocabulary, found, expected);
    else if (part->kind == COLUMN_SUMMARY && found->count > 0)
        expect_summary(found, expected);
    else if (found->count == part->field_count)
        for (int32_t i = 0; i < found->count; i++)
            expected[i] = leaf_number(&found->leaves[i]);
    for (int32_t i = 0; i < part->field_count; i++)
        agrees &= isnan(expected[i]) ? isnan(fields[i].number)
                                     : fabs(expected[i] - fields[i].number) < 1e-6;
    return agrees;
}

/* The reader is that of a copy which was stored and loaded. */
static bool reader_agrees(const Model *model)
{
    const ModelColumn *column = &model->columns[model->column_count - 1];
    uint8_t *bytes = malloc(model_stored_size(model));
    Model *loaded;

    model_store(model, bytes);

    const ModelStatus status = model_load(bytes, model_stored_size(model), &loaded);
    free(bytes);
    if (status != MODEL_OK)
        return false;

    PartReader *reader = new_part_reader(loaded, &loaded->columns[model->column_count - 1]);
    bool agrees = true;
    for (int row = 0; row < 100; row++) {
        const Document document = random_document();
        FieldValue fields[MOST_FIELDS];

        agrees &= part_reader_read(reader, document, fields);
        for (const ModelColumn *part = column->parts; part < column->parts + column->part_count;
             part++) {
            const Found found = search(model, column, part, document);

            agrees &= part_agrees(part, &found, fields + part->first_field - column->first_field);
        }
        free((void *)document.bytes);
    }
    free(reader);
    model_destroy(loaded);
    return agrees;
}

static Model *model_with_parts(uint64_t seed)
{
    return with_parts(random_model(seed, (Shape){2, 1, 2, 1}));
}

static bool is_refused(void (*spoil)(ModelColumn *column))
{
    Model *model = model_with_parts(1);

    spoil(&model->columns[model->column_count - 1]);

    const bool refused = model_check(model) == MODEL_INVALID;
    model_destroy(model);
    return refused;
}

static void lose_a_part(ModelColumn *column)
{
    column->part_count--;
}

static void nest_parts(ModelColumn *column)
{
    column->parts->kind = COLUMN_PARTS;
    column->parts->vocabulary = NULL;
}

static void forget_the_type(ModelColumn *column)
{
    column->document = DOCUMENT_NONE;
}

int main(void)
{
    bool agrees = true;

    for (uint64_t seed = 0; seed < 400; seed++) {
        Model *model = model_with_parts(seed);

        agrees &= reader_agrees(model);
        model_destroy(model);
    }
    check(agrees, "each part has what a search of the leaves finds");
    check(present_parts[COLUMN_NUMBER] > 100 && present_parts[COLUMN_CATEGORY] > 100 &&
              present_parts[COLUMN_ARRAY] > 100 && present_parts[COLUMN_SUMMARY] > 100 &&
              present_parts[COLUMN_SET] > 100 && present_parts[COLUMN_WORDS] > 100,
          "every kind of part often had a value");
    check(is_refused(lose_a_part) && is_refused(nest_parts) && is_refused(forget_the_type),
          "parts that do not suit their column are refused");
    return done_testing();
}
