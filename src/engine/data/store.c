#include "engine/data/store.h"

#include <inttypes.h>

#include "engine/support/memory.h"
#include "engine/support/outlet.h"
#include "engine/support/sort.h"

/* Until there is this much, each chunk is cut up, so that a small table reaches every shard. */
#define SMALL_TABLE_BYTES (64 * MEGABYTE)

/* What an allocation takes beyond its own bytes, at most. */
#define BOOKKEEPING_BYTES 4096

struct Store {
    Field together;
    int64_t rows;
    int64_t room[MAX_SHARDS]; /* the rows that each device is expected to have memory for */
    Slabs slabs;
};

Store *store_create(Team *team, int32_t row_bytes, Field together, const TempSpace *temp_space)
{
    Store *store = ALLOCATE(Store, 1);

    store->together = together;
    slabs_init(&store->slabs, team, row_bytes, temp_space);

    /* A row needs its raw bytes and a few arrays at first, and its bins and scores later. */
    FOR_MEMBERS (member, team)
        store->room[member - team->members] =
            team->backend->available(member->device) / 10 * 8 / (row_bytes + 48);
    return store;
}

Spill store_destroy(Store *store)
{
    const Spill spill = {store->slabs.farthest, store->slabs.file.bytes};

    slabs_clear(&store->slabs);
    memory_release(store);
    return spill;
}

/* Equal shares are quickest, so only a shard that is short of memory gets fewer rows. */
static Member *next_member(Store *store)
{
    Member *best = NULL;
    double least = INFINITY;

    FOR_MEMBERS (member, store->slabs.team) {
        const int64_t rows = pile_of(&store->slabs, member)->rows;
        const int64_t room = store->room[member - store->slabs.team->members];
        const double load =
            rows < room ? (double)rows / MAX_ROWS : (double)(rows + 1) / (double)(room + 1);
        best = load < least ? member : best;
        least = LESSER(load, least);
    }
    return best;
}

static void deal_by_hash(Store *store, uint8_t *rows, int32_t count)
{
    const int64_t row_bytes = store->slabs.row_bytes;
    uint64_t *shards = ALLOCATE(uint64_t, count);
    int32_t *order = ALLOCATE(int32_t, count);
    uint8_t *unsorted =
        memcpy(memory_allocate(count, row_bytes), rows, (size_t)(count * row_bytes));

    for (int32_t row = 0; row < count; row++) {
        const uint64_t value = field_bits(rows + row * row_bytes, store->together);
        shards[row] = hash_pair(value, 0) % (uint64_t)store->slabs.team->count;
        order[row] = row;
    }
    sort_keys(shards, order, count);
    for (int32_t row = 0, first = 0; row < count; row++) {
        memcpy(rows + row * row_bytes, unsorted + order[row] * row_bytes, (size_t)row_bytes);
        if (row + 1 == count || shards[row + 1] != shards[row]) {
            slabs_append(&store->slabs, &store->slabs.team->members[shards[row]],
                         rows + first * row_bytes, row + 1 - first);
            first = row + 1;
        }
    }
    memory_release(unsorted);
    memory_release(order);
    memory_release(shards);
}

void store_append(Store *store, uint8_t *rows, int32_t count)
{
    const bool is_small = store->rows * store->slabs.row_bytes < SMALL_TABLE_BYTES;
    const int64_t piece = CEIL_DIV(count, is_small ? 8 * store->slabs.team->count - 7 : 1);

    store->rows += count;
    if (store->rows > MAX_ROWS)
        fail(FAILURE_LIMIT, "Train on a sample of the rows.",
             "the source has more than the %" PRId64 " rows that are allowed", MAX_ROWS);

    if (store->together.type != FIELD_ABSENT && store->slabs.team->count > 1) {
        deal_by_hash(store, rows, count);
        return;
    }
    for (int64_t first = 0; first < count; first += piece)
        slabs_append(&store->slabs, next_member(store), rows + first * store->slabs.row_bytes,
                     LESSER(piece, count - first));
}

int64_t store_close(Store *store)
{
    int64_t first_row = 0;

    FOR_MEMBERS (member, store->slabs.team) {
        member->first_row = first_row;
        member->shard.rows = (int32_t)pile_of(&store->slabs, member)->rows;
        first_row += member->shard.rows;
    }
    return store->rows;
}

void store_leave_room(Store *store, int64_t host_bytes)
{
    /* A pass over the rows has a slab's worth of results. */
    const int64_t results = (int64_t)store->slabs.most_rows * (store->slabs.row_bytes + 4);

    slabs_make_host_room(&store->slabs, host_bytes + results, false);
}

static const Slab *nth_slab(Store *store, const Member *member, int32_t n)
{
    const Pile *pile = pile_of(&store->slabs, member);
    return n < pile->slab_count ? &pile->slabs[n] : NULL;
}

/* One word from each row: its hash over `fields`, or else the bits of the one field. */
static uint64_t *read_words(Store *store, const Field *fields, int32_t field_count, bool hashed)
{
    Team *team = store->slabs.team;
    uint64_t *words = memory_allocate_touched(store->rows, sizeof(uint64_t));
    const Field *layouts[MAX_SHARDS] = {0};
    uint64_t *outs[MAX_SHARDS] = {0};
    Buffers buffers = {0};
    int32_t most_slabs = 0;

    for (int32_t i = 0; i < team->count; i++) {
        Member *member = &team->members[i];
        const int64_t most_rows = LESSER(member->shard.rows, store->slabs.most_rows);

        layouts[i] =
            team_upload(team, &buffers, member, fields, field_count * (int64_t)sizeof(Field));
        outs[i] = team_allocate(team, &buffers, member, most_rows * 8);
        most_slabs = GREATER(most_slabs, pile_of(&store->slabs, member)->slab_count);
    }
    /* A copy to the host waits for its device, so all devices are set to work before the first. */
    for (int32_t n = 0; n < most_slabs; n++) {
        for (int32_t i = 0; i < team->count; i++) {
            Member *member = &team->members[i];
            const Slab *slab = nth_slab(store, member, n);
            if (!slab)
                continue;

            const RawRows rows = slabs_fetch(&store->slabs, member, slab);
            if (hashed)
                team->backend->hash_rows(member->device, rows, layouts[i], field_count, outs[i]);
            else
                team->backend->read_field(member->device, rows, *fields, outs[i]);
        }
        for (int32_t i = 0; i < team->count; i++) {
            const Member *member = &team->members[i];
            const Slab *slab = nth_slab(store, member, n);
            if (slab)
                team->backend->copy(member->device, words + member->first_row + slab->first_row,
                                    outs[i], slab->rows.count * INT64_C(8));
        }
    }
    team_release(team, &buffers);
    return words;
}

uint64_t *store_hashes(Store *store, const Field *fields, int32_t field_count)
{
    return read_words(store, fields, field_count, true);
}

uint64_t *store_field_bits(Store *store, Field field)
{
    return read_words(store, &field, 1, false);
}

double *store_numbers(Store *store, Field field)
{
    return (double *)store_field_bits(store, field);
}

RawRows store_gather(Store *store, const int32_t *rows, int32_t count)
{
    Team *team = store->slabs.team;
    const int64_t row_bytes = store->slabs.row_bytes;
    const RawRows gathered = {memory_allocate_touched(count, row_bytes), count,
                              store->slabs.row_bytes};
    int32_t *picks = ALLOCATE(int32_t, count);
    Buffers buffers = {0};
    int32_t next = 0;

    FOR_MEMBERS (member, team) {
        const int64_t most_rows = LESSER(LESSER(count, member->shard.rows), store->slabs.most_rows);
        int32_t *device_picks = team_allocate(team, &buffers, member, most_rows * 4);
        uint8_t *picked = team_allocate(team, &buffers, member, most_rows * row_bytes);

        FOR_SLABS (slab, pile_of(&store->slabs, member)) {
            const int64_t slab_start = member->first_row + slab->first_row;
            const int32_t first = next;
            for (; next < count && rows[next] < slab_start + slab->rows.count; next++)
                picks[next] = (int32_t)(rows[next] - slab_start);
            if (next == first)
                continue;

            team->backend->copy(member->device, device_picks, picks + first,
                                (next - first) * INT64_C(4));
            team->backend->gather_rows(member->device, slabs_fetch(&store->slabs, member, slab),
                                       device_picks,
                                       (RawRows){picked, next - first, store->slabs.row_bytes});
            team->backend->copy(member->device, gathered.bytes + first * row_bytes, picked,
                                (next - first) * row_bytes);
        }
        team_release(team, &buffers);
    }
    memory_release(picks);
    return gathered;
}

static void merge_census(Distinct *found, const uint64_t *table, const Census *census)
{
    if (table[census->capacity] > (uint64_t)census->limit)
        found->count = -1;
    if (found->count < 0)
        return;

    RESERVE(found->numbers, found->count + (int64_t)table[census->capacity]);
    for (int32_t slot = 0; slot < census->capacity; slot++)
        if (table[slot] != 0)
            found->numbers[found->count++] = table[slot];
    sort_keys(found->numbers, NULL, found->count);
    found->count = (int32_t)unique_keys(found->numbers, found->count);
    if (found->count > census->limit)
        found->count = -1;
}

void store_census(Store *store, const Field *fields, int32_t field_count, int32_t limit,
                  Distinct *found)
{
    Team *team = store->slabs.team;
    Census census = {.field_count = field_count, .capacity = 4, .limit = limit};
    while (census.capacity < 4 * limit)
        census.capacity *= 2;

    const int64_t bytes = field_count * (census.capacity + INT64_C(1)) * 8;
    uint64_t *tables = memory_allocate(bytes, 1);

    memset(found, 0, (size_t)field_count * sizeof *found);
    FOR_MEMBERS (member, team) {
        Buffers buffers = {0};
        census.fields =
            team_upload(team, &buffers, member, fields, field_count * (int64_t)sizeof(Field));
        census.tables = team_allocate_zeroed(team, &buffers, member, bytes);
        FOR_SLABS (slab, pile_of(&store->slabs, member))
            team->backend->take_census(member->device, slabs_fetch(&store->slabs, member, slab),
                                       census);
        team->backend->copy(member->device, tables, census.tables, bytes);
        team_release(team, &buffers);

        for (int64_t field = 0; field < field_count; field++)
            merge_census(&found[field], tables + field * (census.capacity + 1), &census);
    }
    memory_release(tables);
}

/*
 * Raw rows and bins together would be the job's peak of memory. So slabs in the device's own memory
 * are binned into small pieces and freed, until that has made room for the columns.
 */
static uint8_t **bin_into_pieces(Store *store, Member *member, const BinRule *rules,
                                 int32_t rule_count, Buffers *scratch)
{
    Team *team = store->slabs.team;
    Pile *pile = pile_of(&store->slabs, member);
    const int64_t needed = column_bytes(&member->shard);
    uint8_t **pieces = ALLOCATE(uint8_t *, pile->slab_count);
    int64_t freed = 0;

    for (int32_t i = 0; i < pile->slab_count && rule_count < store->slabs.row_bytes; i++) {
        Slab *slab = &pile->slabs[i];
        const int64_t bytes = (int64_t)rule_count * slab->rows.count;

        if (freed >= needed && team_has_room(team, member, needed))
            break;
        if (slab->tier != store->slabs.home || !team_has_room(team, member, 2 * bytes))
            continue;
        pieces[i] = team_allocate(team, scratch, member, bytes);
        team->backend->bin_rows(member->device, slab->rows, rules, rule_count, pieces[i],
                                slab->rows.count);
        slabs_free(&store->slabs, slab);
        freed += (int64_t)slab->rows.count * store->slabs.row_bytes;
    }
    return pieces;
}

static void bin_pile(Store *store, Member *member, const BinRule *rules, int32_t rule_count)
{
    Team *team = store->slabs.team;
    Shard *shard = &member->shard;
    Pile *pile = pile_of(&store->slabs, member);
    Buffers scratch = {0};

    rules = team_upload(team, &scratch, member, rules, rule_count * (int64_t)sizeof(BinRule));
    uint8_t **pieces = bin_into_pieces(store, member, rules, rule_count, &scratch);

    if (team->backend->computes_on_host || !team_has_room(team, member, column_bytes(shard)))
        slabs_make_host_room(&store->slabs, column_bytes(shard) + BOOKKEEPING_BYTES, true);
    team_allocate_bin_columns(team, member);
    for (int32_t i = 0; i < pile->slab_count; i++) {
        Slab *slab = &pile->slabs[i];
        if (pieces[i]) {
            team->backend->copy_lines(member->device, shard->bins.columns + slab->first_row,
                                      shard->rows, pieces[i], slab->rows.count, rule_count);
            continue;
        }
        const RawRows rows = slabs_fetch(&store->slabs, member, slab);
        team->backend->bin_rows(member->device, rows, rules, rule_count,
                                shard->bins.columns + slab->first_row, shard->rows);
    }
    FOR_SLABS (slab, pile)
        slabs_free(&store->slabs, slab);
    team_release(team, &scratch);
    memory_release(pieces);
}

void store_bin(Store *store, const BinRule *rules, int32_t rule_count)
{
    FOR_MEMBERS (member, store->slabs.team)
        bin_pile(store, member, rules, rule_count);
}
