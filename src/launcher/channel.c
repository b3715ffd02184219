/*
 * Creates and opens a job's shared memory and pipes, and moves bytes through the pipes.
 *
 * Other processes find the channel from one FileAddress, that of the memory file. Its first page,
 * the control page, holds the addresses of the three pipes. The backend may have closed a
 * descriptor and used its number again by the time that a worker opens it, so each file is checked
 * by device and inode.
 *
 * A backend must never block in read() or write(), where it could not be cancelled. Its ends of the
 * pipes are therefore non-blocking, and every wait is in channel_poll, on the process's latch. That
 * is also where bonsai.stall_timeout is counted. End of file or EPIPE means that the engine has
 * gone, and the control page says why.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "common/settings.h"
#include "launcher/channel.h"
#include "launcher/engine_error.h"

/* The memory file, and both ends of each pipe. */
#define CHANNEL_FDS (2 * END_COUNT - 1)

#define POLL_MS 250

_Static_assert(sizeof(ControlPage) <= RING_HEADER_BYTES, "the control page must fit its page");

static void raise_system_error(const char *what)
{
    ereport(ERROR,
            (errcode(ERRCODE_INSUFFICIENT_RESOURCES), errmsg("could not %s for training: %m", what),
             errhint("Check the server's limits on memory and open files.")));
}

static FileAddress address_of(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        raise_system_error("examine a file");
    return (FileAddress){MyProcPid, fd, status.st_dev, status.st_ino};
}

static void map_ring(Channel *channel, size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, channel->fds[END_RING], 0);
    if (memory == MAP_FAILED)
        raise_system_error("map the row buffers");
    channel->control = memory;
    channel->mapped_bytes = bytes;
}

static FileAddress create_pipe(Channel *channel, ChannelEnd end)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        raise_system_error("create a pipe");
    const int near = end == END_REQUESTS ? 1 : 0;
    channel->fds[end] = ends[near];
    channel->far_fds[end] = ends[1 - near];
    return address_of(channel->fds[end]);
}

void channel_init(Channel *channel)
{
    *channel = (Channel){0};
    for (int end = 0; end < END_COUNT; end++)
        channel->fds[end] = channel->far_fds[end] = -1;

    /* Else fd.c may use every descriptor of the process for the files of many partitions. */
    for (; channel->reserved_fds < CHANNEL_FDS; channel->reserved_fds++)
        ReserveExternalFD();
}

void channel_create(Channel *channel, int slot_count)
{
    const size_t bytes = RING_HEADER_BYTES + (size_t)slot_count * (size_t)RING_SLOT_BYTES;

    Assert(slot_count > 0 && slot_count <= MAX_RING_SLOTS);
    channel->fds[END_RING] = memfd_create("bonsai-ring", MFD_CLOEXEC);
    if (channel->fds[END_RING] < 0 || ftruncate(channel->fds[END_RING], (off_t)bytes) != 0)
        raise_system_error("create the row buffers");
    map_ring(channel, bytes);
    channel->address = address_of(channel->fds[END_RING]);

    ControlPage *control = channel->control;
    control->ring.slot_count = slot_count;
    control->requests = create_pipe(channel, END_REQUESTS);
    control->replies = create_pipe(channel, END_REPLIES);
    control->free_slots = create_pipe(channel, END_FREE_SLOTS);
}

/* Returns the file's size. */
static size_t reopen(Channel *channel, ChannelEnd end, const FileAddress *address, int flags)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof(path), "/proc/%d/fd/%d", address->pid, address->fd);
    channel->fds[end] = open(path, flags | O_CLOEXEC);
    if (channel->fds[end] < 0 || fstat(channel->fds[end], &status) != 0)
        ereport(ERROR, (errcode_for_file_access(), errmsg("could not open \"%s\": %m", path),
                        errhint("Unless the training has just ended, check that /proc is mounted "
                                "and that the server's processes may read each other's entries.")));
    if (status.st_dev != address->device || status.st_ino != address->inode)
        ereport(ERROR, (errcode(ERRCODE_QUERY_CANCELED), errmsg("the training has ended")));
    return (size_t)status.st_size;
}

void channel_open(Channel *channel, const FileAddress *address, ChannelSide side)
{
    const size_t bytes = reopen(channel, END_RING, address, O_RDWR);

    channel->address = *address;
    if (side == SIDE_ENGINE) {
        map_ring(channel, RING_HEADER_BYTES);
        reopen(channel, END_REQUESTS, &channel->control->requests, O_RDONLY);
        reopen(channel, END_REPLIES, &channel->control->replies, O_WRONLY);
        reopen(channel, END_FREE_SLOTS, &channel->control->free_slots, O_WRONLY);
    } else {
        map_ring(channel, bytes);
        reopen(channel, END_REQUESTS, &channel->control->requests, O_WRONLY | O_NONBLOCK);
        reopen(channel, END_FREE_SLOTS, &channel->control->free_slots, O_RDONLY | O_NONBLOCK);
    }
}

static void close_all(int *fds)
{
    for (int end = 0; end < END_COUNT; end++) {
        if (fds[end] >= 0)
            close(fds[end]);
        fds[end] = -1;
    }
}

void channel_close_far_ends(Channel *channel)
{
    close_all(channel->far_fds);
}

void channel_close(Channel *channel)
{
    close_all(channel->far_fds);
    close_all(channel->fds);
    if (channel->control != NULL)
        munmap(channel->control, channel->mapped_bytes);
    channel->control = NULL;
    for (; channel->reserved_fds > 0; channel->reserved_fds--)
        ReleaseExternalFD();
}

char *channel_slot(const Channel *channel, int slot)
{
    if (slot < 0 || slot >= channel->control->ring.slot_count)
        elog(ERROR, "the training engine offered buffer %d, which does not exist", slot);
    return (char *)channel->control + RING_HEADER_BYTES + (size_t)slot * (size_t)RING_SLOT_BYTES;
}

/* The engine may be idle because the source is slow, so only time spent waiting for it counts. */
static void count_stall(Channel *channel, long waited_ms)
{
    const RingHeader *ring = &channel->control->ring;
    /* The sum has no meaning but that it changes when the engine gets on. */
    const int64 mark = ring->progress.phase + ring->progress.rows + ring->progress.round;
    const int limit_ms = settings_for_training()->stall_timeout_ms;

    if (mark != channel->progress_mark || ring->engine_pid == 0)
        channel->stalled_ms = 0;
    else
        channel->stalled_ms += waited_ms;
    channel->progress_mark = mark;

    if (limit_ms > 0 && channel->stalled_ms >= limit_ms)
        ereport(ERROR,
                (errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
                 errmsg("the training engine made no progress for %g seconds", limit_ms / 1000.0),
                 errhint("Check the GPU and the server log. If one step of this training can take "
                         "that long, raise bonsai.stall_timeout.")));
}

bool channel_poll(Channel *channel, ChannelEnd end, long milliseconds)
{
    const TimestampTz began = GetCurrentTimestamp();
    const int ready = end == END_REQUESTS ? WL_SOCKET_WRITEABLE : WL_SOCKET_READABLE;
    const int events =
        WaitLatchOrSocket(MyLatch, ready | WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
                          channel->fds[end], milliseconds, PG_WAIT_EXTENSION);
    if (events & WL_LATCH_SET)
        ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
    if (events & ready) {
        channel->stalled_ms = 0;
        return true;
    }

    /* The clock may have been set, or the whole machine suspended. */
    const long waited_ms = TimestampDifferenceMilliseconds(began, GetCurrentTimestamp());
    count_stall(channel, Min(waited_ms, milliseconds));
    return false;
}

/* Given the result of a read or write, waits if the pipe was not ready. Returns the bytes moved. */
static size_t bytes_moved(Channel *channel, ChannelEnd end, ssize_t result)
{
    if (result > 0)
        return (size_t)result;
    if (result == 0 || errno == EPIPE)
        raise_engine_error(channel->control);
    if (errno != EAGAIN && errno != EINTR)
        raise_system_error("use a pipe");
    CHECK_FOR_INTERRUPTS();
    channel_poll(channel, end, POLL_MS);
    return 0;
}

void channel_read(Channel *channel, ChannelEnd end, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;)
        done +=
            bytes_moved(channel, end, read(channel->fds[end], (char *)bytes + done, length - done));
}

void channel_write(Channel *channel, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;)
        done += bytes_moved(
            channel, END_REQUESTS,
            write(channel->fds[END_REQUESTS], (const char *)bytes + done, length - done));
}
