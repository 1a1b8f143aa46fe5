#include "shim/ctl/cards.h"

#include "shim/base/driver.h"
#include "shim/base/settings.h"
#include "shim/base/text.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

static void print_card(CUdevice device)
{
    size_t total = 0;
    char name[96] = "";
    CUuuid uuid = {0};
    driver.device_total(&total, device);
    driver.device_name(name, sizeof name - 1, device);
    driver_device_uuid(&uuid, device);

    struct text json = TEXT_ON_STACK(sizeof name * TEXT_JSON_GROWTH);
    text_add_json(&json, name);
    printf("%s\n{\"ordinal\": %d, \"name\": %s, \"total\": %zu, \"need\": %" PRIu64
           ", \"uuid\": \"",
           device ? "," : "", device, json.data, total, size_resolve(settings()->need, total, 0));
    for (size_t i = 0; i < sizeof uuid.bytes; i++)
        printf("%02x", (unsigned char)uuid.bytes[i]);
    fputs("\"}", stdout);
}

int cards_print(void)
{
    void *cuda = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL);
    CUresult (*start)(unsigned) = cuda ? dlsym(cuda, "cuInit") : NULL;
    int count = 0;
    CUresult status = start ? start(0) : CUDA_ERROR_NOT_FOUND;
    if (status != CUDA_ERROR_NO_DEVICE && (status != CUDA_SUCCESS || !driver_ready() ||
                                           driver.device_count(&count) != CUDA_SUCCESS)) {
        fputs("NVIDIA's driver cannot be started. `cuheadroom doctor` says why.\n", stderr);
        return 1;
    }
    fputs("[", stdout);
    for (CUdevice device = 0; device < count; device++)
        print_card(device);
    puts("]");
    return 0;
}
