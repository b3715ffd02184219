/* Models hold UTF-8, whatever the database's encoding is. */
#ifndef BONSAI_COMMON_UTF8_H
#define BONSAI_COMMON_UTF8_H

#include <stddef.h>

/* Not terminated. */
typedef struct Utf8Text {
    const char *bytes;
    size_t length;
} Utf8Text;

/* Each returns its argument where no conversion is needed, and otherwise a palloc'd copy. */
Utf8Text utf8_from_server(const char *bytes, size_t length);
const char *utf8_string_from_server(const char *string);
const char *utf8_string_to_server(const char *string);

/* Without trailing blanks, as a cast from char(n) to text leaves it. */
Utf8Text utf8_without_padding(Utf8Text text);

#endif
