/*
 * The background worker, which runs the engine as its child and supervises it.
 *
 * A crash in any child of the postmaster restarts the whole cluster; a crash in a grandchild does
 * not. So threads, CUDA and large allocations all live in the engine, and this process only starts
 * it, publishes its progress, records how it ended, and kills it when told to stop. It never exits
 * before its child is reaped, so whoever has seen the worker stop knows that the GPU is free.
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "launcher/engine_path.h"
#include "launcher/progress_view.h"
#include "launcher/worker.h"

#define PUBLISH_INTERVAL_MS 100

static const int engine_fds[END_COUNT] = {
    [END_RING] = ENGINE_FD_RING,
    [END_REQUESTS] = ENGINE_FD_REQUESTS,
    [END_REPLIES] = ENGINE_FD_REPLIES,
    [END_FREE_SLOTS] = ENGINE_FD_FREE_SLOTS,
};
#define FIRST_SPARE_FD (ENGINE_FD_FREE_SLOTS + 1)

static Channel channel;
static pid_t child;

BackgroundWorkerHandle *worker_register(const Channel *created)
{
    BackgroundWorker worker = {
        .bgw_type = "bonsai worker",
        .bgw_flags = BGWORKER_SHMEM_ACCESS,
        .bgw_start_time = BgWorkerStart_ConsistentState,
        .bgw_restart_time = BGW_NEVER_RESTART,
        .bgw_library_name = "$libdir/bonsai",
        .bgw_function_name = "bonsai_worker_main",
        .bgw_notify_pid = MyProcPid,
    };
    BackgroundWorkerHandle *handle;

    snprintf(worker.bgw_name, sizeof(worker.bgw_name), "bonsai worker for PID %d", MyProcPid);
    memcpy(worker.bgw_extra, &created->address, sizeof(created->address));
    return RegisterDynamicBackgroundWorker(&worker, &handle) ? handle : NULL;
}

/* Leaves the engine's four descriptors, and standard output and error, which are the server log. */
static bool arrange_descriptors(void)
{
    int moved[END_COUNT];

    /* Copy them to high numbers first: one may now have the number that another is to get. */
    for (int end = 0; end < END_COUNT; end++) {
        moved[end] = fcntl(channel.fds[end], F_DUPFD, FIRST_SPARE_FD);
        if (moved[end] < 0)
            return false;
    }
    for (int end = 0; end < END_COUNT; end++)
        if (dup2(moved[end], engine_fds[end]) < 0)
            return false;

#ifdef SYS_close_range
    if (syscall(SYS_close_range, FIRST_SPARE_FD, ~0U, 0) == 0)
        return true;
#endif
    const long limit = sysconf(_SC_OPEN_MAX);
    for (int fd = FIRST_SPARE_FD; fd < limit; fd++)
        close(fd);
    return true;
}

/* When memory runs out, the kernel should choose the engine before any process of the server. */
static bool volunteer_for_oom_killer(void)
{
    const int fd = open("/proc/self/oom_score_adj", O_WRONLY);
    if (fd < 0)
        return false;
    const bool written = write(fd, "1000", 4) == 4;
    close(fd);
    return written;
}

/* Runs in the child, with every signal blocked. Returns only on failure, with errno set. */
static void become_engine(const char *path, pid_t parent)
{
    sigset_t none;

    /* Die with the worker. If that has died already, the parent is now another process. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        return;
    (void)volunteer_for_oom_killer();

    /* A core file as large as the training data must not land in the data directory. */
    if (chdir("/") != 0 || !arrange_descriptors())
        return;

    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execl(path, path, (char *)NULL);
}

static void spawn_engine(void)
{
    const char *path = engine_path();
    sigset_t all;
    sigset_t before;

    /* OpenMP's idle threads would otherwise spin on cores that the server's queries need. */
    setenv("GOMP_SPINCOUNT", "20000", 0);

    /* CUDA numbers unlike cards fastest first, but an administrator reads them off nvidia-smi. */
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 0);

    setenv("CUDA_DEVICE_MAX_CONNECTIONS", psprintf("%d", channel.control->gpu_queues), 0);

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    const pid_t pid = fork();
    if (pid == 0) {
        become_engine(path, MyProcPid);
        channel.control->spawn_errno = errno;
        _exit(EXIT_FAILURE);
    }
    if (pid < 0)
        channel.control->spawn_errno = errno;
    else
        channel.control->ring.engine_pid = child = pid;
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void reap_engine(int flags)
{
    int status;
    pid_t reaped;

    do
        reaped = waitpid(child, &status, flags);
    while (reaped < 0 && errno == EINTR);
    if (reaped == child)
        channel.control->ring.engine_status = status;
    if (reaped != 0)
        child = 0;
}

static void stop_engine(int code, Datum argument)
{
    if (child != 0) {
        kill(child, SIGKILL);
        reap_engine(0);
    }
    channel.control->worker_terminated = ShutdownRequestPending;
    channel.control->ring.engine_ended = true;
}

static void wake_up(SIGNAL_ARGS)
{
    const int saved_errno = errno;
    SetLatch(MyLatch);
    errno = saved_errno;
}

void bonsai_worker_main(Datum argument)
{
    FileAddress address;

    pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
    pqsignal(SIGCHLD, wake_up);
    BackgroundWorkerUnblockSignals();

    memcpy(&address, MyBgworkerEntry->bgw_extra, sizeof(address));
    channel_init(&channel);
    channel_open(&channel, &address, SIDE_ENGINE);
    before_shmem_exit(stop_engine, 0);
    spawn_engine();

    /* Only the engine may hold these ends, so that its death gives the backend end of file. */
    for (int end = 0; end < END_COUNT; end++)
        close(channel.fds[end]);

    while (child != 0 && !ShutdownRequestPending) {
        WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, PUBLISH_INTERVAL_MS,
                  PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        progress_publish(channel.control->progress_slot, address.pid, &channel.control->ring);
        reap_engine(WNOHANG);
    }
    proc_exit(0);
}
