/* Preloaded behind the shim, this makes cudnnCreate wait for a line before it takes any memory. */
#include "tests/sim/libs/api.h"

#include <dlfcn.h>
#include <stdio.h>

__attribute__((visibility("default"))) cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    puts("creating");
    fflush(stdout);
    for (int c = 0; c != '\n' && c != EOF;)
        c = getchar();
    return ((__typeof__(&cudnnCreate))dlsym(RTLD_NEXT, "cudnnCreate"))(handle);
}
