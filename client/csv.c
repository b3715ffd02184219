#include "csv.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A spreadsheet would run a cell that begins with one of these. */
#define FORMULA_STARTS "=+-@\t\r"

typedef struct Output {
    FILE *file;
    bool is_verbatim;
    bool has_header;
} Output;

static bool looks_like_formula(const char *text)
{
    char *end;

    if (text[0] == '\0' || strchr(FORMULA_STARTS, text[0]) == NULL)
        return false;
    (void)strtod(text, &end);
    return *end != '\0';
}

static void write_cell(const Output *output, const char *text, bool is_last)
{
    const bool is_guarded = text != NULL && !output->is_verbatim && looks_like_formula(text);

    if (text != NULL && (is_guarded || text[0] == '\0' || strpbrk(text, ",\"\r\n\\") != NULL)) {
        fputs(is_guarded ? "\"'" : "\"", output->file);
        for (; *text != '\0'; text++) {
            if (*text == '"')
                putc('"', output->file);
            putc(*text, output->file);
        }
        putc('"', output->file);
    } else if (text != NULL) {
        fputs(text, output->file);
    }
    putc(is_last ? '\n' : ',', output->file);
}

static _Noreturn void refuse_output(void)
{
    quit(EXIT_FAILED, "could not write the rows: %s", strerror(errno));
}

static void write_rows(const PGresult *rows, void *state)
{
    Output *output = state;
    const int columns = PQnfields(rows);

    for (int column = 0; !output->has_header && column < columns; column++)
        write_cell(output, PQfname(rows, column), column == columns - 1);
    output->has_header = true;
    for (int row = 0; row < PQntuples(rows); row++)
        for (int column = 0; column < columns; column++)
            write_cell(output,
                       PQgetisnull(rows, row, column) ? NULL : PQgetvalue(rows, row, column),
                       column == columns - 1);
    if (ferror(output->file))
        refuse_output();
}

static void copy_to(const char *path, FILE *staged)
{
    char buffer[BUFSIZ];
    size_t length;

    if (fseek(staged, 0, SEEK_SET) != 0)
        refuse_output();

    FILE *file = fopen(path, "wb");
    while (file != NULL && (length = fread(buffer, 1, sizeof buffer, staged)) > 0 &&
           fwrite(buffer, 1, length, file) == length)
        ;
    if (file == NULL || ferror(staged) || ferror(file) || fclose(file) != 0)
        quit(EXIT_FAILED, "could not write \"%s\": %s", path, strerror(errno));
}

/* A named file is written last, so that an error on the server leaves it as it was. */
void csv_export(Session *session, Statement statement)
{
    const char *path = session->arguments->file;
    const bool is_named = path != NULL && strcmp(path, "-") != 0;
    Output output = {is_named ? tmpfile() : stdout, session->arguments->verbatim, false};

    if (output.file == NULL)
        refuse_output();
    statement.take_rows = write_rows;
    statement.state = &output;
    write_rows(session_run(session, statement), &output);
    if (is_named) {
        copy_to(path, output.file);
        fclose(output.file);
    }
}
