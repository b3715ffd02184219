/*
 * Usage: soak CONNINFO SECONDS
 *
 * Sixteen clients train, forecast, score, save, deploy and cancel at random. test/t/040_soak.pl
 * prepares the database, kills engines meanwhile, and judges the "name value" lines that this
 * prints.
 *
 * Training is deterministic, so every answer is known beforehand: the table `expected` has the
 * hashes of a few models and of their predictions, and each statement here returns whether it
 * agrees.
 */
#include <dirent.h>
#include <libpq-fe.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CLIENTS 16
#define VARIANTS 4
#define MOST_IDLE_MS 600
#define MOST_PATIENCE_MS 150

typedef struct Operation {
    const char *name;
    const char *sql; /* $1 is a variant, which is also a version of the model "soak" */
    int cancel_percent;
    bool trains;
} Operation;

static const Operation operations[] = {
    {"trained", "SELECT md5(trained(variant)) = model FROM expected WHERE variant = $1", 20, true},
    {"endless", "SELECT endless($1) IS NULL", 85, true}, /* else its engine is killed */
    {"scored",
     "SELECT predictions = (SELECT digest(bonsai_predict(bonsai_model('soak'), r) ORDER BY id) "
     "FROM samples AS r) FROM expected, bonsai_models "
     "WHERE name = 'soak' AND live AND variant = version AND $1 > 0",
     10, false},
    {"decided", "SELECT decided(variant) = decisions FROM expected WHERE variant = $1", 20, true},
    {"forecast", "SELECT forecast(variant) = forecasts FROM expected WHERE variant = $1", 20, true},
    {"deployed", "SELECT bonsai_deploy('soak', $1) > 0", 10, false},
    {"saved", "SELECT replace_own_model($1) = predictions FROM expected WHERE variant = $1", 20,
     true},
};
#define OPERATION_COUNT (sizeof operations / sizeof *operations)

typedef struct Usage {
    long kilobytes;
    long descriptors;
} Usage;

typedef struct Client {
    pthread_t thread;
    PGconn *connection;
    unsigned seed;
    long slowest_cancel_ms;
    Usage growth;
} Client;

static long duration_ms;
static atomic_long succeeded[OPERATION_COUNT];
static atomic_long cancelled, killed, wrong, unexpected;

static long now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int random_below(Client *client, int bound)
{
    return rand_r(&client->seed) % bound;
}

static long greater(long a, long b)
{
    return a > b ? a : b;
}

static void give_up(const char *what, const char *reason)
{
    fprintf(stderr, "%s: %s\n", what, reason);
    exit(EXIT_FAILURE);
}

/* Private memory, and the descriptors that are not PostgreSQL's cache of open files. */
static Usage usage_of(const Client *client)
{
    Usage usage = {0};
    char path[64];
    char line[256];

    snprintf(path, sizeof path, "/proc/%d/status", PQbackendPID(client->connection));
    FILE *status = fopen(path, "r");
    snprintf(path, sizeof path, "/proc/%d/fd", PQbackendPID(client->connection));
    DIR *folder = opendir(path);
    if (status == NULL || folder == NULL)
        give_up(path, "the backend cannot be examined");

    while (fgets(line, sizeof line, status) != NULL)
        if (strncmp(line, "RssAnon:", strlen("RssAnon:")) == 0)
            usage.kilobytes = strtol(line + strlen("RssAnon:"), NULL, 10);
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        char target[256] = "";

        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0)
            usage.descriptors += strstr(target, "/pgdata/") == NULL;
    }
    closedir(folder);
    fclose(status);
    return usage;
}

/* Returns when the cancel was sent, or 0 if the statement ended first. */
static long cancel_soon(Client *client)
{
    struct pollfd answer = {PQsocket(client->connection), POLLIN, 0};
    char reason[256];

    /* A cancel that comes before the server has begun the statement is ignored. */
    for (long sent = 0;;) {
        if (poll(&answer, 1, sent > 0 ? 100 : random_below(client, MOST_PATIENCE_MS)) > 0)
            return sent;

        PGcancel *cancel = PQgetCancel(client->connection);
        sent = sent > 0 ? sent : now_ms();
        if (!PQcancel(cancel, reason, sizeof reason))
            give_up("cancel", reason);
        PQfreeCancel(cancel);
    }
}

static void judge(size_t index, const PGresult *result, bool was_cancelled)
{
    const Operation *operation = &operations[index];
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

    if (PQresultStatus(result) == PGRES_TUPLES_OK) {
        const bool right = PQntuples(result) == 1 && strcmp(PQgetvalue(result, 0, 0), "t") == 0;
        ++*(right ? &succeeded[index] : &wrong);
    } else if (state != NULL && was_cancelled && strcmp(state, "57014") == 0) {
        cancelled++;
    } else if (state != NULL && operation->trains && strcmp(state, "38000") == 0) {
        killed++;
    } else {
        unexpected++;
        fprintf(stderr, "%s: %s", operation->name, PQresultErrorMessage(result));
    }
}

static void perform(Client *client, size_t index, int variant)
{
    const char digit[] = {(char)('0' + variant), '\0'};
    const char *parameters[] = {digit};
    PGresult *result;

    if (!PQsendQueryParams(client->connection, operations[index].sql, 1, NULL, parameters, NULL,
                           NULL, 0))
        give_up(operations[index].name, PQerrorMessage(client->connection));

    const bool cancels = random_below(client, 100) < operations[index].cancel_percent;
    const long cancelled_at = cancels ? cancel_soon(client) : 0;
    while ((result = PQgetResult(client->connection)) != NULL) {
        judge(index, result, cancelled_at > 0);
        PQclear(result);
    }
    if (cancelled_at > 0)
        client->slowest_cancel_ms = greater(client->slowest_cancel_ms, now_ms() - cancelled_at);
}

static void work_for(Client *client, long milliseconds)
{
    for (const long end = now_ms() + milliseconds; now_ms() < end;) {
        const size_t index = random_below(client, OPERATION_COUNT);

        perform(client, index, 1 + random_below(client, VARIANTS));
        poll(NULL, 0, random_below(client, MOST_IDLE_MS));
    }
}

/* Caches fill in the first fifth of the time. */
static void *run_client(void *argument)
{
    Client *client = argument;

    for (size_t index = 0; index < OPERATION_COUNT; index++)
        perform(client, index, VARIANTS);
    work_for(client, duration_ms / 5);

    const Usage before = usage_of(client);
    work_for(client, duration_ms - duration_ms / 5);

    const Usage after = usage_of(client);
    client->growth =
        (Usage){after.kilobytes - before.kilobytes, after.descriptors - before.descriptors};
    return NULL;
}

int main(int argc, char **argv)
{
    static Client clients[CLIENTS];
    Usage growth = {0};
    long slowest_cancel_ms = 0;

    if (argc != 3)
        give_up("usage", "soak CONNINFO SECONDS");
    duration_ms = 1000 * strtol(argv[2], NULL, 10);

    for (unsigned i = 0; i < CLIENTS; i++) {
        clients[i] = (Client){.connection = PQconnectdb(argv[1]), .seed = i + 1};
        if (PQstatus(clients[i].connection) != CONNECTION_OK)
            give_up("connect", PQerrorMessage(clients[i].connection));
        if (pthread_create(&clients[i].thread, NULL, run_client, &clients[i]) != 0)
            give_up("client", "no thread could be started");
    }
    for (Client *client = clients; client < clients + CLIENTS; client++) {
        pthread_join(client->thread, NULL);
        PQfinish(client->connection);
        growth.kilobytes = greater(growth.kilobytes, client->growth.kilobytes);
        growth.descriptors = greater(growth.descriptors, client->growth.descriptors);
        slowest_cancel_ms = greater(slowest_cancel_ms, client->slowest_cancel_ms);
    }

    for (size_t index = 0; index < OPERATION_COUNT; index++)
        printf("%s %ld\n", operations[index].name, succeeded[index]);
    printf("cancelled %ld\nkilled %ld\nwrong %ld\nunexpected %ld\n", cancelled, killed, wrong,
           unexpected);
    printf("slowest_cancel_ms %ld\ngrowth_kilobytes %ld\ngrowth_descriptors %ld\n",
           slowest_cancel_ms, growth.kilobytes, growth.descriptors);
    return EXIT_SUCCESS;
}
