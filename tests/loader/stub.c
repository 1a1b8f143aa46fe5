/* The least that can pass for one of NVIDIA's libraries: FUNCTION says which file it is in. */
#include "tests/loader/describe.h"

static const char here;

EXPORT int FUNCTION(void **result)
{
    printf("reached %s\n", object_of(&here));
    *result = NULL;
    return 0;
}
