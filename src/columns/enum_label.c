#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "columns/enum_label.h"

#define CACHED_LABELS 512

typedef struct CachedLabel {
    Oid value;
    uint32 length;
    char bytes[NAMEDATALEN * MAX_CONVERSION_GROWTH];
} CachedLabel;

static CachedLabel *labels;

static void forget_labels(Datum argument, int cache, uint32 hash)
{
    for (int i = 0; i < CACHED_LABELS; i++)
        labels[i].value = InvalidOid;
}

Utf8Text enum_label(Oid value)
{
    if (unlikely(labels == NULL)) {
        labels = MemoryContextAllocZero(TopMemoryContext, CACHED_LABELS * sizeof *labels);
        CacheRegisterSyscacheCallback(ENUMOID, forget_labels, (Datum)0);
    }

    /* The values of one type mostly have consecutive even OIDs. */
    CachedLabel *label = &labels[value / 2 % CACHED_LABELS];
    if (unlikely(label->value != value)) {
        const char *name = DatumGetCString(DirectFunctionCall1(enum_out, ObjectIdGetDatum(value)));
        const Utf8Text converted = utf8_from_server(name, strlen(name));

        memcpy(label->bytes, converted.bytes, converted.length);
        label->length = converted.length;
        label->value = value;
    }
    return (Utf8Text){label->bytes, label->length};
}
