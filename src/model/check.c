#include "model/check.h"

bool is_utf8(const char *text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};

    for (const uint8_t *next = (const uint8_t *)text; next != NULL && *next != 0;) {
        const uint32_t lead = *next++;
        const int more = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
        uint32_t point = lead & (0x7fU >> more);

        if ((lead & 0xc0) == 0x80)
            return false;
        for (int i = 0; i < more; i++) {
            if ((*next & 0xc0) != 0x80)
                return false;
            point = point << 6 | (*next++ & 0x3fU);
        }
        if (point < least[more] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
            return false;
    }
    return true;
}
