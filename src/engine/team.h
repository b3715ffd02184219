/* The shards of a job, each on its device. The first is the coordinator. */
#ifndef BONSAI_TEAM_H
#define BONSAI_TEAM_H

#include "engine/backend.h"

/* Memory that is released together. A zeroed list is empty. */
typedef struct Buffers {
    struct Buffer *items;
    int32_t count;
} Buffers;

typedef struct Member {
    Device *device;
    Shard shard;
    int64_t first_row; /* where its rows begin in the host's arrays */
    Buffers bin_columns;
    Buffers bin_rows;
} Member;

/* What the shards cost in traffic and in waiting, for the report. */
typedef struct Traffic {
    int64_t bytes_reduced;
    int64_t bytes_broadcast;
    int64_t exchanges;
    int64_t host_waits;
    double seconds_waited;
} Traffic;

typedef struct Team {
    const Backend *backend;
    int32_t count;
    Member members[MAX_SHARDS];
    bool by_peer; /* else exchanges go through host memory */
    Traffic traffic;
} Team;

/* The shard to which another sends its sums, once it has those of its own children. */
static inline int32_t parent_shard(int32_t shard)
{
    return shard & (shard - 1);
}

Team *team_create(const Execution *execution);
void team_destroy(Team *team);

bool team_has_room(const Team *team, const Member *member, int64_t bytes);

/* These set the shard's bins, which any later allocation on its device may move. */
void team_allocate_bin_columns(Team *team, Member *member);
void team_allocate_bin_rows(Team *team, Member *member);

void *team_allocate(Team *team, Buffers *buffers, Member *member, int64_t bytes);
void *team_allocate_zeroed(Team *team, Buffers *buffers, Member *member, int64_t bytes);
void *team_upload(Team *team, Buffers *buffers, Member *member, const void *host, int64_t bytes);

/* The member's part of an array that has an item for each of the job's rows; NULL for NULL. */
void *team_upload_rows(Team *team, Buffers *buffers, Member *member, const void *host,
                       int64_t item_bytes);

/* Host memory that every device can copy to and from without the host's help. */
void *team_allocate_pinned(Team *team, Buffers *buffers, int64_t bytes);

void team_release(Team *team, Buffers *buffers);
void team_wait(Team *team);

#define FOR_MEMBERS(member, team) \
    for (Member *member = (team)->members; (member) < (team)->members + (team)->count; (member)++)

#endif
