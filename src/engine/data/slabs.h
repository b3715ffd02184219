/*
 * Where the raw rows lie: on their shard's GPU while it has room, then in host memory, then in a
 * temporary file. Wherever a slab is, slabs_fetch brings it to its device.
 */
#ifndef BONSAI_SLABS_H
#define BONSAI_SLABS_H

#include "engine/support/temp_file.h"
#include "engine/team.h"

typedef enum Tier {
    TIER_DEVICE,
    TIER_HOST,
    TIER_DISK
} Tier;

typedef struct Slab {
    RawRows rows; /* without bytes once it is on disk, or freed */
    int32_t capacity;
    int32_t first_row; /* within its shard */
    Tier tier;
    int64_t offset; /* in the file */
    Buffers memory;
} Slab;

/* Room for one slab that lies elsewhere. */
typedef struct Window {
    uint8_t *bytes;
    const Slab *shows;
} Window;

/* A shard's slabs. */
typedef struct Pile {
    Slab *slabs;
    int32_t slab_count;
    int64_t rows;
    Window on_device;
} Pile;

typedef struct Slabs {
    Team *team;
    int32_t row_bytes;
    int32_t most_rows; /* of a slab */
    Tier home;         /* the memory that the devices compute in */
    Tier farthest;     /* that a slab has gone to */
    TempFile file;
    Window on_host;
    Buffers windows;
    Pile piles[MAX_SHARDS];
} Slabs;

void slabs_init(Slabs *slabs, Team *team, int32_t row_bytes, const TempSpace *temp_space);
void slabs_clear(Slabs *slabs);

/* Rows in pinned memory must stay until team_wait. None may be added after the first fetch. */
void slabs_append(Slabs *slabs, Member *member, const uint8_t *rows, int64_t count);

/* The slab's rows, for the work that is asked of the member's device before the next fetch. */
RawRows slabs_fetch(Slabs *slabs, Member *member, const Slab *slab);

void slabs_free(Slabs *slabs, Slab *slab);

/*
 * Moves slabs to disk until this much host memory is free, or none is left to move. Unless the room
 * is `essential`, temp_file_limit also ends it without an error.
 */
void slabs_make_host_room(Slabs *slabs, int64_t bytes, bool essential);

static inline Pile *pile_of(Slabs *slabs, const Member *member)
{
    return &slabs->piles[member - slabs->team->members];
}

#define FOR_SLABS(slab, pile)                                                               \
    for (Slab *slab = (pile)->slabs; (slab) && (slab) < (pile)->slabs + (pile)->slab_count; \
         (slab)++)

#endif
