/* The library's entry point. It needs preloading only to score the tables of Citus. */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "batch/costs.h"
#include "batch/rewrite.h"
#include "common/settings.h"
#include "predict/model_cache.h"
#include "scan/feed.h"
#include "scan/remote/citus_scoring.h"
#include "scan/remote/foreign.h"
#include "scan/remote/packing.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void _PG_init(void)
{
    model_cache_define_setting();
    packing_define_setting();
    rewrite_define_setting();
    settings_define();
    MarkGUCPrefixReserved("bonsai");
    feed_register();
    rewrite_install_hook();
    costs_install_hook();
    foreign_install_hook();
    citus_scoring_install_hook();
}
