/* The library's entry point. It needs preloading only to score the tables of Citus. */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "score/model_cache.h"
#include "shards/citus_scoring.h"
#include "shards/foreign.h"
#include "shards/packing.h"
#include "train/feed.h"
#include "train/settings.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void _PG_init(void)
{
    model_cache_define_setting();
    packing_define_setting();
    settings_define();
    MarkGUCPrefixReserved("bonsai");
    feed_register();
    foreign_install_hook();
    citus_scoring_install_hook();
}
