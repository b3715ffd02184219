/* The library's entry point. It needs no preloading, and does the same when it is preloaded. */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "score/model_cache.h"
#include "train/feed.h"
#include "train/settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void _PG_init(void)
{
    model_cache_define_setting();
    settings_define();
    MarkGUCPrefixReserved("bonsai");
    feed_register();
}
