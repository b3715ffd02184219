/* bonsai-engine: trains one job for the background worker that started it. See wire.h. */
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/forecast/forecaster.h"
#include "engine/protocol/wire.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/text.h"
#include "engine/train/trainer.h"

#define LINGER_MS 400

static RingHeader *ring;
static int64_t ring_bytes;

/* A pipe that ends means that the caller has gone, and there is no one left to tell. */
static void transfer(int fd, void *bytes, size_t count, bool writes)
{
    while (count > 0) {
        const ssize_t done = writes ? write(fd, bytes, count) : read(fd, bytes, count);
        if (done < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = writes ? POLLOUT : POLLIN}, 1, -1);
        else if (done == 0 || (done < 0 && errno != EINTR))
            _exit(EXIT_FAILURE);
        bytes = (char *)bytes + GREATER(done, 0);
        count -= (size_t)GREATER(done, 0);
    }
}

static void receive(void *bytes, size_t count)
{
    transfer(ENGINE_FD_REQUESTS, bytes, count, false);
}

static MessageHeader receive_header(void)
{
    MessageHeader header;
    receive(&header, sizeof header);
    return header;
}

static void reply(MessageType type, const void *payload, size_t length)
{
    static pthread_mutex_t replying = PTHREAD_MUTEX_INITIALIZER;
    MessageHeader header = {type, (uint32_t)length};

    pthread_mutex_lock(&replying);
    transfer(ENGINE_FD_REPLIES, &header, sizeof header, true);
    transfer(ENGINE_FD_REPLIES, (void *)payload, length, true);
    pthread_mutex_unlock(&replying);
}

static void send_message(LogLevel kind, const char *text, const char *hint)
{
    Text payload = {0};

    text_append(&payload, "%s%c%s", text, '\0', hint ? hint : "");
    reply(kind == LOG_LEVEL_NOTICE ? MESSAGE_NOTICE : MESSAGE_WARNING, payload.chars,
          (size_t)payload.length);
    memory_release(payload.chars);
}

static void leave_failure(const Failure *failure)
{
    ring->failure = *failure;
}

static void expect(bool condition)
{
    if (!condition)
        fail(FAILURE_INTERNAL, NULL, "the training engine received a malformed message");
}

static bool map_ring(void)
{
    struct stat status;
    if (fstat(ENGINE_FD_RING, &status) != 0 || status.st_size < RING_HEADER_BYTES)
        return false;

    ring_bytes = status.st_size;
    ring = mmap(NULL, (size_t)ring_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ENGINE_FD_RING, 0);
    return ring != MAP_FAILED;
}

static uint8_t *ring_slot(int32_t slot)
{
    return (uint8_t *)ring + RING_HEADER_BYTES + (int64_t)slot * RING_SLOT_BYTES;
}

static pthread_t start_thread(void *(*work)(void *context), void *context)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, work, context) != 0)
        fail(FAILURE_MEMORY, "Check the server's limits on memory and processes.",
             "the training engine could not start a thread");
    return thread;
}

/* Nearly all the time of pinning the ring goes to its first page faults. */
static void *touch_ring(void *context)
{
    for (int64_t at = RING_HEADER_BYTES; at < ring_bytes; at += RING_HEADER_BYTES)
        ((volatile uint8_t *)ring)[at] = 0;
    return NULL;
}

/* Returns the first request of another kind. */
static MessageHeader answer_device_requests(bool rows_will_follow)
{
    for (;;) {
        const MessageHeader header = receive_header();
        DeviceList list;
        uint64_t tried;

        if (header.type != MESSAGE_LIST_DEVICES)
            return header;
        receive(&tried, sizeof tried);
        if (tried != 0 && rows_will_follow) {
            const pthread_t toucher = start_thread(touch_ring, NULL);

            cuda_list_devices(&list, tried);
            pthread_join(toucher, NULL);
        } else {
            cuda_list_devices(&list, tried);
        }
        reply(MESSAGE_DEVICES, &list, sizeof list);
    }
}

static void *receive_array(int64_t count, int64_t size)
{
    expect(count >= 0);
    void *items = memory_allocate(count, size);
    receive(items, (size_t)(count * size));
    return items;
}

static Job receive_job(void)
{
    Job job;
    const JobHeader *header = &job.header;

    receive(&job.header, sizeof job.header);
    job.fields = receive_array(header->field_count + ROLE_COUNT, sizeof(Field));
    job.constraints = receive_array(header->column_count, sizeof(ColumnConstraint));
    job.class_weights = receive_array(header->class_weight_count, sizeof(ClassWeight));
    job.path_rules = receive_array(header->path_rule_count, sizeof(PathRule));

    uint8_t *stored = receive_array(header->model_bytes, 1);
    expect(model_load(stored, (size_t)header->model_bytes, &job.model) == MODEL_OK);
    memory_release(stored);
    expect(job.model->field_count == header->field_count &&
           job.model->column_count == header->column_count &&
           RING_HEADER_BYTES + (int64_t)ring->slot_count * RING_SLOT_BYTES <= ring_bytes);
    return job;
}

/* Who gets the rows. One of the two is NULL. */
typedef struct Taker {
    Trainer *trainer;
    Intake *intake;
} Taker;

static void take_rows(Taker taker, uint8_t *rows, int32_t count)
{
    if (taker.trainer)
        trainer_add_rows(taker.trainer, rows, count);
    else
        intake_add_rows(taker.intake, rows, count);
}

static void take_texts(Taker taker, const Job *job, const uint8_t *slot, int32_t count)
{
    for (int64_t at = 0; count > 0; count--) {
        const CategoryText *text = (const CategoryText *)(slot + at);

        expect(at + (int64_t)sizeof *text <= RING_SLOT_BYTES);
        at += (int64_t)sizeof *text + ROUND_UP((int64_t)text->length, 8);
        expect(text->length >= 0 && at <= RING_SLOT_BYTES && text->field >= 0 &&
               text->field < job->header.field_count + ROLE_COUNT);

        const char *chars = (const char *)(text + 1);
        if (taker.trainer)
            trainer_add_text(taker.trainer, text->field, text->key, chars, text->length);
        else
            intake_add_text(taker.intake, text->field, text->key, chars, text->length);
    }
}

static bool request_waits(void)
{
    return poll(&(struct pollfd){.fd = ENGINE_FD_REQUESTS, .events = POLLIN}, 1, 0) > 0;
}

/* Slots are copied out in small batches, so that copies to different GPUs run side by side. */
static void read_rows(Taker taker, const Job *job)
{
    const int32_t batch = job->header.execution.shard_count + 1;
    int32_t taken[MAX_RING_SLOTS];
    int32_t count = 0;

    for (; count < ring->slot_count; count++)
        taken[count] = count;
    for (;;) {
        if (count >= batch || (count > 0 && !request_waits())) {
            if (taker.trainer)
                trainer_drain(taker.trainer);
            transfer(ENGINE_FD_FREE_SLOTS, taken, (size_t)count * sizeof *taken, true);
            count = 0;
        }

        const MessageHeader header = receive_header();
        SlotMessage message;
        if (header.type == MESSAGE_END_OF_ROWS)
            return;
        expect(header.type == MESSAGE_ROWS || header.type == MESSAGE_TEXTS);
        receive(&message, sizeof message);
        expect(message.slot >= 0 && message.slot < ring->slot_count && message.count >= 0);

        if (header.type == MESSAGE_TEXTS) {
            take_texts(taker, job, ring_slot(message.slot), message.count);
        } else {
            expect((int64_t)message.count * job->header.row_bytes <= RING_SLOT_BYTES);
            take_rows(taker, ring_slot(message.slot), message.count);
        }
        taken[count++] = message.slot;
    }
}

/* The choice of a device for an early job, which a thread of its own sees to. */
typedef struct LateChoice {
    sem_t rows_ended; /* until then the request pipe is the main thread's */
    Execution execution;
} LateChoice;

static void *receive_execution(void *context)
{
    LateChoice *choice = context;
    DeviceList unasked;

    /* This starts CUDA, so that the caller's first request is answered at once. */
    cuda_list_devices(&unasked, 0);
    while (sem_wait(&choice->rows_ended) != 0)
        continue;
    expect(answer_device_requests(false).type == MESSAGE_EXECUTION);
    receive(&choice->execution, sizeof choice->execution);
    expect(choice->execution.shard_count == 1);
    return NULL;
}

static void read_and_prepare_early(Trainer *trainer, const Job *job)
{
    LateChoice choice;

    sem_init(&choice.rows_ended, 0, 0);
    const pthread_t chooser = start_thread(receive_execution, &choice);

    read_rows((Taker){.trainer = trainer}, job);
    sem_post(&choice.rows_ended);
    trainer_prepare(trainer);
    pthread_join(chooser, NULL);
    trainer_move(trainer, &choice.execution);
}

static void send_model(const Model *model)
{
    const size_t size = model_stored_size(model);
    if (size > MAX_MODEL_BYTES)
        fail(FAILURE_LIMIT, "Train fewer or smaller trees.",
             "the model needs %" PRId64 " MB, and %" PRId64 " MB is allowed",
             CEIL_DIV((int64_t)size, MEGABYTE), (int64_t)MAX_MODEL_BYTES / MEGABYTE);

    uint8_t *stored = ALLOCATE(uint8_t, (int64_t)size);
    model_store(model, stored);
    reply(MESSAGE_MODEL, stored, size);
    memory_release(stored);
}

/*
 * Most of the time that the driver takes to start goes to setting it up for its first process, and
 * its last one takes it down again, while a new one waits. So after giving back all its memory the
 * engine stays for a moment, in case another training follows. That one then dismisses it.
 */
static void linger(Trainer *trainer)
{
    const uint64_t gpus = trainer_gpus(trainer);

    trainer_destroy(trainer);
    cuda_close_contexts(gpus);
    malloc_trim(0);
    ring->gpus_are_free = true;
    kill(getppid(), SIGCHLD);
    poll(NULL, 0, LINGER_MS);
}

/*
 * By default the C library soon gives freed memory back to the kernel. Threads that each sort one
 * column after another would then take a page fault for every page of every column.
 */
static void keep_freed_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, 8 * MEGABYTE);
    mallopt(M_TRIM_THRESHOLD, 16 * MEGABYTE);
}

static void send_forecasts(const void *bytes, int64_t length)
{
    reply(MESSAGE_FORECASTS, bytes, (size_t)length);
}

static _Noreturn void forecast(void)
{
    static ForecastPlan plan;

    receive(&plan, sizeof plan);
    expect(receive_header().type == MESSAGE_JOB);

    const Job job = receive_job();
    Intake *intake = intake_create(&job, &plan, &ring->progress);
    read_rows((Taker){.intake = intake}, &job);

    const char *report = forecast_series(intake, send_forecasts);
    reply(MESSAGE_REPORT, report, strlen(report));
    _exit(EXIT_SUCCESS);
}

int main(void)
{
    if (!map_ring()) {
        fprintf(stderr, "bonsai-engine is started by the bonsai extension of PostgreSQL.\n");
        return EXIT_FAILURE;
    }
    keep_freed_memory();
    log_set_sink((LogSink){send_message, leave_failure});
    reply(MESSAGE_HELLO, &(Hello){WIRE_VERSION, cuda_backend() != NULL}, sizeof(Hello));

    const MessageHeader header = answer_device_requests(true);
    if (header.type == MESSAGE_FORECAST_PLAN)
        forecast();
    expect(header.type == MESSAGE_JOB || header.type == MESSAGE_EARLY_JOB);

    const Job job = receive_job();
    Trainer *trainer = trainer_create(&job, &ring->progress);
    if (header.type == MESSAGE_EARLY_JOB) {
        read_and_prepare_early(trainer, &job);
    } else {
        trainer_pin(trainer, ring_slot(0), ring->slot_count, RING_SLOT_BYTES);
        read_rows((Taker){.trainer = trainer}, &job);
    }
    if (job.header.search.cross_validates) {
        const FoldScores scores = trainer_cross_validate(trainer);

        reply(MESSAGE_FOLD_SCORES, &scores, sizeof scores);
    } else {
        trainer_train(trainer);
        send_model(job.model);
    }

    const char *report = trainer_report(trainer);
    reply(MESSAGE_REPORT, report, strlen(report));
    if (trainer_gpus(trainer) != 0)
        linger(trainer);

    /* The kernel frees it all at once, and the caller may be waiting. */
    _exit(EXIT_SUCCESS);
}
