/* The concordance of rows that come in any order. */
#ifndef BONSAI_EVALUATE_CONCORDANCE_H
#define BONSAI_EVALUATE_CONCORDANCE_H

#include "lib/stringinfo.h"

#include "evaluate/pile.h"
#include "model/survival.h"

/* Each takes a pile of TimedRows. */
void timed_rows_add(Pile *rows, TimedRow row);
void timed_rows_store(const Pile *rows, StringInfo message);
void timed_rows_absorb(Pile *rows, StringInfo message);
double timed_rows_concordance(const Pile *rows);

#endif
