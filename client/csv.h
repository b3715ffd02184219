/* Results as CSV, in the dialect that PostgreSQL's COPY reads: NULL is empty, and '' is quoted. */
#ifndef BONSAI_CLIENT_CSV_H
#define BONSAI_CLIENT_CSV_H

#include "session.h"

/* Streams the rows, under their names, to --file or to standard output. */
void csv_export(Session *session, Statement statement);

#endif
