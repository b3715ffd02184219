/*
 * Where the raw rows lie: on their shard's GPU while it has room, then in host memory, then in a
 * temporary file. Wherever a page is, pages_fetch brings it to its device.
 */
#ifndef BONSAI_ENGINE_DATA_PAGES_H
#define BONSAI_ENGINE_DATA_PAGES_H

#include "engine/device/group.h"
#include "engine/support/temp_file.h"

typedef enum Tier {
    TIER_DEVICE,
    TIER_HOST,
    TIER_DISK
} Tier;

typedef struct Page {
    RawRows rows; /* without bytes once it is on disk, or freed */
    int32_t capacity;
    int32_t first_row; /* within its shard */
    Tier tier;
    int64_t offset; /* in the file */
    Buffers memory;
} Page;

/* Room for one page that lies elsewhere. */
typedef struct Window {
    uint8_t *bytes;
    const Page *shows;
} Window;

/* A shard's pages. */
typedef struct PageList {
    Page *pages;
    int32_t page_count;
    int64_t rows;
    Window on_device;
} PageList;

typedef struct PageCache {
    DeviceGroup *group;
    int32_t row_bytes;
    int32_t most_rows; /* of a page */
    Tier home;         /* the memory that the devices compute in */
    Tier farthest;     /* that a page has gone to */
    TempFile file;
    Window on_host;
    Buffers windows;
    PageList lists[MAX_SHARDS];
} PageCache;

void pages_init(PageCache *pages, DeviceGroup *group, int32_t row_bytes,
                const TempSpace *temp_space);
void pages_clear(PageCache *pages);

/* Rows in pinned memory must stay until group_wait. None may be added after the first fetch. */
void pages_append(PageCache *pages, DeviceShard *shard, const uint8_t *rows, int64_t count);

/* The page's rows, for the work that is asked of the shard's device before the next fetch. */
RawRows pages_fetch(PageCache *pages, DeviceShard *shard, const Page *page);

void pages_free(PageCache *pages, Page *page);

/*
 * Moves pages to disk until this much host memory is free, or none is left to move. Reaching
 * temp_file_limit is an error only if the room is `essential`.
 */
void pages_make_host_room(PageCache *pages, int64_t bytes, bool essential);

static inline PageList *page_list_of(PageCache *pages, const DeviceShard *shard)
{
    return &pages->lists[shard - pages->group->shards];
}

#define FOR_PAGES(page, list)                                                               \
    for (Page *page = (list)->pages; (page) && (page) < (list)->pages + (list)->page_count; \
         (page)++)

#endif
