/* Work on rows that nobody has asked for yet, which must therefore raise no error or warning. */
#ifndef BONSAI_COMMON_ATTEMPT_H
#define BONSAI_COMMON_ATTEMPT_H

/*
 * Calls `work` for each row whose flag is set, and clears the flags of those that it objects to. If
 * there are many, it gives up on the rest too. See attempt.c for what `work` may do.
 */
void attempt_rows(int count, bool *flags, void (*work)(void *argument, int row), void *argument);

/* Does one piece of work under the same rules, perhaps within the above. False if it objects. */
bool attempt_value(void (*work)(void *argument), void *argument);

/* To be called before a warning is given. Within attempt_rows, it abandons the row instead. */
void attempt_refuse_warning(void);

#endif
