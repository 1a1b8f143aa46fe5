#include "tests/frameworks/stack/stub.h"

int nvmlInit_v2(void);

/* PyTorch still asks for the first version, through ctypes. */
__attribute__((visibility("default"))) int nvmlInit(void)
{
    return nvmlInit_v2();
}
