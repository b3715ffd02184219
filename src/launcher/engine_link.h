/* The caller's side of a running engine. */
#ifndef BONSAI_LAUNCHER_ENGINE_LINK_H
#define BONSAI_LAUNCHER_ENGINE_LINK_H

#include "lib/ilist.h"
#include "postmaster/bgworker.h"

#include "launcher/channel.h"

typedef struct EngineLink {
    Channel channel;
    BackgroundWorkerHandle *worker;
    bool open;
    dlist_node node;
} EngineLink;

/*
 * The link must start out zeroed, in the current memory context. The caller must see to engine_stop
 * on every error; only the exit of the backend is taken care of here. Up to `gpu_queues`
 * streams can work side by side on a card.
 */
void engine_start(EngineLink *engine, int slot_count, int progress_slot, int gpu_queues);

/* Returns once the engine's process is gone. Does nothing on a link that is not open. */
void engine_stop(EngineLink *engine);

/*
 * For an engine that has sent its last message, and is exiting. Closes the link without waiting for
 * that, if the worker can be left the job's progress slot; otherwise it does nothing.
 */
void engine_let_go(EngineLink *engine);

void engine_send(EngineLink *engine, MessageType type, const void *payload, size_t length);

/* Relays notices until the expected message comes, and returns its payload. */
bytea *engine_receive(EngineLink *engine, MessageType expected);

/* The engine tries the GPUs that have a bit in `tried`, and lets go of those it tried before. */
DeviceList *engine_list_devices(EngineLink *engine, uint64 tried);

#endif
