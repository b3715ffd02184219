#include "table.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/data/arena.h"
#include "engine/support/memory.h"
#include "model/leaf_writer.h"
#include "model/scorer.h"

#define CHUNK_BYTES (2 * MEGABYTE)

/* A category's key holds its number, so that it can be read back. */
#define NUMBER_MASK 0xffffffU

static char warning[2048];
static const char *awaited_failure;

Table *table_create(int32_t rows, const char *columns, const char *roles)
{
    Table *table = ALLOCATE(Table, 1);

    table->rows = rows;
    table->columns = (int32_t)strlen(columns);
    table->fields = ALLOCATE(Field, table->columns + ROLE_COUNT);
    table->constraints = ALLOCATE(ColumnConstraint, table->columns);
    for (int32_t i = 0; i < table->columns + (int32_t)strlen(roles); i++) {
        const int letter = i < table->columns ? columns[i] : roles[i - table->columns];
        const int32_t size = letter == 'f' ? 4 : 8;
        if (letter == '-')
            continue;
        table->fields[i].type = letter == 'f'   ? FIELD_FLOAT
                                : letter == 'd' ? FIELD_DOUBLE
                                : letter == 'i' ? FIELD_INTEGER
                                                : FIELD_KEY;
        table->fields[i].offset = ROUND_UP(table->row_bytes, size);
        table->row_bytes = table->fields[i].offset + size;
        if (letter == 'w' || letter == 's')
            table->constraints[i].document = letter == 'w' ? DOCUMENT_TEXT : DOCUMENT_LIST;
    }
    table->row_bytes = ROUND_UP(table->row_bytes, 8);
    table->bytes = memory_allocate(rows, table->row_bytes);
    return table;
}

void table_destroy(Table *table)
{
    memory_release(table->bytes);
    memory_release(table->constraints);
    memory_release(table->fields);
    memory_release(table);
}

static uint8_t *row_at(const Table *table, int64_t row)
{
    return table->bytes + row * table->row_bytes;
}

void table_set(Table *table, int32_t row, int32_t field, double value)
{
    void *place = row_at(table, row) + table->fields[field].offset;

    if (table->fields[field].type == FIELD_FLOAT)
        *(float *)place = (float)value;
    else if (table->fields[field].type == FIELD_DOUBLE)
        *(double *)place = value;
    else if (table->fields[field].type == FIELD_INTEGER)
        *(int64_t *)place =
            isnan(value) ? INTEGER_MISSING : table->fields[field].origin + (int64_t)value;
    else if (table->fields[field].type == FIELD_KEY)
        *(uint64_t *)place =
            isnan(value) ? CATEGORY_MISSING : hash_pair(0, (uint64_t)value) << 24 | (uint64_t)value;
}

double table_get(const Table *table, int32_t row, int32_t field)
{
    const uint64_t bits = field_bits(row_at(table, row), table->fields[field]);

    if (table->fields[field].type != FIELD_KEY)
        return bits_double(bits);
    return bits == CATEGORY_MISSING ? NAN : (double)(bits & NUMBER_MASK);
}

void table_fields(const Table *table, int32_t row, FieldValue *fields)
{
    for (int32_t field = 0; field < table->columns; field++)
        fields[field].key = field_bits(row_at(table, row), table->fields[field]);
}

/* The same, with integers counted from the model's origins and not from the table's. */
static void model_fields(const Table *table, const Model *model, int32_t row, FieldValue *fields)
{
    for (int32_t i = 0; i < table->columns; i++) {
        Field field = table->fields[i];

        field.origin = (int64_t)model->columns[i].origin;
        fields[i].key = field_bits(row_at(table, row), field);
    }
}

void table_shuffle(Table *table, uint64_t seed)
{
    const size_t bytes = (size_t)table->row_bytes;
    uint8_t *spare = ALLOCATE(uint8_t, table->row_bytes);

    for (int32_t row = table->rows - 1; row > 0; row--) {
        uint8_t *other = row_at(table, below(&seed, row));
        memcpy(spare, other, bytes);
        memcpy(other, row_at(table, row), bytes);
        memcpy(row_at(table, row), spare, bytes);
    }
    memory_release(spare);
}

JobHeader job_for(int32_t objective, int32_t rounds)
{
    JobHeader header = {.parameters = parameters_unset(),
                        .execution = {.shard_count = 1, .threads = 1}};
    header.parameters.objective = objective;
    header.parameters.n_estimators = rounds;
    return header;
}

static uint8_t *stored(const Model *model)
{
    uint8_t *bytes = ALLOCATE(uint8_t, (int64_t)model_stored_size(model));
    model_store(model, bytes);
    return bytes;
}

static Model *copy_of(const Model *model)
{
    uint8_t *bytes = stored(model);
    Model *copy = NULL;

    if (model_load(bytes, model_stored_size(model), &copy) != MODEL_OK)
        fail(FAILURE_INTERNAL, NULL, "a stored model does not load");
    memory_release(bytes);
    return copy;
}

static Model *template_for(const Table *table)
{
    Model *model = model_create();

    model->label = "label";
    model->timezone = "UTC";
    model->weight = table->fields[table_role(table, ROLE_WEIGHT)].type ? "weight" : NULL;
    model->offset = table->fields[table_role(table, ROLE_OFFSET)].type ? "offset" : NULL;
    model->offset_is_exposure = table->offset_is_exposure;
    model->event = table->fields[table_role(table, ROLE_EVENT)].type ? "event" : NULL;
    model->column_count = model->field_count = table->columns;
    model->columns = KEEP(model, ModelColumn, table->columns);
    for (int32_t i = 0; i < table->columns; i++) {
        char name[16];
        snprintf(name, sizeof name, "x%d", i);
        model->columns[i] = (ModelColumn){
            .name = keep_text(model, name),
            .kind = table->fields[i].type == FIELD_KEY ? COLUMN_CATEGORY : COLUMN_NUMBER,
            .first_field = i,
            .field_count = 1};
    }
    return model;
}

static void send_document(const Table *table, Trainer *trainer, int32_t field, uint64_t key)
{
    const bool is_set = table->constraints[field].document == DOCUMENT_LIST;
    LeafWriter writer = {.resize = realloc};
    char text[TERMS_A_ROW * 8];
    int length = 0;

    leaves_begin(&writer);
    writer.place.is_in_array = is_set;
    for (int32_t i = 0; i < TERMS_A_ROW; i++) {
        length += snprintf(text + length, 8, "t%d ", table_term((double)(key & NUMBER_MASK), i));
        if (is_set || i == TERMS_A_ROW - 1) {
            leaves_add_text(&writer, text, (size_t)length - 1);
            length = 0;
        }
    }

    const Document document = leaves_end(&writer);
    trainer_add_text(trainer, field, key, document.bytes, (int32_t)document.length);
    free(writer.bytes);
}

static void send_texts(const Table *table, Trainer *trainer, int32_t field)
{
    for (int32_t row = 0; row < table->rows; row++) {
        const uint64_t key = field_bits(row_at(table, row), table->fields[field]);
        const uint32_t number = key & NUMBER_MASK;
        const char text[] = {'c', (char)('0' + number % 64), (char)('0' + number / 64 % 64),
                             (char)('0' + number / 4096 % 64)};
        if (key != CATEGORY_MISSING && table->constraints[field].document != DOCUMENT_NONE)
            send_document(table, trainer, field, key);
        else if (key != CATEGORY_MISSING)
            trainer_add_text(trainer, field, key, text, sizeof text);
    }
}

static void send_rows(const Table *table, Trainer *trainer)
{
    const int32_t chunk = (int32_t)(CHUNK_BYTES / table->row_bytes);
    uint8_t *buffer = memory_allocate_pages(CHUNK_BYTES);

    for (int32_t first = 0; first < table->rows; first += chunk) {
        const int32_t count = LESSER(chunk, table->rows - first);
        memcpy(buffer, row_at(table, first), (size_t)count * (size_t)table->row_bytes);
        trainer_add_rows(trainer, buffer, count);
        trainer_drain(trainer);
    }
    memory_release(buffer);
    for (int32_t field = 0; field < table->columns; field++)
        if (table->fields[field].type == FIELD_KEY)
            send_texts(table, trainer, field);
}

static void keep_warning(LogLevel kind, const char *text, const char *hint)
{
    if (kind == LOG_LEVEL_WARNING)
        snprintf(warning, sizeof warning, "%s", text);
}

static void judge_failure(const Failure *failure)
{
    printf("# %s\n", failure->message);
    fflush(stdout);
    if (awaited_failure && strstr(failure->message, awaited_failure))
        _exit(EXIT_SUCCESS);
}

Model *table_train_from(const Table *table, JobHeader header, const Model *earlier, char **report)
{
    Progress progress = {0};
    Job job = {header, table->fields, table->constraints,
               .model = earlier ? copy_of(earlier) : template_for(table)};

    job.header.row_bytes = table->row_bytes;
    job.header.field_count = job.header.column_count = table->columns;
    warning[0] = '\0';
    log_set_sink((LogSink){keep_warning, judge_failure});

    Trainer *trainer = trainer_create(&job, &progress);
    send_rows(table, trainer);
    trainer_train(trainer);
    if (report)
        *report = trainer_report(trainer);
    trainer_destroy(trainer);

    Model *model = copy_of(job.model);
    model_destroy(job.model);
    return model;
}

double *table_scores(const Table *table, const Model *model)
{
    const int32_t offset = table_role(table, ROLE_OFFSET);
    double *scores = ALLOCATE(double, (int64_t)table->rows * model->output_count);
    FieldValue *fields = ALLOCATE(FieldValue, table->columns);
    Scorer *scorer = scorer_create(model);

    for (int32_t row = 0; row < table->rows; row++) {
        model_fields(table, model, row, fields);
        scorer_raw_scores(scorer, fields, scores + (int64_t)row * model->output_count);
        if (table->fields[offset].type != FIELD_ABSENT)
            scores[row] += table_get(table, row, offset);
    }
    scorer_destroy(scorer);
    memory_release(fields);
    return scores;
}

bool same_bytes(const Model *a, const Model *b)
{
    uint8_t *first = stored(a);
    uint8_t *second = stored(b);
    const bool same = model_stored_size(a) == model_stored_size(b) &&
                      memcmp(first, second, model_stored_size(a)) == 0;

    memory_release(second);
    memory_release(first);
    return same;
}

const char *last_warning(void)
{
    return warning;
}

bool fails_with(void (*work)(void), const char *text)
{
    int status;

    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        awaited_failure = text;
        log_set_sink((LogSink){keep_warning, judge_failure});
        work();
        _exit(EXIT_FAILURE);
    }
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}
