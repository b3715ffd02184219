/*
 * A row that is read ahead may turn out to be one that the query never scores, as under LIMIT or
 * CASE. So an error about its values is dropped here. If the query does come to that row, it does
 * the work again in the ordinary way, and gets the error at the moment when it always did.
 *
 * Dropping an error without a subtransaction, which a parallel worker could not start, is sound
 * only if the work holds no lock, pin or file when it objects to a value. That is so of the row
 * readers, and of the built-in functions that batch/safety.c admits: they only compute. Errors of
 * other classes, such as a cancel, a lack of memory or a failed read, may come from anywhere, and
 * are passed on.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "common/attempt.h"

/* An error takes as long as many rows. */
#define MOST_FAILURES 16

static bool is_attempting;
static bool is_about_a_value;

/*
 * An error context callback. A parallel worker's error can be raised again here, by any check for
 * interrupts, and must not be dropped. PostgreSQL raises it without the leader's callbacks.
 */
static void classify_error(void *unused)
{
    const int category = ERRCODE_TO_CATEGORY(geterrcode());

    is_about_a_value = category == ERRCODE_DATA_EXCEPTION ||
                       category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION ||
                       category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
                       category == ERRCODE_FEATURE_NOT_SUPPORTED;
}

/* Returns the first row that fails, or `count`. */
static int attempt_from(int first, int count, const bool *flags, void (*work)(void *, int),
                        void *argument)
{
    MemoryContext context = CurrentMemoryContext;
    const uint32 interrupt_holds = InterruptHoldoffCount;
    volatile int reached = first;

    PG_TRY();
    {
        ErrorContextCallback callback = {.previous = error_context_stack,
                                         .callback = classify_error};

        error_context_stack = &callback;
        is_about_a_value = false;
        is_attempting = true;
        for (; reached < count; reached++) {
            CHECK_FOR_INTERRUPTS();
            if (flags[reached])
                work(argument, reached);
        }
        is_attempting = false;
        error_context_stack = callback.previous;
    }
    PG_CATCH();
    {
        is_attempting = false;
        if (!is_about_a_value)
            PG_RE_THROW();
        MemoryContextSwitchTo(context);
        FlushErrorState();
        InterruptHoldoffCount = interrupt_holds;
    }
    PG_END_TRY();
    return reached;
}

void attempt_rows(int count, bool *flags, void (*work)(void *argument, int row), void *argument)
{
    int row = 0;

    Assert(!is_attempting);
    for (int failures = 0; row < count && failures < MOST_FAILURES; failures++) {
        row = attempt_from(row, count, flags, work, argument);
        if (row < count)
            flags[row++] = false;
    }
    memset(flags + row, 0, (count - row) * sizeof *flags);
}

typedef struct Single {
    void (*work)(void *argument);
    void *argument;
} Single;

static void work_once(void *single, int row)
{
    ((Single *)single)->work(((Single *)single)->argument);
}

bool attempt_value(void (*work)(void *argument), void *argument)
{
    const bool was_attempting = is_attempting;
    const bool is_done =
        attempt_from(0, 1, &(bool){true}, work_once, &(Single){work, argument}) == 1;

    is_attempting = was_attempting;
    is_about_a_value = false;
    return is_done;
}

void attempt_refuse_warning(void)
{
    if (is_attempting)
        ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
                        errmsg_internal("row that was read ahead deserves a warning")));
}
