/* What a release does with the models of a later one, and which format it writes itself. */
#include "model/section.h"
#include "random_model.h"
#include "tap.h"

#define FORMAT_1_SECTIONS 6
#define OPTIONAL_COLUMNS_TAG 8
#define ORIGINS_TAG 9
#define SURVIVAL_TAG 15
#define UNKNOWN_TAG 1000

/* Indexes of format 1's sections. */
enum {
    TASK,
    COLUMNS,
    DICTIONARIES,
    FEATURES,
    TREES,
    HISTORY
};

typedef struct Bytes {
    uint8_t at[1 << 14];
    size_t length;
} Bytes;

static const Bytes no_body = {.length = MODEL_HEADER_BYTES};
static const Bytes three_bytes = {{1, 2, 3}, 3};

/* Of each section of one model. */
static Bytes contents[FORMAT_1_SECTIONS];

static void append(Bytes *whole, const Bytes *part)
{
    memcpy(whole->at + whole->length, part->at, part->length);
    whole->length += part->length;
}

/* Written from docs/model-format.md, for tags below 8192. */
static void append_section(Bytes *whole, int tag, bool is_optional, const Bytes *content)
{
    const int number = 2 * tag + is_optional;

    whole->at[whole->length++] = number < 128 ? number : number % 128 + 128;
    if (number >= 128)
        whole->at[whole->length++] = number / 128;
    for (int i = 0; i < 4; i++)
        whole->at[whole->length++] = (uint8_t)(content->length >> 8 * i);
    append(whole, content);
}

/* All the contents, but for the one at `left_out`. */
static Bytes assemble_without(int32_t format, int left_out)
{
    Bytes whole = no_body;

    for (int i = 0; i < FORMAT_1_SECTIONS; i++) {
        if (i == left_out)
            continue;
        if (format == 1)
            append(&whole, &contents[i]);
        else
            append_section(&whole, i + 1, false, &contents[i]);
    }
    model_seal(whole.at, whole.length, format);
    return whole;
}

static Bytes assemble(int32_t format)
{
    return assemble_without(format, -1);
}

static Bytes with_section(Bytes whole, int tag, bool is_optional, const Bytes *content)
{
    append_section(&whole, tag, is_optional, content);
    model_seal(whole.at, whole.length, 2);
    return whole;
}

static ModelStatus status_of(Bytes whole)
{
    Model *model;
    const ModelStatus status = model_load(whole.at, whole.length, &model);

    model_destroy(model);
    return status;
}

static void take_apart(const Model *model)
{
    for (int i = 0; i < FORMAT_1_SECTIONS; i++) {
        Writer writer = {.bytes = contents[i].at};

        model_sections[i].put(&writer, model);
        contents[i].length = writer.length;
    }
}

static bool is_stored_as(const Model *model, Bytes expected)
{
    Bytes stored = {.length = model_stored_size(model)};

    model_store(model, stored.at);
    return stored.length == expected.length && memcmp(stored.at, expected.at, stored.length) == 0;
}

static void check_table(void)
{
    bool is_sound = true;

    for (int32_t i = 0; i < model_section_count; i++)
        is_sound &= model_sections[i].tag > (i > 0 ? model_sections[i - 1].tag : 0) &&
                    (model_sections[i].is_present == NULL) == (i < FORMAT_1_SECTIONS);
    check(is_sound, "tags ascend, and only format 1's sections are in every model");
}

static void check_unknown_sections(void)
{
    const Bytes optional = with_section(assemble(2), UNKNOWN_TAG, true, &three_bytes);
    Model *loaded;

    check(model_load(optional.at, optional.length, &loaded) == MODEL_OK &&
              loaded->stored_format == 2 && is_stored_as(loaded, assemble(1)),
          "an unknown optional section is skipped, and is gone when the model is stored again");
    model_destroy(loaded);

    check(status_of(with_section(optional, UNKNOWN_TAG + 1, false, &three_bytes)) ==
              MODEL_LATER_SECTION,
          "an unknown required section is from a later release");
    check(status_of(with_section(assemble_without(2, TREES), UNKNOWN_TAG, false, &three_bytes)) ==
              MODEL_LATER_SECTION,
          "also where it takes the place of the trees");
    contents[TASK].length++;
    check(status_of(with_section(assemble(2), UNKNOWN_TAG, false, &three_bytes)) ==
              MODEL_LATER_SECTION,
          "or follows a section that cannot be read");
    check(status_of(assemble(2)) == MODEL_INVALID, "which is otherwise invalid");
    contents[TASK].length--;

    bool cuts_refused = true;
    for (Bytes cut = optional; --cut.length > assemble(2).length;) {
        model_seal(cut.at, cut.length, 2);
        cuts_refused &= status_of(cut) == MODEL_INVALID;
    }
    check(cuts_refused, "an optional section that is cut short is invalid");
}

static void check_order(void)
{
    bool all_needed = true;

    for (int i = 0; i < FORMAT_1_SECTIONS; i++)
        all_needed &= status_of(assemble_without(2, i)) == MODEL_INVALID;
    check(all_needed, "each of format 1's sections must be there");
    check(status_of(with_section(assemble_without(2, TREES), HISTORY + 1, false,
                                 &contents[HISTORY])) == MODEL_INVALID &&
              status_of(with_section(assemble(2), HISTORY + 1, false, &contents[HISTORY])) ==
                  MODEL_INVALID,
          "once");
    check(status_of(with_section(assemble_without(2, TREES), TREES + 1, false, &contents[TREES])) ==
              MODEL_INVALID,
          "and in order");
}

static Bytes with_optional_columns(Bytes list)
{
    return with_section(assemble(2), OPTIONAL_COLUMNS_TAG, true, &list);
}

/* The model has four columns. */
static void check_optional_columns(void)
{
    const Bytes stored = with_optional_columns((Bytes){{2, 0, 3}, 3});
    Model *loaded;

    check(model_load(stored.at, stored.length, &loaded) == MODEL_OK &&
              loaded->columns[0].is_optional && !loaded->columns[1].is_optional &&
              loaded->columns[3].is_optional && is_stored_as(loaded, stored),
          "optional columns are loaded, and stored again");
    model_destroy(loaded);
    check(status_of(with_optional_columns((Bytes){{1, 4}, 2})) == MODEL_INVALID &&
              status_of(with_optional_columns((Bytes){{2, 3, 3}, 3})) == MODEL_INVALID &&
              status_of(with_optional_columns((Bytes){{2, 0}, 2})) == MODEL_INVALID,
          "their list is in range, ascending and whole");
}

/* The first of the four columns has this origin. */
static Bytes with_origin(double origin)
{
    const double origins[4] = {origin};
    Bytes content = {0};
    Writer writer = {.bytes = content.at};

    for (int i = 0; i < 4; i++)
        put_numbers(&writer, &origins[i], 1);
    content.length = writer.length;
    return with_section(assemble(2), ORIGINS_TAG, false, &content);
}

static void check_stored_origins(void)
{
    Model *model = NULL;
    Model *loaded;

    for (uint64_t seed = 1; model == NULL || model->columns[0].kind != COLUMN_NUMBER; seed++) {
        model_destroy(model);
        model = random_model(seed, (Shape){4, 3, 6, 1});
    }
    model->columns[0].single_precision = false;
    take_apart(model);

    const Bytes stored = with_origin(-0x1p63);
    check(model_load(stored.at, stored.length, &loaded) == MODEL_OK &&
              loaded->columns[0].origin == -0x1p63 && is_stored_as(loaded, stored),
          "origins are loaded, and stored again in a required section");
    check(status_of(with_origin(0x1p63)) == MODEL_INVALID &&
              status_of(with_origin(0.5)) == MODEL_INVALID &&
              status_of(with_origin(NAN)) == MODEL_INVALID,
          "an origin is a bigint");
    model->columns[0].single_precision = true;
    take_apart(model);
    check(status_of(with_origin(0x1p60)) == MODEL_INVALID, "a column of floats has none");
    model_destroy(loaded);
    model_destroy(model);
}

/* `id` is a byte of the contents. */
static void check_unknown_id(uint8_t *id, int first_unknown, ModelStatus expected,
                             const char *description)
{
    const uint8_t known = *id;

    *id = (uint8_t)first_unknown;
    check(status_of(assemble(2)) == expected && status_of(assemble(1)) == MODEL_INVALID,
          description);
    *id = known;
}

static void check_unknown_ids(const Model *model)
{
    /* The metric is followed by a cut-off and rows of a byte each, and a score of nine. */
    uint8_t *metric = &contents[HISTORY].at[contents[HISTORY].length - 12];
    uint8_t *column_kind = &contents[COLUMNS].at[2 + strlen(model->columns[0].name)];

    check_unknown_id(contents[TASK].at, OBJECTIVE_COUNT, MODEL_LATER_OBJECTIVE,
                     "an unknown objective is from a later release, or in format 1 invalid");
    check_unknown_id(metric, METRIC_COUNT, MODEL_LATER_METRIC, "so is a metric");
    check_unknown_id(column_kind, COLUMN_KIND_COUNT, MODEL_LATER_COLUMN_KIND, "a kind of column");
    check_unknown_id(&contents[FEATURES].at[1], FEATURE_KIND_COUNT, MODEL_LATER_OPERATOR,
                     "and a feature operator");
}

static void check_format_chosen(const Model *model, int32_t format, const char *description)
{
    take_apart(model);
    check(is_stored_as(model, assemble(format)), description);
}

static void check_choice_of_format(Model *model)
{
    model->objective = OBJECTIVE_LAMBDARANK;
    model->validation.metric = METRIC_NDCG;
    model->columns[0].kind = COLUMN_ARRAY;
    check_format_chosen(model, 1, "the last ids that release 1.0 knows are stored in format 1");
    model->objective++;
    take_apart(model);
    check(
        is_stored_as(model, with_section(assemble(2), SURVIVAL_TAG, false, &(Bytes){.length = 2})),
        "the next objective takes format 2, and its own section");
    model->objective--;
    model->validation.metric++;
    check_format_chosen(model, 2, "so does the next metric");
    model->validation.metric--;
    model->columns[0].kind++;
    check_format_chosen(model, 2, "and the next kind of column");
}

int main(void)
{
    Model *model = random_model(5, (Shape){4, 3, 6, 1});

    take_apart(model);
    check_table();
    check(status_of(assemble(2)) == MODEL_OK, "sections that are put together by hand load");
    check_unknown_sections();
    check_order();
    check_optional_columns();
    check_unknown_ids(model);
    check_choice_of_format(model);
    model_destroy(model);
    check_stored_origins();
    return done_testing();
}
