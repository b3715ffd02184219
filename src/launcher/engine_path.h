/* Where the engine is installed: beside the library. */
#ifndef BONSAI_LAUNCHER_ENGINE_PATH_H
#define BONSAI_LAUNCHER_ENGINE_PATH_H

#include "miscadmin.h"

static inline const char *engine_path(void)
{
    return psprintf("%s/bonsai-engine", pkglib_path);
}

#endif
