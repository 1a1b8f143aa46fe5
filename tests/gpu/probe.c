/* Says what card 0 is and whether it may be filled, without making a context on it.
 *
 *   probe           prints the card's name and size. Exits with 0 if no compute process is using
 * it, with 3 if one is, and otherwise says on stderr why there is no answer. probe LIBRARY   prints
 * the version of "driver", "runtime", "cublas", "cudnn" or "nccl". */
#include "tests/fixtures/jobs/common/card.h"
#include "tests/fixtures/sim/libs/api.h"

#include <stdio.h>
#include <string.h>

enum { CARD_IN_USE = 3 };

static int describe_card(void)
{
    char name[128];
    size_t total = 0;
    CUdevice device = card_numbered(0);
    DRIVER(cuDeviceGetName, name, sizeof name, device);
    DRIVER(cuDeviceTotalMem, &total, device);
    printf("%s, %zu MiB\n", name, total / MIB);
    return card_processes(device) > 0 ? CARD_IN_USE : 0;
}

static void print_version(const char *library)
{
    int version = 0;
    if (strcmp(library, "driver") == 0) {
        DRIVER(cuDriverGetVersion, &version);
        printf("%s (CUDA %d.%d)\n", card_driver_release(), version / 1000, version % 1000 / 10);
    } else if (strcmp(library, "runtime") == 0) {
        RUNTIME(cudaRuntimeGetVersion, &version);
        printf("%d.%d\n", version / 1000, version % 1000 / 10);
    } else if (strcmp(library, "cublas") == 0) {
        EXPECT(LATE(cublasGetVersion_v2)(NULL, &version) == 0);
        printf("%d.%d\n", version / 10000, version % 10000 / 100);
    } else if (strcmp(library, "cudnn") == 0) {
        int minor = 0;
        EXPECT(LATE(cudnnGetProperty)(MAJOR_VERSION, &version) == 0);
        EXPECT(LATE(cudnnGetProperty)(MINOR_VERSION, &minor) == 0);
        printf("%d.%d\n", version, minor);
    } else if (strcmp(library, "nccl") == 0) {
        EXPECT(LATE(ncclGetVersion)(&version) == 0);
        printf("%d.%d\n", version / 10000, version % 10000 / 100);
    } else {
        job_stop(JOB_MISUSED, "usage: probe [driver|runtime|cublas|cudnn|nccl]");
    }
}

int main(int argc, char **argv)
{
    if (argc == 1)
        return describe_card();
    print_version(argv[1]);
    return 0;
}
