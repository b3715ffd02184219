/* A plan node that sends its child's rows to the engine, from whichever process runs it. */
#ifndef BONSAI_SCAN_FEED_H
#define BONSAI_SCAN_FEED_H

#include "executor/execdesc.h"

#include "scan/producer.h"

void feed_register(void);

typedef struct Feeds {
    int count;
    int parallel_count; /* those under a Gather */
    int parameter;
} Feeds;

/* Puts feeds into a plan whose select list is the inputs, and gives their Gathers the workers. */
Feeds feeds_insert(PlannedStmt *statement, int input_count, int workers);

/* The query parameters from which parallel workers make their own producers. */
ParamListInfo feeds_parameters(const Producer *producer);

/* After ExecutorStart: gives the feeds in the caller's process the caller's producer. */
void feeds_attach(const Feeds *feeds, QueryDesc *query, Producer *producer);

#endif
