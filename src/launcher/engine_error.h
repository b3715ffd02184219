/* One error for each way in which the engine can end without a model. */
#ifndef BONSAI_LAUNCHER_ENGINE_ERROR_H
#define BONSAI_LAUNCHER_ENGINE_ERROR_H

#include "launcher/control_page.h"

/* For when the engine has ended or closed its pipes. Does not return. */
void raise_engine_error(ControlPage *control) __attribute__((noreturn));

/* A text of the engine's in the database's encoding. */
char *engine_text(const char *utf8, size_t capacity);

#endif
