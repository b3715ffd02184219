/*
 * How PostgreSQL's processes talk to the engine: one shared memory file and three pipes.
 *
 * The memory file holds a RingHeader and then the slots. The pipes carry the slots' ownership, so
 * there is no lock, and a process that dies shows up as the end of a pipe. A producer (the
 * caller's backend or one of its parallel workers) reads a slot's number, an int32, from the
 * free-slot pipe, fills that slot and announces it on the request pipe. An announcement is one
 * write of less than PIPE_BUF bytes, so those of different producers never mix. The engine puts
 * the number back when it has copied the slot out.
 *
 *     engine:  HELLO
 *     caller:  LIST_DEVICES        engine:  DEVICES      (any number of times)
 *     caller:  JOB                 engine:  every slot's number, once the devices are ready
 *     anyone:  ROWS or TEXTS ...
 *     caller:  END_OF_ROWS         engine:  NOTICE or WARNING ..., MODEL, REPORT, and exits
 *
 * Starting CUDA takes longer than reading and preparing a small table, so such a table is sent
 * before its device is known. The engine works on it in host memory while the caller chooses:
 *
 *     caller:  EARLY_JOB           engine:  every slot's number, at once
 *     anyone:  ROWS or TEXTS ...
 *     caller:  END_OF_ROWS
 *     caller:  LIST_DEVICES        engine:  DEVICES      (any number of times)
 *     caller:  EXECUTION           engine:  NOTICE or WARNING ..., MODEL, REPORT, and exits
 *
 * A forecast has FORECAST_PLAN just before JOB, and gets FORECASTS in place of MODEL.
 *
 * An engine that has used a GPU lingers for a moment before it exits; see linger in main.c.
 *
 * An engine that cannot go on fills in the header's failure and exits; it also exits when the
 * request pipe ends. Both sides come from one build, so structures travel as they lie in memory.
 */
#ifndef BONSAI_ENGINE_PROTOCOL_WIRE_H
#define BONSAI_ENGINE_PROTOCOL_WIRE_H

#include <stdatomic.h>
#include <stdint.h>

#include "engine/protocol/device_info.h"
#include "engine/protocol/failure.h"
#include "engine/protocol/forecast_plan.h"
#include "engine/protocol/job.h"
#include "engine/protocol/progress.h"

/* Changes with any structure of this file or of those it includes. */
#define WIRE_VERSION 5

/* The descriptors that the engine starts with. */
#define ENGINE_FD_RING 3
#define ENGINE_FD_REQUESTS 4
#define ENGINE_FD_REPLIES 5
#define ENGINE_FD_FREE_SLOTS 6

#define RING_HEADER_BYTES 4096
#define RING_SLOT_BYTES (2 * 1024 * 1024)
#define MAX_RING_SLOTS 256

typedef struct RingHeader {
    int32_t slot_count; /* set by the caller before it sends the job */
    Progress progress;  /* written by the engine */
    Failure failure;    /* written by the engine before it exits */

    /* Written by the background worker. */
    _Atomic int32_t engine_pid;
    _Atomic int32_t engine_status; /* from waitpid, valid once engine_ended is set */
    _Atomic bool engine_ended;

    /* Set by an engine that is only lingering, which then sends its parent SIGCHLD. */
    _Atomic bool gpus_are_free;
} RingHeader;

_Static_assert(sizeof(RingHeader) <= RING_HEADER_BYTES, "the ring's header must fit its page");

typedef enum MessageType {
    MESSAGE_HELLO = 1,     /* Hello */
    MESSAGE_LIST_DEVICES,  /* uint64: a bit for each GPU to try; see cuda_list_devices */
    MESSAGE_DEVICES,       /* DeviceList */
    MESSAGE_JOB,           /* see JobHeader */
    MESSAGE_ROWS,          /* SlotMessage: `count` rows from the start of the slot */
    MESSAGE_TEXTS,         /* SlotMessage: `count` CategoryText records */
    MESSAGE_END_OF_ROWS,   /* empty */
    MESSAGE_NOTICE,        /* UTF-8 text, a zero byte, and a hint that may be empty */
    MESSAGE_WARNING,       /* the same */
    MESSAGE_MODEL,         /* the stored model */
    MESSAGE_REPORT,        /* a JSON object for bonsai_last_run */
    MESSAGE_EARLY_JOB,     /* a job for one shard on the CPU, until MESSAGE_EXECUTION */
    MESSAGE_EXECUTION,     /* Execution: the same, or one shard on a GPU */
    MESSAGE_FOLD_SCORES,   /* FoldScores, in place of MESSAGE_MODEL */
    MESSAGE_FORECAST_PLAN, /* ForecastPlan */
    MESSAGE_FORECASTS      /* some series, each with a SeriesHeader; an empty one is the last */
} MessageType;

typedef struct MessageHeader {
    uint32_t type;
    uint32_t length; /* of the payload that follows */
} MessageHeader;

typedef struct Hello {
    int32_t wire_version;
    int32_t built_with_cuda;
} Hello;

typedef struct SlotMessage {
    int32_t slot;
    int32_t count;
} SlotMessage;

/*
 * The text of a key, followed by `length` bytes and padded to a multiple of 8. Every key of a
 * feature or of the label must be sent at least once before END_OF_ROWS; repeats do no harm. A
 * document's text is its leaves, and the paths that those name are sent as keys of the same field.
 */
typedef struct CategoryText {
    uint64_t key;
    int32_t field; /* field_count + ROLE_LABEL for the label */
    int32_t length;
} CategoryText;

#endif
