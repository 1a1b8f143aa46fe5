#include "shim/ctl/uuid.h"

#include "shim/share/record.h"

#include <stdlib.h>
#include <string.h>

const char *uuid_parse(const char *text, unsigned char *uuid)
{
    if (strspn(text, "0123456789abcdef") != (size_t)2 * RECORD_UUID_BYTES)
        return NULL;
    for (size_t i = 0; i < RECORD_UUID_BYTES; i++, text += 2)
        uuid[i] = (unsigned char)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
    return text;
}
