/* A plug-in linked with one stub, as a Python extension is with its wheel's copy of a library. */
#include "tests/loader/describe.h"

int FUNCTION(void **result, size_t size);

EXPORT int linked_call(void **result, size_t size)
{
    volatile int status = FUNCTION(result, size);
    return status;
}

/* Optimised to a jump, which leaves the plug-in's caller as the return address. */
EXPORT int tail_call(void **result, size_t size)
{
    return FUNCTION(result, size);
}
