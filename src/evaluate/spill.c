/*
 * PostgreSQL bounds a hash aggregate by admitting no more groups once its memory is full, but the
 * groups that it has go on growing. So a group asks here before it grows, and writes out its buffer
 * instead if the aggregate's memory context has reached the same limit.
 *
 * A file for each group would cost a buffer and a descriptor each, so the groups of one context
 * share one. Each chunk starts with the place of the group's previous chunk, and a group keeps only
 * the place of its last.
 */
#include "postgres.h"

#include "executor/nodeHash.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "storage/buffile.h"
#include "utils/memutils.h"

#include "evaluate/spill.h"

typedef struct Chunk {
    int64 segment;
    int64 offset;
    size_t size; /* 0 for no chunk */
} Chunk;

typedef struct SharedFile {
    dlist_node node;
    MemoryContextCallback on_reset;
    MemoryContext context;
    BufFile *file; /* NULL while it has no users */
    int64 users;
    Chunk end;
} SharedFile;

struct Spill {
    MemoryContext context;
    SharedFile *shared; /* NULL while it is empty */
    Chunk last;
};

static dlist_head shared_files = DLIST_STATIC_INIT(shared_files);

Spill *spill_create(void)
{
    Spill *spill = palloc0(sizeof *spill);

    spill->context = CurrentMemoryContext;
    return spill;
}

bool spill_is_due(const Spill *spill, size_t more)
{
    return more > MaxAllocSize ||
           MemoryContextMemAllocated(spill->context, false) + more > get_hash_memory_limit();
}

bool spill_is_empty(const Spill *spill)
{
    return spill->shared == NULL;
}

/* After an error the file itself is closed by its resource owner. */
static void forget_file(void *shared)
{
    dlist_delete(&((SharedFile *)shared)->node);
}

static SharedFile *file_of_context(MemoryContext context)
{
    dlist_iter files;

    dlist_foreach(files, &shared_files) if (dlist_container(SharedFile, node, files.cur)->context ==
                                            context) return dlist_container(SharedFile, node,
                                                                            files.cur);

    SharedFile *shared = MemoryContextAllocZero(context, sizeof *shared);
    shared->context = context;
    shared->on_reset = (MemoryContextCallback){.func = forget_file, .arg = shared};
    dlist_push_head(&shared_files, &shared->node);
    MemoryContextRegisterResetCallback(context, &shared->on_reset);
    return shared;
}

static void join_file(Spill *spill)
{
    SharedFile *shared = file_of_context(spill->context);

    if (shared->file == NULL) {
        MemoryContext outer = MemoryContextSwitchTo(spill->context);

        shared->file = BufFileCreateTemp(false);
        shared->end = (Chunk){0};
        MemoryContextSwitchTo(outer);
    }
    shared->users++;
    spill->shared = shared;
}

static void require_file_access(bool has_succeeded)
{
    if (!has_succeeded)
        ereport(ERROR, (errcode_for_file_access(),
                        errmsg("could not read the temporary file of an evaluation")));
}

static void seek_chunk(BufFile *file, Chunk chunk)
{
    require_file_access(BufFileSeek(file, (int)chunk.segment, chunk.offset, SEEK_SET) == 0);
}

void spill_write(Spill *spill, const void *chunk, size_t size)
{
    int segment;
    off_t offset;

    Assert(size > 0);
    if (spill->shared == NULL)
        join_file(spill);

    SharedFile *shared = spill->shared;
    seek_chunk(shared->file, shared->end);
    BufFileWrite(shared->file, &spill->last, sizeof spill->last);
    BufFileWrite(shared->file, unconstify(void *, chunk), size);
    spill->last = (Chunk){shared->end.segment, shared->end.offset, size};
    BufFileTell(shared->file, &segment, &offset);
    shared->end = (Chunk){segment, offset, 0};
}

void spill_read(const Spill *spill, size_t item_size, SpillReader take, void *state)
{
    PGAlignedBlock buffer;

    for (Chunk chunk = spill->last; chunk.size > 0;) {
        BufFile *file = spill->shared->file;
        size_t left = chunk.size / item_size;

        seek_chunk(file, chunk);
        require_file_access(BufFileRead(file, &chunk, sizeof chunk) == sizeof chunk);
        while (left > 0) {
            const size_t count = Min(left, sizeof buffer / item_size);

            CHECK_FOR_INTERRUPTS();
            require_file_access(BufFileRead(file, buffer.data, count * item_size) ==
                                count * item_size);
            take(state, buffer.data, count);
            left -= count;
        }
    }
}

void spill_release(Spill *spill)
{
    if (spill->shared != NULL && --spill->shared->users == 0) {
        BufFileClose(spill->shared->file);
        spill->shared->file = NULL;
    }
    *spill = (Spill){.context = spill->context};
}
