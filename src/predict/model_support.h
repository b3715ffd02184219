/* Errors, memory and interrupts for code that calls the model library from a backend. */
#ifndef BONSAI_PREDICT_MODEL_SUPPORT_H
#define BONSAI_PREDICT_MODEL_SUPPORT_H

#include "model/model.h"

/* Calls destroy(object) when CurrentMemoryContext is reset or deleted. */
void destroy_with_context(void (*destroy)(void *), void *object);

/* CHECK_FOR_INTERRUPTS, as a function for code that knows nothing of PostgreSQL to call. */
void check_for_interrupts(void);

/* Raises the error that explains a status other than MODEL_OK. */
void report_model_status(ModelStatus status) __attribute__((noreturn));

#endif
