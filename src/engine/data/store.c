#include "engine/data/store.h"

#include <inttypes.h>

#include "engine/support/memory.h"
#include "engine/support/outlet.h"
#include "engine/support/sort.h"

/* The row count is unknown until the scan ends, so each slab is as large as all before it. */
#define LEAST_SLAB_BYTES MEGABYTE
#define MOST_SLAB_BYTES (256 * MEGABYTE)

/* Until there is this much, each chunk is cut up, so that a small table reaches every shard. */
#define SMALL_TABLE_BYTES (64 * MEGABYTE)

typedef struct Slab {
    RawRows rows;
    int32_t capacity;
    int32_t first_row; /* within its shard */
    Buffers memory;
} Slab;

typedef struct Pile {
    Slab *slabs;
    int32_t slab_count;
    int64_t rows;
    int64_t room; /* the rows that its device is expected to have memory for */
} Pile;

struct Store {
    Team *team;
    int32_t row_bytes;
    Field together;
    int64_t rows;
    Pile piles[MAX_SHARDS];
};

static Pile *pile_of(Store *store, const Member *member)
{
    return &store->piles[member - store->team->members];
}

#define FOR_SLABS(slab, pile)                                                               \
    for (Slab *slab = (pile)->slabs; (slab) && (slab) < (pile)->slabs + (pile)->slab_count; \
         (slab)++)

Store *store_create(Team *team, int32_t row_bytes, Field together)
{
    Store *store = ALLOCATE(Store, 1);

    store->team = team;
    store->row_bytes = row_bytes;
    store->together = together;

    /* A row needs its raw bytes and a few arrays at first, and its bins and scores later. */
    FOR_MEMBERS (member, team)
        pile_of(store, member)->room =
            team->backend->available(member->device) / 10 * 8 / (row_bytes + 48);
    return store;
}

void store_destroy(Store *store)
{
    FOR_MEMBERS (member, store->team) {
        FOR_SLABS (slab, pile_of(store, member))
            team_release(store->team, &slab->memory);
        memory_release(pile_of(store, member)->slabs);
    }
    memory_release(store);
}

static Slab *open_slab(Store *store, const Member *member)
{
    Pile *pile = pile_of(store, member);
    Slab *last = pile->slab_count > 0 ? &pile->slabs[pile->slab_count - 1] : NULL;
    if (last && last->rows.count < last->capacity)
        return last;

    const int64_t wanted = LESSER(pile->rows * store->row_bytes, MOST_SLAB_BYTES);
    const int64_t spare = store->team->backend->available(member->device) / 8;
    const int64_t bytes = GREATER(LESSER(wanted, spare), LEAST_SLAB_BYTES);

    RESERVE(pile->slabs, pile->slab_count + 1);
    Slab *slab = &pile->slabs[pile->slab_count++];
    slab->capacity = (int32_t)(bytes / store->row_bytes);
    slab->first_row = (int32_t)pile->rows;
    slab->rows.row_bytes = store->row_bytes;
    slab->rows.bytes = team_allocate(store->team, &slab->memory, member, bytes);
    return slab;
}

static void append_to(Store *store, const Member *member, const uint8_t *rows, int64_t count)
{
    while (count > 0) {
        Slab *slab = open_slab(store, member);
        const int64_t taken = LESSER(count, slab->capacity - slab->rows.count);

        store->team->backend->copy(member->device,
                                   slab->rows.bytes + (int64_t)slab->rows.count * store->row_bytes,
                                   rows, taken * store->row_bytes);
        slab->rows.count += (int32_t)taken;
        pile_of(store, member)->rows += taken;
        rows += taken * store->row_bytes;
        count -= taken;
    }
}

/* Equal shares are quickest, so only a shard that is short of memory gets fewer rows. */
static const Member *next_member(Store *store)
{
    const Member *best = NULL;
    double least = INFINITY;

    FOR_MEMBERS (member, store->team) {
        const Pile *pile = pile_of(store, member);
        const double load = pile->rows < pile->room
                                ? (double)pile->rows / MAX_ROWS
                                : (double)(pile->rows + 1) / (double)(pile->room + 1);
        best = load < least ? member : best;
        least = LESSER(load, least);
    }
    return best;
}

static void deal_by_hash(Store *store, uint8_t *rows, int32_t count)
{
    const int64_t row_bytes = store->row_bytes;
    uint64_t *shards = ALLOCATE(uint64_t, count);
    int32_t *order = ALLOCATE(int32_t, count);
    uint8_t *unsorted =
        memcpy(memory_allocate(count, row_bytes), rows, (size_t)(count * row_bytes));

    for (int32_t row = 0; row < count; row++) {
        const uint64_t value = field_bits(rows + row * row_bytes, store->together);
        shards[row] = hash_pair(value, 0) % (uint64_t)store->team->count;
        order[row] = row;
    }
    sort_keys(shards, order, count);
    for (int32_t row = 0, first = 0; row < count; row++) {
        memcpy(rows + row * row_bytes, unsorted + order[row] * row_bytes, (size_t)row_bytes);
        if (row + 1 == count || shards[row + 1] != shards[row]) {
            append_to(store, &store->team->members[shards[row]], rows + first * row_bytes,
                      row + 1 - first);
            first = row + 1;
        }
    }
    memory_release(unsorted);
    memory_release(order);
    memory_release(shards);
}

void store_append(Store *store, uint8_t *rows, int32_t count)
{
    const bool is_small = store->rows * store->row_bytes < SMALL_TABLE_BYTES;
    const int64_t piece = CEIL_DIV(count, is_small ? 8 * store->team->count - 7 : 1);

    store->rows += count;
    if (store->rows > MAX_ROWS)
        fail(FAILURE_LIMIT, "Train on a sample of the rows.",
             "the source has more than the %" PRId64 " rows that are allowed", MAX_ROWS);

    if (store->together.type != FIELD_ABSENT && store->team->count > 1) {
        deal_by_hash(store, rows, count);
        return;
    }
    for (int64_t first = 0; first < count; first += piece)
        append_to(store, next_member(store), rows + first * store->row_bytes,
                  LESSER(piece, count - first));
}

int64_t store_close(Store *store)
{
    int64_t first_row = 0;

    FOR_MEMBERS (member, store->team) {
        member->first_row = first_row;
        member->shard.rows = (int32_t)pile_of(store, member)->rows;
        first_row += member->shard.rows;
    }
    return store->rows;
}

/* One word from each row: its hash over `fields`, or else the bits of the one field. */
static uint64_t *read_words(Store *store, const Field *fields, int32_t field_count, bool hashed)
{
    Team *team = store->team;
    uint64_t *words = memory_allocate_touched(store->rows, sizeof(uint64_t));
    uint64_t *on_device[MAX_SHARDS];
    Buffers buffers = {0};

    FOR_MEMBERS (member, team) {
        const Field *layout =
            team_upload(team, &buffers, member, fields, field_count * (int64_t)sizeof(Field));
        uint64_t *out = team_allocate(team, &buffers, member, member->shard.rows * INT64_C(8));

        on_device[member - team->members] = out;
        FOR_SLABS (slab, pile_of(store, member)) {
            if (hashed)
                team->backend->hash_rows(member->device, slab->rows, layout, field_count,
                                         out + slab->first_row);
            else
                team->backend->read_field(member->device, slab->rows, *fields,
                                          out + slab->first_row);
        }
    }
    FOR_MEMBERS (member, team)
        team->backend->copy(member->device, words + member->first_row,
                            on_device[member - team->members], member->shard.rows * INT64_C(8));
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
    Team *team = store->team;
    const int64_t row_bytes = store->row_bytes;
    const RawRows gathered = {memory_allocate_touched(count, row_bytes), count, store->row_bytes};
    int32_t *picks = ALLOCATE(int32_t, count);
    Buffers buffers = {0};
    int32_t next = 0;

    FOR_MEMBERS (member, team) {
        const int32_t first = next;
        int32_t end = first;
        while (end < count && rows[end] < member->first_row + member->shard.rows)
            end++;

        int32_t *device_picks = team_allocate(team, &buffers, member, (end - first) * INT64_C(4));
        uint8_t *picked = team_allocate(team, &buffers, member, (end - first) * row_bytes);
        FOR_SLABS (slab, pile_of(store, member)) {
            const int64_t slab_start = member->first_row + slab->first_row;
            const int32_t from = next;
            for (; next < end && rows[next] < slab_start + slab->rows.count; next++)
                picks[next] = (int32_t)(rows[next] - slab_start);

            team->backend->copy(member->device, device_picks + (from - first), picks + from,
                                (next - from) * INT64_C(4));
            team->backend->gather_rows(
                member->device, slab->rows, device_picks + (from - first),
                (RawRows){picked + (from - first) * row_bytes, next - from, store->row_bytes});
        }
        team->backend->copy(member->device, gathered.bytes + first * row_bytes, picked,
                            (end - first) * row_bytes);
    }
    team_release(team, &buffers);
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
    Team *team = store->team;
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
        FOR_SLABS (slab, pile_of(store, member))
            team->backend->take_census(member->device, slab->rows, census);
        team->backend->copy(member->device, tables, census.tables, bytes);
        team_release(team, &buffers);

        for (int64_t field = 0; field < field_count; field++)
            merge_census(&found[field], tables + field * (census.capacity + 1), &census);
    }
    memory_release(tables);
}

/*
 * Raw rows and bins together would be the job's peak of memory. So the first slabs are binned into
 * small pieces and freed, which makes room for the columns.
 */
static void bin_pile(Store *store, Member *member, const BinRule *rules, int32_t rule_count,
                     Buffers *buffers)
{
    Team *team = store->team;
    Shard *shard = &member->shard;
    Pile *pile = pile_of(store, member);
    const int64_t column_bytes = (int64_t)shard->feature_count * shard->rows;
    uint8_t **pieces = ALLOCATE(uint8_t *, pile->slab_count);
    Buffers scratch = {0};
    int64_t freed = 0;
    int32_t waiting = 0;

    rules = team_upload(team, &scratch, member, rules, rule_count * (int64_t)sizeof(BinRule));
    for (; waiting < pile->slab_count && freed < column_bytes; waiting++) {
        Slab *slab = &pile->slabs[waiting];
        pieces[waiting] =
            team_allocate(team, &scratch, member, (int64_t)rule_count * slab->rows.count);
        team->backend->bin_rows(member->device, slab->rows, rules, rule_count, pieces[waiting],
                                slab->rows.count);
        team_release(team, &slab->memory);
        freed += (int64_t)slab->rows.count * store->row_bytes;
    }

    shard->columns = team_allocate(team, buffers, member, column_bytes);
    for (int32_t i = 0; i < pile->slab_count; i++) {
        const Slab *slab = &pile->slabs[i];
        uint8_t *place = shard->columns + slab->first_row;
        if (i < waiting)
            team->backend->copy_lines(member->device, place, shard->rows, pieces[i],
                                      slab->rows.count, rule_count);
        else
            team->backend->bin_rows(member->device, slab->rows, rules, rule_count, place,
                                    shard->rows);
    }
    team_release(team, &scratch);
    memory_release(pieces);
}

void store_bin(Store *store, const BinRule *rules, int32_t rule_count, Buffers *buffers)
{
    FOR_MEMBERS (member, store->team)
        bin_pile(store, member, rules, rule_count, buffers);
}
