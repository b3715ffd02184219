#include "table.h"

#include <stdio.h>

#define MAX_COLUMNS 16

/* Row -1 is the heading. */
static const char *cell_text(const PGresult *rows, int row, int column)
{
    return row < 0 ? PQfname(rows, column) : PQgetvalue(rows, row, column);
}

static int width_of(const char *text)
{
    const int utf8 = pg_char_to_encoding("UTF8");
    int width = 0;

    for (; *text != '\0'; text += PQmblenBounded(text, utf8))
        width += PQdsplen(text, utf8) < 0 ? 1 : PQdsplen(text, utf8);
    return width;
}

/* Other roles write names and reasons, which must not drive this terminal. */
static void print_plainly(const char *text)
{
    const int utf8 = pg_char_to_encoding("UTF8");

    for (; *text != '\0'; text += PQmblenBounded(text, utf8))
        if (PQdsplen(text, utf8) < 0)
            putchar('?');
        else
            fwrite(text, 1, (size_t)PQmblenBounded(text, utf8), stdout);
}

void table_print(const PGresult *rows)
{
    const int count = PQnfields(rows) < MAX_COLUMNS ? PQnfields(rows) : MAX_COLUMNS;
    int widths[MAX_COLUMNS] = {0};

    for (int row = -1; row < PQntuples(rows); row++)
        for (int column = 0; column < count; column++) {
            const int width = width_of(cell_text(rows, row, column));
            widths[column] = width > widths[column] ? width : widths[column];
        }
    for (int row = -1; row < PQntuples(rows); row++)
        for (int column = 0; column < count; column++) {
            const char *text = cell_text(rows, row, column);

            print_plainly(text);
            if (column + 1 < count)
                printf("%*s", widths[column] - width_of(text) + 2, "");
            else
                putchar('\n');
        }
}
