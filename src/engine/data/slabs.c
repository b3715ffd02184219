#include "engine/data/slabs.h"

#include "engine/support/memory.h"

/* The row count is unknown until the scan ends, so each slab is as large as all before it. */
#define LEAST_SLAB_BYTES MEGABYTE
#define MOST_SLAB_BYTES (256 * MEGABYTE)

/* Each kind of memory has room for at least this many slabs, and is left a few slabs' room. */
#define SLABS_IN_A_BUDGET 16
#define SPARE_SLABS 4

static int64_t bytes_of(const Slabs *slabs, int64_t rows)
{
    return rows * slabs->row_bytes;
}

void slabs_init(Slabs *slabs, Team *team, int32_t row_bytes, const TempSpace *temp_space)
{
    const Tier home = team->backend->computes_on_host ? TIER_HOST : TIER_DEVICE;
    int64_t budget = memory_available();

    FOR_MEMBERS (member, team)
        budget = LESSER(budget, team->backend->available(member->device));

    const int64_t bytes = LESSER(budget / SLABS_IN_A_BUDGET, MOST_SLAB_BYTES);
    *slabs = (Slabs){.team = team,
                     .row_bytes = row_bytes,
                     .most_rows = (int32_t)GREATER(bytes / row_bytes, 1),
                     .home = home,
                     .farthest = home,
                     .file = temp_file_in(temp_space)};
}

void slabs_free(Slabs *slabs, Slab *slab)
{
    team_release(slabs->team, &slab->memory);
    slab->rows.bytes = NULL;
}

void slabs_clear(Slabs *slabs)
{
    FOR_MEMBERS (member, slabs->team) {
        FOR_SLABS (slab, pile_of(slabs, member))
            slabs_free(slabs, slab);
        memory_release(pile_of(slabs, member)->slabs);
    }
    team_release(slabs->team, &slabs->windows);
    temp_file_close(&slabs->file);
}

/* The fullest, since one that is still being filled takes no more rows once it has gone. */
static Slab *next_for_disk(Slabs *slabs)
{
    Slab *best = NULL;

    FOR_MEMBERS (member, slabs->team)
        FOR_SLABS (slab, pile_of(slabs, member))
            if (slab->tier == TIER_HOST && slab->rows.bytes &&
                (!best || slab->rows.count > best->rows.count))
                best = slab;
    return best;
}

void slabs_make_host_room(Slabs *slabs, int64_t bytes, bool essential)
{
    for (;;) {
        const bool owes_window = slabs->farthest == TIER_DISK && !slabs->on_host.bytes;
        if (memory_available() >= bytes + (owes_window ? bytes_of(slabs, slabs->most_rows) : 0))
            return;

        Slab *slab = next_for_disk(slabs);
        const int64_t size = slab ? bytes_of(slabs, slab->rows.count) : 0;
        if (!slab || !(essential || temp_file_may_grow(&slabs->file, size)))
            return;
        slab->offset = temp_file_append(&slabs->file, slab->rows.bytes, size);
        slab->capacity = slab->rows.count;
        slabs->farthest = slab->tier = TIER_DISK;
        slabs_free(slabs, slab);
    }
}

static Slab *open_slab(Slabs *slabs, Member *member)
{
    Team *team = slabs->team;
    Pile *pile = pile_of(slabs, member);
    Slab *last = pile->slab_count > 0 ? &pile->slabs[pile->slab_count - 1] : NULL;
    if (last && last->rows.count < last->capacity)
        return last;

    const int64_t wanted = GREATER(pile->rows, CEIL_DIV(LEAST_SLAB_BYTES, slabs->row_bytes));
    Slab slab = {.rows.row_bytes = slabs->row_bytes,
                 .capacity = (int32_t)LESSER(wanted, slabs->most_rows),
                 .first_row = (int32_t)pile->rows,
                 .tier = TIER_HOST};
    const int64_t bytes = bytes_of(slabs, slab.capacity);
    const int64_t with_spare = bytes + SPARE_SLABS * bytes_of(slabs, slabs->most_rows);

    if (slabs->home == TIER_DEVICE && team->backend->available(member->device) >= with_spare) {
        slab.tier = TIER_DEVICE;
        slab.rows.bytes = team_allocate(team, &slab.memory, member, bytes);
    } else {
        slabs_make_host_room(slabs, with_spare, false);
        slabs_make_host_room(slabs, 2 * bytes, true);
        slab.rows.bytes = team_allocate_pinned(team, &slab.memory, bytes);
    }
    slabs->farthest = GREATER(slabs->farthest, slab.tier);
    RESERVE(pile->slabs, pile->slab_count + 1);
    pile->slabs[pile->slab_count] = slab;
    return &pile->slabs[pile->slab_count++];
}

void slabs_append(Slabs *slabs, Member *member, const uint8_t *rows, int64_t count)
{
    while (count > 0) {
        Slab *slab = open_slab(slabs, member);
        const int64_t taken = LESSER(count, slab->capacity - slab->rows.count);
        const int64_t bytes = bytes_of(slabs, taken);
        uint8_t *place = slab->rows.bytes + bytes_of(slabs, slab->rows.count);

        if (slab->tier == TIER_DEVICE)
            slabs->team->backend->copy(member->device, place, rows, bytes);
        else
            memcpy(place, rows, (size_t)bytes);
        slab->rows.count += (int32_t)taken;
        pile_of(slabs, member)->rows += taken;
        rows += bytes;
        count -= taken;
    }
}

static uint8_t *fetch_to_host(Slabs *slabs, const Slab *slab)
{
    Window *window = &slabs->on_host;
    if (slab->tier == TIER_HOST)
        return slab->rows.bytes;

    if (!window->bytes)
        window->bytes =
            team_allocate_pinned(slabs->team, &slabs->windows, bytes_of(slabs, slabs->most_rows));
    if (window->shows != slab) {
        /* A device may still be copying from it. */
        team_wait(slabs->team);
        temp_file_read(&slabs->file, slab->offset, window->bytes,
                       bytes_of(slabs, slab->rows.count));
    }
    window->shows = slab;
    return window->bytes;
}

static uint8_t *fetch_to_device(Slabs *slabs, Member *member, const Slab *slab)
{
    Window *window = &pile_of(slabs, member)->on_device;
    if (slab->tier == TIER_DEVICE)
        return slab->rows.bytes;

    if (!window->bytes)
        window->bytes =
            team_allocate(slabs->team, &slabs->windows, member, bytes_of(slabs, slabs->most_rows));
    if (window->shows != slab)
        slabs->team->backend->copy(member->device, window->bytes, fetch_to_host(slabs, slab),
                                   bytes_of(slabs, slab->rows.count));
    window->shows = slab;
    return window->bytes;
}

RawRows slabs_fetch(Slabs *slabs, Member *member, const Slab *slab)
{
    RawRows rows = slab->rows;

    rows.bytes = slabs->home == TIER_HOST ? fetch_to_host(slabs, slab)
                                          : fetch_to_device(slabs, member, slab);
    return rows;
}
