/* Prints how many files this thread opens while a size warms up, and then while it is reused. */
#include "tests/jobs/common/card.h"
#include "tests/jobs/common/memory.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local unsigned opens;

__attribute__((visibility("default"))) int openat(int parent, const char *name, int flags, int mode)
{
    opens++;
    return (int)syscall(SYS_openat, parent, name, flags, mode);
}

int main(void)
{
    card_use(0);
    memory_churn(4 * MIB);
    unsigned cold = opens;
    for (int i = 0; i < 1000; i++)
        RUNTIME(cudaFree, memory_get(4 * MIB));
    printf("%u %u\n", cold, opens - cold);
    return 0;
}
