#include "progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support.h"

#define ERASE_TO_END "\033[K"
#define BAR_CELLS 24

enum {
    PHASE,
    ROWS,
    ROWS_EXPECTED,
    ROUND,
    ROUNDS_EXPECTED,
    LOSS,
    SECONDS_LEFT,
    TRIAL,
    TRIALS
};

static bool drawn;
static bool has_seen_job;

void progress_erase(void)
{
    if (drawn)
        fputs("\r" ERASE_TO_END, stderr);
    drawn = false;
}

/* A NULL reads as 0. */
static double number_in(const PGresult *job, int column)
{
    return strtod(PQgetvalue(job, 0, column), NULL);
}

/* The total is an estimate, which the count may pass. */
static void print_bar(FILE *line, double done, double total)
{
    const double share = total > done ? done / total : done > 0;

    fputs(" [", line);
    for (int cell = 0; cell < BAR_CELLS; cell++)
        fputc(cell + 0.5 < share * BAR_CELLS ? '#' : '.', line);
    fputc(']', line);
}

static void print_job(FILE *line, const PGresult *job)
{
    const char *phase = PQgetvalue(job, 0, PHASE);

    fprintf(line, "%-8s", phase);
    if (strcmp(phase, "reading") == 0) {
        print_bar(line, number_in(job, ROWS), number_in(job, ROWS_EXPECTED));
        fprintf(line, " %.0f rows", number_in(job, ROWS));
    }
    if (strcmp(phase, "boosting") != 0)
        return;

    const long left = (long)(number_in(job, SECONDS_LEFT) + 0.5);
    print_bar(line, number_in(job, ROUND), number_in(job, ROUNDS_EXPECTED));
    if (PQgetisnull(job, 0, TRIALS))
        fprintf(line, " %.0f/%.0f", number_in(job, ROUND), number_in(job, ROUNDS_EXPECTED));
    else
        fprintf(line, " %.0f/%.0f trials", number_in(job, TRIAL), number_in(job, TRIALS));
    if (!PQgetisnull(job, 0, LOSS))
        fprintf(line, "  loss %.5g", number_in(job, LOSS));
    if (!PQgetisnull(job, 0, SECONDS_LEFT))
        fprintf(line, "  %ld:%02ld left", left / 60, left % 60);
}

/* A line that wrapped could not be drawn over. */
static int usable_columns(void)
{
    struct winsize size;

    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

static void draw(const PGresult *job)
{
    char text[256] = "";
    FILE *line = fmemopen(text, sizeof text - 1, "w");

    if (line == NULL)
        return;
    if (PQntuples(job) > 0) {
        has_seen_job = true;
        print_job(line, job);
    } else
        fputs(has_seen_job ? "finishing" : "waiting", line);
    fclose(line);
    fprintf(stderr, "\r%.*s" ERASE_TO_END, usable_columns(), text);
    drawn = true;
}

void progress_draw(PGconn *watcher, const char *schema, int pid)
{
    /* By way of JSON, since the view of release 1.0 has no trials. */
    char *sql = format_text("SELECT phase, rows_read, rows_expected, round, rounds_expected, loss, "
                            "EXTRACT(epoch FROM time_left), "
                            "pg_catalog.to_jsonb(p) OPERATOR(pg_catalog.->>) 'trial', "
                            "pg_catalog.to_jsonb(p) OPERATOR(pg_catalog.->>) 'trials' "
                            "FROM %s.bonsai_progress AS p "
                            "WHERE pid OPERATOR(pg_catalog.=) %d",
                            schema, pid);
    PGresult *job = PQexec(watcher, sql);

    if (PQresultStatus(job) == PGRES_TUPLES_OK)
        draw(job);
    PQclear(job);
    free(sql);
}
