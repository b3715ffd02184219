/* How the trainer speaks to whoever runs it. A process trains one job, so there is one outlet. */
#ifndef BONSAI_OUTLET_H
#define BONSAI_OUTLET_H

#include "engine/failure.h"

typedef enum Remark {
    REMARK_NOTICE,
    REMARK_WARNING
} Remark;

typedef struct Outlet {
    void (*remark)(Remark kind, const char *text);
    void (*failed)(const Failure *failure); /* the process ends when it returns */
} Outlet;

/* Until this is called, everything goes to the standard error stream. */
void outlet_set(Outlet outlet);

void remark(Remark kind, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Ends the process, which frees all that the job holds. The hint may be NULL. */
_Noreturn void fail(FailureKind kind, const char *hint, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
