/*
 * Each operation here is a pass over every shard's pages. It has the shard's device work on a page
 * where the page is, or on a copy if it lies in slower memory, and brings only the result to the
 * host. So the host never holds more of the raw rows than a sample, unless they spill to it.
 *
 * Rows are dealt so that the shards end up about equal. Those of one query must share a shard, so
 * in a ranking job they are dealt by the hash of their group.
 */
#include "engine/data/store.h"

#include <inttypes.h>

#include "engine/data/pinning.h"
#include "engine/support/log.h"
#include "engine/support/memory.h"
#include "engine/support/sort.h"

/* Until there is this much, each chunk is cut up, so that a small table reaches every shard. */
#define SMALL_TABLE_BYTES (64 * MEGABYTE)

/* What an allocation takes beyond its own bytes, at most. */
#define BOOKKEEPING_BYTES 4096

#define WIDENED_BATCH_BYTES (4 * MEGABYTE)

struct Store {
    Field together;
    int64_t rows;
    int64_t room[MAX_SHARDS]; /* the rows that each device is expected to have memory for */
    PageCache pages;
};

Store *store_create(DeviceGroup *group, int32_t row_bytes, Field together,
                    const TempSpace *temp_space)
{
    Store *store = ALLOCATE(Store, 1);

    store->together = together;
    pages_init(&store->pages, group, row_bytes, temp_space);

    /* A row needs its raw bytes and a few arrays at first, and its bins and scores later. */
    FOR_SHARDS (shard, group)
        store->room[shard - group->shards] =
            group->backend->available(shard->device) / 10 * 8 / (row_bytes + 48);
    return store;
}

Spill store_destroy(Store *store)
{
    const Spill spill = {store->pages.farthest, store->pages.file.bytes};

    pages_clear(&store->pages);
    memory_release(store);
    return spill;
}

/* Equal shares are quickest, so only a shard that is short of memory gets fewer rows. */
static DeviceShard *next_shard(Store *store)
{
    DeviceShard *best = NULL;
    double least = INFINITY;

    FOR_SHARDS (shard, store->pages.group) {
        const int64_t rows = page_list_of(&store->pages, shard)->rows;
        const int64_t room = store->room[shard - store->pages.group->shards];
        const double load =
            rows < room ? (double)rows / MAX_ROWS : (double)(rows + 1) / (double)(room + 1);
        best = load < least ? shard : best;
        least = LESSER(load, least);
    }
    return best;
}

static void deal_by_hash(Store *store, uint8_t *rows, int32_t count)
{
    const int64_t row_bytes = store->pages.row_bytes;
    uint64_t *shards = ALLOCATE(uint64_t, count);
    int32_t *order = ALLOCATE(int32_t, count);
    uint8_t *unsorted =
        memcpy(memory_allocate(count, row_bytes), rows, (size_t)(count * row_bytes));

    for (int32_t row = 0; row < count; row++) {
        const uint64_t value = field_bits(rows + row * row_bytes, store->together);
        shards[row] = hash_pair(value, 0) % (uint64_t)store->pages.group->count;
        order[row] = row;
    }
    sort_keys(shards, order, count);
    for (int32_t row = 0, first = 0; row < count; row++) {
        memcpy(rows + row * row_bytes, unsorted + order[row] * row_bytes, (size_t)row_bytes);
        if (row + 1 == count || shards[row + 1] != shards[row]) {
            pages_append(&store->pages, &store->pages.group->shards[shards[row]],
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
    const bool is_small = store->rows * store->pages.row_bytes < SMALL_TABLE_BYTES;
    const int64_t piece = CEIL_DIV(count, is_small ? 8 * store->pages.group->count - 7 : 1);

    store->rows += count;
    if (store->rows > MAX_ROWS)
        fail(FAILURE_LIMIT, "Train on a sample of the rows.",
             "the source has more than the %" PRId64 " rows that are allowed", MAX_ROWS);

    if (store->together.type != FIELD_ABSENT && store->pages.group->count > 1) {
        deal_by_hash(store, rows, count);
        return;
    }
    for (int64_t first = 0; first < count; first += piece)
        pages_append(&store->pages, next_shard(store), rows + first * store->pages.row_bytes,
                     LESSER(piece, count - first));
}

int64_t store_close(Store *store)
{
    int64_t first_row = 0;

    FOR_SHARDS (shard, store->pages.group) {
        shard->first_row = first_row;
        shard->data.rows = (int32_t)page_list_of(&store->pages, shard)->rows;
        first_row += shard->data.rows;
    }
    return store->rows;
}

Store *store_move(Store *store, DeviceGroup *group, const TempSpace *temp_space)
{
    Store *moved = store_create(group, store->pages.row_bytes, store->together, temp_space);
    DeviceShard *old = store->pages.group->shards;

    FOR_PAGES (page, page_list_of(&store->pages, old)) {
        const RawRows rows = pages_fetch(&store->pages, old, page);
        void *pinned = pin_if_large(group, rows.bytes, (int64_t)rows.count * rows.row_bytes);

        store_append(moved, rows.bytes, rows.count);
        unpin_after_copies(group, pinned);
        pages_free(&store->pages, page);
    }
    store_destroy(store);
    store_close(moved);
    return moved;
}

Store *store_widen(Store *store, int32_t row_bytes, const TempSpace *temp_space, RowWidener widen,
                   void *state)
{
    DeviceGroup *group = store->pages.group;
    Store *wide = store_create(group, row_bytes, store->together, temp_space);
    const int64_t old_bytes = store->pages.row_bytes;
    const int32_t most_rows = (int32_t)GREATER(WIDENED_BATCH_BYTES / row_bytes, 1);
    uint8_t *narrow = memory_allocate(most_rows, old_bytes);
    RawRows batch = {memory_allocate(most_rows, row_bytes), 0, row_bytes};

    FOR_SHARDS (shard, group) {
        FOR_PAGES (page, page_list_of(&store->pages, shard)) {
            for (int32_t first = 0; first < page->rows.count; first += batch.count) {
                batch.count = LESSER(most_rows, page->rows.count - first);
                group->backend->copy(shard->device, narrow,
                                     raw_row(pages_fetch(&store->pages, shard, page), first),
                                     batch.count * old_bytes);
                group_wait(group);
                for (int64_t row = 0; row < batch.count; row++)
                    memcpy(batch.bytes + row * row_bytes, narrow + row * old_bytes,
                           (size_t)old_bytes);
                widen(state, batch, wide->rows);
                pages_append(&wide->pages, shard, batch.bytes, batch.count);
                group_wait(group);
                wide->rows += batch.count;
            }
            pages_free(&store->pages, page);
        }
    }
    memory_release(batch.bytes);
    memory_release(narrow);
    store_destroy(store);
    return wide;
}

void store_leave_room(Store *store, int64_t host_bytes)
{
    /* A pass over the rows also needs room for the results of one page. */
    const int64_t results = (int64_t)store->pages.most_rows * (store->pages.row_bytes + 4);

    pages_make_host_room(&store->pages, host_bytes + results, false);
}

static const Page *nth_page(Store *store, const DeviceShard *shard, int32_t n)
{
    const PageList *list = page_list_of(&store->pages, shard);
    return n < list->page_count ? &list->pages[n] : NULL;
}

/* One word from each row: its hash over `fields`, or else the bits of the one field. */
static uint64_t *read_words(Store *store, const Field *fields, int32_t field_count, bool hashed)
{
    DeviceGroup *group = store->pages.group;
    uint64_t *words = memory_allocate_touched(store->rows, sizeof(uint64_t));
    void *pinned = pin_if_large(group, words, store->rows * 8);
    const Field *layouts[MAX_SHARDS] = {0};
    uint64_t *outs[MAX_SHARDS] = {0};
    Buffers buffers = {0};
    int32_t most_pages = 0;

    for (int32_t i = 0; i < group->count; i++) {
        DeviceShard *shard = &group->shards[i];
        const int64_t most_rows = LESSER(shard->data.rows, store->pages.most_rows);

        layouts[i] =
            group_upload(group, &buffers, shard, fields, field_count * (int64_t)sizeof(Field));
        outs[i] = group_allocate(group, &buffers, shard, most_rows * 8);
        most_pages = GREATER(most_pages, page_list_of(&store->pages, shard)->page_count);
    }
    /* A copy to the host may wait for its device, so all devices are set to work before the first.
     */
    for (int32_t n = 0; n < most_pages; n++) {
        for (int32_t i = 0; i < group->count; i++) {
            DeviceShard *shard = &group->shards[i];
            const Page *page = nth_page(store, shard, n);
            if (!page)
                continue;

            const RawRows rows = pages_fetch(&store->pages, shard, page);
            if (hashed)
                group->backend->hash_rows(shard->device, rows, layouts[i], field_count, outs[i]);
            else
                group->backend->read_field(shard->device, rows, *fields, outs[i]);
        }
        for (int32_t i = 0; i < group->count; i++) {
            const DeviceShard *shard = &group->shards[i];
            const Page *page = nth_page(store, shard, n);
            if (page)
                group->backend->copy(shard->device, words + shard->first_row + page->first_row,
                                     outs[i], page->rows.count * INT64_C(8));
        }
    }
    unpin_after_copies(group, pinned);
    group_release(group, &buffers);
    return words;
}

uint64_t *store_hashes(Store *store, const Field *fields, int32_t field_count)
{
    return read_words(store, fields, field_count, true);
}

bool store_can_number_rows(const Store *store)
{
    const DeviceGroup *group = store->pages.group;
    const int64_t table =
        store->rows * (int64_t)(sizeof(uint64_t) + (SLOTS_A_ROW + 1) * sizeof(uint32_t));

    /* It may also need a window, and has its list of fields. */
    return group->count == 1 && !group->backend->computes_on_host &&
           group_has_room(group, group->shards,
                          table + (store->pages.most_rows + INT64_C(8)) * store->pages.row_bytes +
                              BOOKKEEPING_BYTES);
}

uint64_t *store_numbered_hashes(Store *store, const Field *fields, int32_t field_count)
{
    DeviceGroup *group = store->pages.group;
    DeviceShard *shard = group->shards;
    const int64_t rows = store->rows;
    Buffers buffers = {0};
    const Field *layout =
        group_upload(group, &buffers, shard, fields, field_count * (int64_t)sizeof(Field));
    uint32_t *counters =
        group_allocate_zeroed(group, &buffers, shard, (SLOTS_A_ROW + 1) * rows * 4);
    const EqualRows table = {group_allocate(group, &buffers, shard, rows * 8), counters + rows,
                             counters, rows, row_mask_for(rows)};

    FOR_PAGES (page, page_list_of(&store->pages, shard))
        group->backend->hash_rows(shard->device, pages_fetch(&store->pages, shard, page), layout,
                                  field_count, table.hashes + page->first_row);
    group->backend->number_equal_rows(shard->device, table);

    /* The device is at work meanwhile. */
    uint64_t *hashes = memory_allocate_touched(rows, sizeof(uint64_t));
    void *pinned = pin_if_large(group, hashes, rows * 8);

    group->backend->copy(shard->device, hashes, table.hashes, rows * 8);
    unpin_after_copies(group, pinned);
    group_release(group, &buffers);
    return hashes;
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
    DeviceGroup *group = store->pages.group;
    const int64_t row_bytes = store->pages.row_bytes;
    const RawRows gathered = {memory_allocate_touched(count, row_bytes), count,
                              store->pages.row_bytes};
    void *pinned = pin_if_large(group, gathered.bytes, count * row_bytes);
    int32_t *picks = ALLOCATE(int32_t, count);
    Buffers buffers = {0};
    int32_t next = 0;

    FOR_SHARDS (shard, group) {
        const int64_t most_rows = LESSER(LESSER(count, shard->data.rows), store->pages.most_rows);
        int32_t *device_picks = group_allocate(group, &buffers, shard, most_rows * 4);
        uint8_t *staged = group->backend->computes_on_host
                              ? NULL
                              : group_allocate(group, &buffers, shard, most_rows * row_bytes);

        FOR_PAGES (page, page_list_of(&store->pages, shard)) {
            const int64_t page_start = shard->first_row + page->first_row;
            const int32_t first = next;
            for (; next < count && rows[next] < page_start + page->rows.count; next++)
                picks[next] = (int32_t)(rows[next] - page_start);
            if (next == first)
                continue;

            uint8_t *place = gathered.bytes + first * row_bytes;
            const RawRows picked = {staged ? staged : place, next - first, gathered.row_bytes};

            group->backend->copy(shard->device, device_picks, picks + first,
                                 picked.count * INT64_C(4));
            group->backend->gather_rows(shard->device, pages_fetch(&store->pages, shard, page),
                                        device_picks, picked);
            if (staged)
                group->backend->copy(shard->device, place, staged, picked.count * row_bytes);
        }
        group_release(group, &buffers);
    }
    unpin_after_copies(group, pinned);
    memory_release(picks);
    return gathered;
}

static void merge_distinct(DistinctValues *found, const uint64_t *table,
                           const DistinctTable *distinct)
{
    if (table[distinct->capacity] > (uint64_t)distinct->limit)
        found->count = -1;
    if (found->count < 0)
        return;

    RESERVE(found->numbers, found->count + (int64_t)table[distinct->capacity]);
    for (int32_t slot = 0; slot < distinct->capacity; slot++)
        if (table[slot] != 0)
            found->numbers[found->count++] = table[slot];
    sort_keys(found->numbers, NULL, found->count);
    found->count = (int32_t)unique_keys(found->numbers, found->count);
    if (found->count > distinct->limit)
        found->count = -1;
}

void store_distinct_values(Store *store, const Field *fields, int32_t field_count, int32_t limit,
                           const uint8_t *skipped, DistinctValues *found)
{
    DeviceGroup *group = store->pages.group;
    DistinctTable distinct = {.field_count = field_count, .capacity = 4, .limit = limit};
    while (distinct.capacity < 4 * limit)
        distinct.capacity *= 2;

    const int64_t bytes = field_count * (distinct.capacity + INT64_C(1)) * 8;
    uint64_t *tables = memory_allocate(bytes, 1);

    memset(found, 0, (size_t)field_count * sizeof *found);
    FOR_SHARDS (shard, group) {
        Buffers buffers = {0};
        distinct.fields =
            group_upload(group, &buffers, shard, fields, field_count * (int64_t)sizeof(Field));
        distinct.tables = group_allocate_zeroed(group, &buffers, shard, bytes);
        const uint8_t *shard_skipped = group_upload_rows(group, &buffers, shard, skipped, 1);

        FOR_PAGES (page, page_list_of(&store->pages, shard)) {
            distinct.skipped = shard_skipped ? shard_skipped + page->first_row : NULL;
            group->backend->find_distinct(shard->device, pages_fetch(&store->pages, shard, page),
                                          distinct);
        }
        group->backend->copy(shard->device, tables, distinct.tables, bytes);
        group_release(group, &buffers);

        for (int64_t field = 0; field < field_count; field++)
            merge_distinct(&found[field], tables + field * (distinct.capacity + 1), &distinct);
    }
    memory_release(tables);
}

/*
 * Raw rows and bins together would be the job's peak of memory. So pages in the device's own memory
 * are binned into small pieces and freed, until that has made room for the columns.
 */
static uint8_t **bin_into_pieces(Store *store, DeviceShard *shard, const BinRule *rules,
                                 int32_t rule_count, Buffers *scratch)
{
    DeviceGroup *group = store->pages.group;
    PageList *list = page_list_of(&store->pages, shard);
    const int64_t needed = column_bytes(shard, &shard->data.bins);
    uint8_t **pieces = ALLOCATE(uint8_t *, list->page_count);
    int64_t freed = 0;

    for (int32_t i = 0; i < list->page_count && rule_count < store->pages.row_bytes; i++) {
        Page *page = &list->pages[i];
        const int64_t bytes = (int64_t)rule_count * page->rows.count;

        if (freed >= needed && group_has_room(group, shard, needed))
            break;
        if (page->tier != store->pages.home || !group_has_room(group, shard, 2 * bytes))
            continue;
        pieces[i] = group_allocate(group, scratch, shard, bytes);
        group->backend->bin_rows(shard->device, page->rows, rules, rule_count, pieces[i],
                                 page->rows.count);
        pages_free(&store->pages, page);
        freed += (int64_t)page->rows.count * store->pages.row_bytes;
    }
    return pieces;
}

static void bin_pages(Store *store, DeviceShard *shard, const BinRule *rules, int32_t rule_count)
{
    DeviceGroup *group = store->pages.group;
    PageList *list = page_list_of(&store->pages, shard);
    Buffers scratch = {0};

    rules = group_upload(group, &scratch, shard, rules, rule_count * (int64_t)sizeof(BinRule));
    uint8_t **pieces = bin_into_pieces(store, shard, rules, rule_count, &scratch);

    if (group->backend->computes_on_host ||
        !group_has_room(group, shard, column_bytes(shard, &shard->data.bins)))
        pages_make_host_room(&store->pages,
                             column_bytes(shard, &shard->data.bins) + BOOKKEEPING_BYTES, true);
    shard->shared_bins.bins = &shard->data.bins;
    group_allocate_bin_columns(group, shard, &shard->shared_bins);
    for (int32_t i = 0; i < list->page_count; i++) {
        Page *page = &list->pages[i];
        if (pieces[i]) {
            group->backend->copy_lines(shard->device, shard->data.bins.columns + page->first_row,
                                       shard->data.rows, pieces[i], page->rows.count, rule_count);
            continue;
        }
        const RawRows rows = pages_fetch(&store->pages, shard, page);
        group->backend->bin_rows(shard->device, rows, rules, rule_count,
                                 shard->data.bins.columns + page->first_row, shard->data.rows);
    }
    FOR_PAGES (page, list)
        pages_free(&store->pages, page);
    group_release(group, &scratch);
    memory_release(pieces);
}

void store_bin(Store *store, const BinRule *rules, int32_t rule_count)
{
    FOR_SHARDS (shard, store->pages.group)
        bin_pages(store, shard, rules, rule_count);
}
