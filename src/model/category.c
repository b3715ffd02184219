#include "model/category.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t category_key(const char *text, size_t length)
{
    const uint64_t key = XXH3_64bits(text, length);
    return key == CATEGORY_MISSING ? 1 : key;
}
