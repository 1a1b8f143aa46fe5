/* For the bodies that only frameworks need. These see NVIDIA's own headers, from the wheels. */
#pragma once

#define API_CHECK
#include "tests/fixtures/sim/libs/library.h"

#include "tests/frameworks/stack/stub.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* For the libraries' GetProperty calls, which frameworks check against what they were built with.
 */
static inline int version_part(libraryPropertyType type, int major, int minor, int patch)
{
    return type == MAJOR_VERSION ? major : type == MINOR_VERSION ? minor : patch;
}
