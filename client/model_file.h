/* Tells from a file's content whose model it is. */
#ifndef BONSAI_CLIENT_MODEL_FILE_H
#define BONSAI_CLIENT_MODEL_FILE_H

#include <stdbool.h>

#include "support.h"

/*
 * The SQL that makes a model of the file, which is $3; or with options, $4 after them. Exits for a
 * file that is none of those that can be imported, and says what it is.
 */
const char *import_expression(const char *path, Bytes file, bool has_options);

#endif
