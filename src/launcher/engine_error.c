#include "postgres.h"

#include <signal.h>
#include <sys/wait.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "launcher/engine_error.h"
#include "launcher/engine_path.h"

/* The engine's pipes close before its exit status is known: the driver may first free its GPU. */
#define STATUS_WAIT_MS 10000
#define STATUS_POLL_MS 5

/* A shutdown signals the worker just before the caller, and the caller's message says more. */
#define SHUTDOWN_WAIT_MS 200

static const int failure_states[] = {
    [FAILURE_OPTION] = ERRCODE_INVALID_PARAMETER_VALUE,
    [FAILURE_DATA] = ERRCODE_DATA_EXCEPTION,
    [FAILURE_LIMIT] = ERRCODE_PROGRAM_LIMIT_EXCEEDED,
    [FAILURE_MEMORY] = ERRCODE_OUT_OF_MEMORY,
    [FAILURE_DEVICE] = ERRCODE_SYSTEM_ERROR,
    [FAILURE_TEMP_LIMIT] = ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
    [FAILURE_DISK_FULL] = ERRCODE_DISK_FULL,
    [FAILURE_FILE] = ERRCODE_IO_ERROR,
    [FAILURE_INTERNAL] = ERRCODE_INTERNAL_ERROR,
};

char *engine_text(const char *utf8, size_t capacity)
{
    /* A message that was cut to fit its buffer may end inside a character. */
    const int length = pg_encoding_verifymbstr(PG_UTF8, utf8, (int)strnlen(utf8, capacity));
    return pg_any_to_server(pnstrdup(utf8, length), length, PG_UTF8);
}

static void raise_reported_failure(const Failure *failure)
{
    const bool known = failure->kind > FAILURE_NONE && failure->kind <= FAILURE_INTERNAL;
    const char *message = engine_text(failure->message, sizeof(failure->message));
    const char *hint = engine_text(failure->hint, sizeof(failure->hint));

    ereport(ERROR, (errcode(failure_states[known ? failure->kind : FAILURE_INTERNAL]),
                    errmsg("%s", message), hint[0] != '\0' ? errhint("%s", hint) : 0));
}

static void raise_signal(int number)
{
    ereport(ERROR,
            (errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
             errmsg("the training engine was terminated by signal %d: %s", number,
                    pg_strsignal(number)),
             errdetail("The database and other sessions are not affected."),
             number == SIGKILL
                 ? errhint("The system may have run out of memory. Set bonsai.max_host_memory, or "
                           "train on fewer rows or columns.")
                 : errhint("The server log may say more. Run the training again.")));
}

static void pause_briefly(void)
{
    WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, STATUS_POLL_MS,
              PG_WAIT_EXTENSION);
    ResetLatch(MyLatch);
    CHECK_FOR_INTERRUPTS();
}

void raise_engine_error(ControlPage *control)
{
    RingHeader *ring = &control->ring;

    for (int waited = 0; !ring->engine_ended && waited < STATUS_WAIT_MS; waited += STATUS_POLL_MS)
        pause_briefly();
    for (int waited = 0; control->worker_terminated && waited < SHUTDOWN_WAIT_MS;
         waited += STATUS_POLL_MS)
        pause_briefly();

    if (ring->failure.kind != FAILURE_NONE)
        raise_reported_failure(&ring->failure);
    if (control->spawn_errno != 0) {
        const char *path = engine_path();
        errno = control->spawn_errno;
        ereport(ERROR, (errcode_for_file_access(),
                        errmsg("could not start the training engine \"%s\": %m", path),
                        errhint("\"make install\" puts it beside the extension's library.")));
    }
    if (control->worker_terminated)
        ereport(ERROR, (errcode(ERRCODE_ADMIN_SHUTDOWN),
                        errmsg("the background worker of this training was terminated"),
                        errhint("Run the training again.")));
    if (!ring->engine_ended)
        ereport(ERROR, (errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
                        errmsg("the training engine stopped answering"),
                        errhint("The server log may say more. Run the training again.")));

    const int status = ring->engine_status;
    if (WIFSIGNALED(status))
        raise_signal(WTERMSIG(status));
    ereport(ERROR,
            (errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
             errmsg("the training engine exited unexpectedly with code %d", WEXITSTATUS(status)),
             errhint("The server log may say more. Check that \"%s\" runs on this machine.",
                     engine_path())));
}
