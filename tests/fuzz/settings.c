/* libFuzzer's entry point for the parsers of the variables and of the settings file.
 * PROPERTIES names the function that checks one of them. */
#include "tests/unit/settings_properties.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *broken = PROPERTIES((const char *)data, size);
    if (broken) {
        fprintf(stderr, "broken: %s\n", broken);
        abort();
    }
    return 0;
}
