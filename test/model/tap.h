/* The Test Anything Protocol, for a test that is one file. */
#ifndef BONSAI_TEST_MODEL_TAP_H
#define BONSAI_TEST_MODEL_TAP_H

#include <stdbool.h>
#include <stdio.h>

static int tests_run;
static int tests_failed;

static inline void check(bool passed, const char *description)
{
    printf("%sok %d - %s\n", passed ? "" : "not ", ++tests_run, description);
    fflush(stdout);
    tests_failed += !passed;
}

static inline void skip(const char *description, const char *reason)
{
    printf("ok %d - %s # SKIP %s\n", ++tests_run, description, reason);
}

static inline int done_testing(void)
{
    printf("1..%d\n", tests_run);
    return tests_failed > 0;
}

#endif
