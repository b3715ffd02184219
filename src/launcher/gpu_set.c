#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "engine/protocol/device_info.h"
#include "launcher/gpu_set.h"

uint64 gpus_of(const Execution *execution)
{
    uint64 gpus = 0;

    for (int shard = 0; execution->on_gpu && shard < execution->shard_count; shard++)
        gpus |= UINT64CONST(1) << execution->device_ids[shard];
    return gpus;
}

Datum gpu_set_to_array(uint64 gpus)
{
    Datum ids[MAX_DEVICES];
    int count = 0;

    for (int id = 0; id < MAX_DEVICES; id++)
        if (gpus >> id & 1)
            ids[count++] = Int32GetDatum(id);
    return PointerGetDatum(construct_array(ids, count, INT4OID, sizeof(int32), true, TYPALIGN_INT));
}
