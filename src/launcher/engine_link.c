/*
 * Starts an engine, talks to it and stops it, from the caller's backend.
 *
 * To start one, the backend creates a channel and registers a background worker, which opens the
 * channel and forks the engine (worker.c). The engine's first message gives its protocol version.
 * That catches a session whose library was loaded before an upgrade replaced the engine's program.
 *
 * To stop one, the backend terminates the worker and waits for it to exit, which it does only after
 * reaping the engine. That must happen however the call ends. On ERROR the caller's PG_FINALLY does
 * it. FATAL skips those blocks, so open links are also kept in a list that an exit callback
 * empties. Only an engine that has finished its job may be left to exit by itself.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "launcher/engine_error.h"
#include "launcher/engine_link.h"
#include "launcher/engine_path.h"
#include "launcher/progress_view.h"
#include "launcher/worker.h"

/* Parallel queries share the worker slots, and most give theirs back soon. */
#define SLOT_WAIT_MS 2000

#define POLL_MS 50

/* There are several when the source of a training calls a function that trains. */
static dlist_head open_links = DLIST_STATIC_INIT(open_links);

/*
 * FATAL errors skip PG_FINALLY. PG_ENSURE_ERROR_CLEANUP would catch them, but it fails if anything
 * inside registers an exit callback of its own, and the scan runs the user's functions.
 */
static void stop_open_links(int code, Datum argument)
{
    while (!dlist_is_empty(&open_links))
        engine_stop(dlist_head_element(EngineLink, node, &open_links));
}

/*
 * Links live in the transaction's memory. At exit, PostgreSQL's callback that drops temporary
 * tables aborts the transaction and so frees them. Exit callbacks run newest first, so that one
 * precedes ours if the session made its first temporary table after its first training.
 */
static void stop_before_links_are_freed(void *argument)
{
    if (proc_exit_inprogress)
        stop_open_links(0, 0);
}

static void open_link(EngineLink *engine)
{
    static bool registered = false;
    MemoryContextCallback *on_reset = palloc(sizeof *on_reset);

    if (!registered)
        before_shmem_exit(stop_open_links, 0);
    registered = true;
    *on_reset = (MemoryContextCallback){.func = stop_before_links_are_freed};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, on_reset);

    channel_init(&engine->channel);
    engine->worker = NULL;
    engine->open = true;
    dlist_push_head(&open_links, &engine->node);
}

static void start_worker(EngineLink *engine)
{
    const TimestampTz began = GetCurrentTimestamp();

    while ((engine->worker = worker_register(&engine->channel)) == NULL) {
        if (TimestampDifferenceExceeds(began, GetCurrentTimestamp(), SLOT_WAIT_MS))
            ereport(ERROR, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
                            errmsg("no background worker slot is free for training"),
                            errdetail("max_worker_processes is %d.", max_worker_processes),
                            errhint("Try again later, or raise max_worker_processes.")));
        progress_dismiss_lingering();
        channel_poll(&engine->channel, END_REPLIES, POLL_MS);
    }
}

static bool worker_has_stopped(const EngineLink *engine)
{
    pid_t pid;
    return GetBackgroundWorkerPid(engine->worker, &pid) == BGWH_STOPPED;
}

/*
 * Until the first reply the backend holds both ends of each pipe, so an engine that dies causes no
 * end of file. The worker's state is watched instead.
 */
static void await_first_reply(EngineLink *engine)
{
    ControlPage *control = engine->channel.control;

    while (!channel_poll(&engine->channel, END_REPLIES, POLL_MS)) {
        if (!worker_has_stopped(engine))
            continue;
        if (control->ring.engine_ended)
            break;
        ereport(ERROR, (errcode(ERRCODE_SYSTEM_ERROR),
                        errmsg("the background worker for training failed to start"),
                        errhint("The server log says why.")));
    }
    channel_close_far_ends(&engine->channel);
}

static void check_hello(EngineLink *engine)
{
    MessageHeader header;
    Hello hello = {0};

    channel_read(&engine->channel, END_REPLIES, &header, sizeof(header));
    if (header.type == MESSAGE_HELLO && header.length == sizeof(hello))
        channel_read(&engine->channel, END_REPLIES, &hello, sizeof(hello));
    if (hello.wire_version != WIRE_VERSION)
        ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                        errmsg("the training engine \"%s\" is from another release of bonsai",
                               engine_path()),
                        errdetail("It speaks protocol %d, and this session speaks protocol %d.",
                                  hello.wire_version, WIRE_VERSION),
                        errhint("Reconnect if bonsai has just been upgraded; otherwise install "
                                "it again.")));
}

void engine_start(EngineLink *engine, int slot_count, int progress_slot, int gpu_queues)
{
    Assert(!engine->open);
    open_link(engine);
    channel_create(&engine->channel, slot_count);
    engine->channel.control->progress_slot = progress_slot;
    engine->channel.control->gpu_queues = gpu_queues;
    start_worker(engine);
    await_first_reply(engine);
    check_hello(engine);
}

/* Does not check for interrupts, since it also cleans up after a cancelled statement. */
static void stop_worker(EngineLink *engine)
{
    const TimestampTz began = GetCurrentTimestamp();

    TerminateBackgroundWorker(engine->worker);
    while (!worker_has_stopped(engine)) {
        if (TimestampDifferenceExceeds(began, GetCurrentTimestamp(), ENGINE_EXIT_WAIT_MS)) {
            ereport(WARNING, (errcode(ERRCODE_SYSTEM_ERROR),
                              errmsg("the training engine, process %d, was killed but has not "
                                     "ended",
                                     (int)engine->channel.control->ring.engine_pid),
                              errhint("Check the GPU's driver.")));
            break;
        }
        if (WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_POSTMASTER_DEATH, POLL_MS,
                      PG_WAIT_EXTENSION) &
            WL_POSTMASTER_DEATH)
            break;
        ResetLatch(MyLatch);
    }

    /* The loop may have swallowed a wake-up that was meant for other code. */
    SetLatch(MyLatch);
}

void engine_stop(EngineLink *engine)
{
    if (!engine->open)
        return;
    engine->open = false;
    dlist_delete(&engine->node);

    HOLD_INTERRUPTS();
    if (engine->worker != NULL)
        stop_worker(engine);
    channel_close(&engine->channel);
    RESUME_INTERRUPTS();
}

void engine_let_go(EngineLink *engine)
{
    const ControlPage *control = engine->channel.control;
    pid_t worker;

    if (GetBackgroundWorkerPid(engine->worker, &worker) == BGWH_STARTED &&
        progress_leave_to(control->progress_slot, worker, &control->ring)) {
        engine->worker = NULL;
        engine_stop(engine);
    }
}

void engine_send(EngineLink *engine, MessageType type, const void *payload, size_t length)
{
    const MessageHeader header = {type, (uint32)length};

    Assert(engine->open);
    channel_write(&engine->channel, &header, sizeof(header));
    channel_write(&engine->channel, payload, length);
}

bytea *engine_receive(EngineLink *engine, MessageType expected)
{
    for (;;) {
        MessageHeader header;

        channel_read(&engine->channel, END_REPLIES, &header, sizeof(header));
        const bool is_notice = header.type == MESSAGE_NOTICE || header.type == MESSAGE_WARNING;
        if ((header.type != expected && !is_notice) || header.length > MaxAllocSize - VARHDRSZ)
            ereport(ERROR, (errcode(ERRCODE_PROTOCOL_VIOLATION),
                            errmsg("the training engine sent message %u in place of %d",
                                   header.type, expected),
                            errhint("Install bonsai again.")));

        bytea *payload = palloc(VARHDRSZ + header.length);
        SET_VARSIZE(payload, VARHDRSZ + header.length);
        channel_read(&engine->channel, END_REPLIES, VARDATA(payload), header.length);
        if (!is_notice)
            return payload;

        const int level = header.type == MESSAGE_NOTICE ? NOTICE : WARNING;
        const char *message = engine_text(VARDATA(payload), header.length);
        const size_t hint_at = Min(strnlen(VARDATA(payload), header.length) + 1, header.length);
        const char *hint = engine_text(VARDATA(payload) + hint_at, header.length - hint_at);

        ereport(level, (errmsg("%s", message), hint[0] != '\0' ? errhint("%s", hint) : 0));
    }
}

DeviceList *engine_list_devices(EngineLink *engine, uint64 tried)
{
    DeviceList *list = palloc0(sizeof(DeviceList));

    engine_send(engine, MESSAGE_LIST_DEVICES, &tried, sizeof(tried));
    bytea *reply = engine_receive(engine, MESSAGE_DEVICES);

    memcpy(list, VARDATA(reply), Min(VARSIZE(reply) - VARHDRSZ, sizeof(DeviceList)));
    list->count = Min(list->count, MAX_DEVICES);
    pfree(reply);
    return list;
}
