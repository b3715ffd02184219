/*
 * A shard's raw rows are a list of pages, since their number is unknown until the scan ends. A new
 * page goes to the nearest memory that has room for it and a few more. When host memory runs short,
 * whole pages are written to a temporary file. A page that is not where its device computes is read
 * through a window: one page's worth of memory, which shows one at a time.
 */
#include "engine/data/pages.h"

#include "engine/support/memory.h"

/* The row count is unknown until the scan ends, so each page is as large as all before it. */
#define LEAST_PAGE_BYTES MEGABYTE
#define MOST_PAGE_BYTES (256 * MEGABYTE)

/* Each kind of memory has room for at least this many pages, and is left a few pages' room. */
#define PAGES_IN_A_BUDGET 16
#define SPARE_PAGES 4

static int64_t bytes_of(const PageCache *pages, int64_t rows)
{
    return rows * pages->row_bytes;
}

void pages_init(PageCache *pages, DeviceGroup *group, int32_t row_bytes,
                const TempSpace *temp_space)
{
    const Tier home = group->backend->computes_on_host ? TIER_HOST : TIER_DEVICE;
    int64_t budget = memory_available();

    FOR_SHARDS (shard, group)
        budget = LESSER(budget, group->backend->available(shard->device));

    const int64_t bytes = LESSER(budget / PAGES_IN_A_BUDGET, MOST_PAGE_BYTES);
    *pages = (PageCache){.group = group,
                         .row_bytes = row_bytes,
                         .most_rows = (int32_t)GREATER(bytes / row_bytes, 1),
                         .home = home,
                         .farthest = home,
                         .file = temp_file_in(temp_space)};
}

void pages_free(PageCache *pages, Page *page)
{
    group_release(pages->group, &page->memory);
    page->rows.bytes = NULL;
}

void pages_clear(PageCache *pages)
{
    FOR_SHARDS (shard, pages->group) {
        FOR_PAGES (page, page_list_of(pages, shard))
            pages_free(pages, page);
        memory_release(page_list_of(pages, shard)->pages);
    }
    group_release(pages->group, &pages->windows);
    temp_file_close(&pages->file);
}

/* The fullest page, since a page on disk takes no more rows and its spare room would be lost. */
static Page *next_for_disk(PageCache *pages)
{
    Page *best = NULL;

    FOR_SHARDS (shard, pages->group)
        FOR_PAGES (page, page_list_of(pages, shard))
            if (page->tier == TIER_HOST && page->rows.bytes &&
                (!best || page->rows.count > best->rows.count))
                best = page;
    return best;
}

void pages_make_host_room(PageCache *pages, int64_t bytes, bool essential)
{
    for (;;) {
        const bool owes_window = pages->farthest == TIER_DISK && !pages->on_host.bytes;
        if (memory_available() >= bytes + (owes_window ? bytes_of(pages, pages->most_rows) : 0))
            return;

        Page *page = next_for_disk(pages);
        const int64_t size = page ? bytes_of(pages, page->rows.count) : 0;
        if (!page || !(essential || temp_file_may_grow(&pages->file, size)))
            return;
        page->offset = temp_file_append(&pages->file, page->rows.bytes, size);
        page->capacity = page->rows.count;
        pages->farthest = page->tier = TIER_DISK;
        pages_free(pages, page);
    }
}

static Page *open_page(PageCache *pages, DeviceShard *shard)
{
    DeviceGroup *group = pages->group;
    PageList *list = page_list_of(pages, shard);
    Page *last = list->page_count > 0 ? &list->pages[list->page_count - 1] : NULL;
    if (last && last->rows.count < last->capacity)
        return last;

    const int64_t wanted = GREATER(list->rows, CEIL_DIV(LEAST_PAGE_BYTES, pages->row_bytes));
    Page page = {.rows.row_bytes = pages->row_bytes,
                 .capacity = (int32_t)LESSER(wanted, pages->most_rows),
                 .first_row = (int32_t)list->rows,
                 .tier = TIER_HOST};
    const int64_t bytes = bytes_of(pages, page.capacity);
    const int64_t with_spare = bytes + SPARE_PAGES * bytes_of(pages, pages->most_rows);

    if (pages->home == TIER_DEVICE && group->backend->available(shard->device) >= with_spare) {
        page.tier = TIER_DEVICE;
        page.rows.bytes = group_allocate(group, &page.memory, shard, bytes);
    } else {
        pages_make_host_room(pages, with_spare, false);
        pages_make_host_room(pages, 2 * bytes, true);
        page.rows.bytes = group_allocate_pinned(group, &page.memory, bytes);
    }
    pages->farthest = GREATER(pages->farthest, page.tier);
    RESERVE(list->pages, list->page_count + 1);
    list->pages[list->page_count] = page;
    return &list->pages[list->page_count++];
}

void pages_append(PageCache *pages, DeviceShard *shard, const uint8_t *rows, int64_t count)
{
    while (count > 0) {
        Page *page = open_page(pages, shard);
        const int64_t taken = LESSER(count, page->capacity - page->rows.count);
        const int64_t bytes = bytes_of(pages, taken);
        uint8_t *place = page->rows.bytes + bytes_of(pages, page->rows.count);

        if (page->tier == TIER_DEVICE)
            pages->group->backend->copy(shard->device, place, rows, bytes);
        else
            memcpy(place, rows, (size_t)bytes);
        page->rows.count += (int32_t)taken;
        page_list_of(pages, shard)->rows += taken;
        rows += bytes;
        count -= taken;
    }
}

static uint8_t *fetch_to_host(PageCache *pages, const Page *page)
{
    Window *window = &pages->on_host;
    if (page->tier == TIER_HOST)
        return page->rows.bytes;

    if (!window->bytes)
        window->bytes =
            group_allocate_pinned(pages->group, &pages->windows, bytes_of(pages, pages->most_rows));
    if (window->shows != page) {
        /* A device may still be copying from it. */
        group_wait(pages->group);
        temp_file_read(&pages->file, page->offset, window->bytes,
                       bytes_of(pages, page->rows.count));
    }
    window->shows = page;
    return window->bytes;
}

static uint8_t *fetch_to_device(PageCache *pages, DeviceShard *shard, const Page *page)
{
    Window *window = &page_list_of(pages, shard)->on_device;
    if (page->tier == TIER_DEVICE)
        return page->rows.bytes;

    if (!window->bytes)
        window->bytes =
            group_allocate(pages->group, &pages->windows, shard, bytes_of(pages, pages->most_rows));
    if (window->shows != page)
        pages->group->backend->copy(shard->device, window->bytes, fetch_to_host(pages, page),
                                    bytes_of(pages, page->rows.count));
    window->shows = page;
    return window->bytes;
}

RawRows pages_fetch(PageCache *pages, DeviceShard *shard, const Page *page)
{
    RawRows rows = page->rows;

    rows.bytes =
        pages->home == TIER_HOST ? fetch_to_host(pages, page) : fetch_to_device(pages, shard, page);
    return rows;
}
