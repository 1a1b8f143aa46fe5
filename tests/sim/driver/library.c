/* Libraries. One belongs to no context, and becomes a module in each at its first use there. */
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/module.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct CUkern_st {
    struct object object;
    char *name;
    CUlibrary library;
    CUkernel next;
};

struct CUlib_st {
    struct object object;
    char *ptx;
    CUkernel kernels;
    CUmodule modules;
};

void library_forget(CUmodule module)
{
    LL_DELETE(module->library->modules, module);
}

static void end_library(void *object)
{
    CUlibrary library = object;
    while (library->modules)
        object_destroy(library->modules);
    CUkernel kernel, next;
    LL_FOREACH_SAFE(library->kernels, kernel, next) {
        free(kernel->name);
        object_destroy(kernel);
    }
    free(library->ptx);
}

static CUlibrary library_new(char *ptx)
{
    CUlibrary library = object_new(OBJECT_LIBRARY, sizeof *library, NULL, 0);
    library->object.end = end_library;
    library->ptx = ptx;
    return library;
}

static CUresult module_in(CUcontext context, CUlibrary library, CUmodule *result)
{
    TRY(object_check(library, OBJECT_LIBRARY));
    REQUIRE(result);
    CUmodule module = library->modules;
    while (module && module->object.context != context->owner)
        module = module->next;
    if (!module) {
        TRY(module_load(context, library->ptx, &module));
        module->library = library;
        LL_PREPEND(library->modules, module);
    }
    *result = module;
    return CUDA_SUCCESS;
}

CUresult library_resolve(CUcontext context, CUfunction *function)
{
    if (object_check(*function, OBJECT_KERNEL) != CUDA_SUCCESS)
        return object_check(*function, OBJECT_FUNCTION);
    CUkernel kernel = (CUkernel)*function;
    CUmodule module;
    TRY(module_in(context, kernel->library, &module));
    return module_function(module, kernel->name, function);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count)
{
    ENTER(cuLibraryLoadData, NEEDS_LOCK);
    REQUIRE(library && image);
    REQUIRE((!jit_count || (jit_options && jit_values)) && (!count || (options && values)));
    *library = library_new(module_ptx(image));
    return CUDA_SUCCESS;
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options,
                               void **values, unsigned count)
{
    ENTER(cuLibraryLoadFromFile, NEEDS_LOCK);
    REQUIRE(library);
    REQUIRE((!jit_count || (jit_options && jit_values)) && (!count || (options && values)));
    char *ptx;
    TRY(module_read_file(path, &ptx));
    *library = library_new(ptx);
    return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library)
{
    ENTER(cuLibraryUnload, NEEDS_LOCK);
    return object_release(library, OBJECT_LIBRARY);
}

CUresult cuLibraryGetKernel(CUkernel *result, CUlibrary library, const char *name)
{
    ENTER(cuLibraryGetKernel, NEEDS_LOCK);
    TRY(object_check(library, OBJECT_LIBRARY));
    REQUIRE(result && name);
    if (!module_has_kernel(library->ptx, name))
        return CUDA_ERROR_NOT_FOUND;
    CUkernel kernel = library->kernels;
    while (kernel && strcmp(kernel->name, name) != 0)
        kernel = kernel->next;
    if (!kernel) {
        kernel = object_new(OBJECT_KERNEL, sizeof *kernel, NULL, 0);
        kernel->name = strdup(name);
        kernel->library = library;
        LL_PREPEND(library->kernels, kernel);
    }
    *result = kernel;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    ENTER(cuLibraryGetModule, NEEDS_CONTEXT);
    return module_in(call.context, library, module);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *bytes, CUlibrary library,
                            const char *name)
{
    ENTER(cuLibraryGetGlobal, NEEDS_CONTEXT);
    CUmodule module;
    TRY(module_in(call.context, library, &module));
    return module_variable(module, name, address, bytes);
}

CUresult cuKernelGetFunction(CUfunction *result, CUkernel kernel)
{
    ENTER(cuKernelGetFunction, NEEDS_CONTEXT);
    TRY(object_check(kernel, OBJECT_KERNEL));
    REQUIRE(result);
    CUfunction function = (CUfunction)kernel;
    TRY(library_resolve(call.context, &function));
    *result = function;
    return CUDA_SUCCESS;
}
