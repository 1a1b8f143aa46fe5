#include "tests/sim/driver/module.h"

#include "tests/sim/driver/context.h"
#include "tests/sim/driver/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct variable {
    const char *name; /* in the module's text, up to a bracket */
    struct block *block;
    struct variable *next;
};

char *module_ptx(const void *image)
{
    /* ELF files and both kinds of fat binary have a byte that is not text among their first four.
     */
    const unsigned char *start = image;
    for (int i = 0; i < 4; i++)
        if (start[i] > '~' || (start[i] < ' ' && !isspace(start[i])))
            return NULL;
    return strstr(image, ".entry ") ? strdup(image) : NULL;
}

CUresult module_read_file(const char *path, char **ptx)
{
    REQUIRE(path);
    FILE *file = fopen(path, "re");
    if (!file)
        return CUDA_ERROR_FILE_NOT_FOUND;
    char *text = NULL;
    size_t capacity = 0;
    bool read = getdelim(&text, &capacity, '\0', file) > 0;
    *ptx = read ? module_ptx(text) : NULL;
    free(text);
    fclose(file);
    return read ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

static bool starts_with(const char *text, const char *name, char terminator)
{
    size_t length = strlen(name);
    return !strncmp(text, name, length) &&
           (text[length] == terminator || isspace((unsigned char)text[length]));
}

static const char *find_entry(const char *ptx, const char *name)
{
    while ((ptx = strstr(ptx, ".entry ")) && !starts_with(ptx += strlen(".entry "), name, '('))
        continue;
    return ptx;
}

bool module_has_kernel(const char *ptx, const char *name)
{
    return !ptx || find_entry(ptx, name);
}

/* Finds the next "SPACE .align N .b8 NAME[BYTES]". Returns where the name starts, or NULL. */
static const char *next_array(const char *text, const char *space, size_t *bytes)
{
    while ((text = strstr(text, space))) {
        text += strlen(space);
        int name = 0, size = 0;
        sscanf(text, " .align %*[0-9] .b8 %n%*[^[;][%n", &name, &size);
        if (size && (*bytes = strtoull(text + size, NULL, 10)))
            return text + name;
    }
    return NULL;
}

static void end_module(void *object)
{
    CUmodule module = object;
    if (module->library)
        library_forget(module);
    CUfunction function, next_function;
    LL_FOREACH_SAFE(module->functions, function, next_function) {
        free(function->name);
        object_destroy(function);
    }
    struct variable *variable, *next_variable;
    LL_FOREACH_SAFE(module->variables, variable, next_variable) {
        memory_end(variable->block);
        free(variable);
    }
    free(module->ptx);
}

static CUresult load_variables(CUmodule module)
{
    size_t bytes;
    for (const char *at = module->ptx; at && (at = next_array(at, ".global", &bytes));) {
        struct block *block;
        TRY(memory_new(module->object.context, BLOCK_GLOBAL, bytes, memory_rounded(bytes), &block));
        struct variable *variable = sim_alloc(sizeof *variable);
        *variable = (struct variable){at, block, module->variables};
        module->variables = variable;
    }
    return CUDA_SUCCESS;
}

CUresult module_load(CUcontext context, const char *ptx, CUmodule *result)
{
    REQUIRE(result);
    CUmodule module = object_new(OBJECT_MODULE, sizeof *module, context->owner, config.module);
    if (!module)
        return CUDA_ERROR_OUT_OF_MEMORY;
    module->object.end = end_module;
    module->ptx = ptx ? strdup(ptx) : NULL;
    CUresult status = load_variables(module);
    if (status == CUDA_SUCCESS)
        *result = module;
    else
        object_destroy(module);
    return status;
}

static void read_entry(CUfunction function, const char *entry)
{
    static const struct {
        const char *name;
        enum behaviour behaviour;
    } known[] = {{"increment", DOES_INCREMENT},
                 {"hungry", DOES_INCREMENT},
                 {"fill", DOES_FILL},
                 {"wait_for", DOES_WAIT_FOR}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (!strcmp(function->name, known[i].name))
            function->behaviour = known[i].behaviour;
    size_t bytes;
    const char *array = next_array(entry, ".local", &bytes), *end = strstr(entry, ".entry ");
    if (array && (!end || array < end))
        function->local = bytes;
}

CUresult module_function(CUmodule module, const char *name, CUfunction *result)
{
    REQUIRE(name && result);
    CUfunction function = module->functions;
    while (function && strcmp(function->name, name) != 0)
        function = function->next;
    if (!function) {
        if (!module_has_kernel(module->ptx, name))
            return CUDA_ERROR_NOT_FOUND;
        /* It comes after its module in the context's list, so the module ends it. */
        function = object_new(OBJECT_FUNCTION, sizeof *function, module->object.context, 0);
        function->name = strdup(name);
        function->module = module;
        if (module->ptx)
            read_entry(function, find_entry(module->ptx, name));
        LL_PREPEND(module->functions, function);
    }
    *result = function;
    return CUDA_SUCCESS;
}

CUresult module_variable(CUmodule module, const char *name, CUdeviceptr *address, size_t *bytes)
{
    REQUIRE(name);
    const struct variable *variable = module->variables;
    while (variable && !starts_with(variable->name, name, '['))
        variable = variable->next;
    if (!variable)
        return CUDA_ERROR_NOT_FOUND;
    if (address)
        *address = variable->block->base;
    if (bytes)
        *bytes = variable->block->size;
    return CUDA_SUCCESS;
}

static CUresult load_and_free(CUcontext context, char *ptx, CUmodule *module)
{
    CUresult status = module_load(context, ptx, module);
    free(ptx);
    return status;
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    ENTER(cuModuleLoad, NEEDS_CONTEXT);
    char *ptx;
    TRY(module_read_file(path, &ptx));
    return load_and_free(call.context, ptx, module);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    ENTER(cuModuleLoadDataEx, NEEDS_CONTEXT);
    REQUIRE(image && (!count || (options && values)));
    return load_and_free(call.context, module_ptx(image), module);
}

CUresult cuModuleUnload(CUmodule module)
{
    ENTER(cuModuleUnload, NEEDS_CONTEXT);
    return object_release(module, OBJECT_MODULE);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER(cuModuleGetFunction, NEEDS_CONTEXT);
    TRY(object_check(module, OBJECT_MODULE));
    return module_function(module, name, function);
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module,
                              const char *name)
{
    ENTER(cuModuleGetGlobal_v2, NEEDS_CONTEXT);
    TRY(object_check(module, OBJECT_MODULE));
    return module_variable(module, name, address, bytes);
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    ENTER(cuModuleGetLoadingMode, NEEDS_INIT);
    REQUIRE(mode);
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

/* The linker's output is its last PTX input, or an image without text. */
struct CUlinkState_st {
    struct object object;
    char *ptx;
};

static void end_linker(void *linker)
{
    free(((CUlinkState)linker)->ptx);
}

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *linker)
{
    ENTER(cuLinkCreate_v2, NEEDS_CONTEXT);
    REQUIRE(linker && (!count || (options && values)));
    *linker = object_new(OBJECT_LINKER, sizeof **linker, call.context, 0);
    (*linker)->object.end = end_linker;
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData_v2(CUlinkState linker, CUjitInputType type, void *data, size_t size,
                          const char *name, unsigned count, CUjit_option *options, void **values)
{
    ENTER(cuLinkAddData_v2, NEEDS_CONTEXT);
    (void)name;
    TRY(object_check(linker, OBJECT_LINKER));
    REQUIRE(data && (!count || (options && values)));
    if (type == CU_JIT_INPUT_PTX) {
        free(linker->ptx);
        linker->ptx = strndup(data, size);
    }
    return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState linker, void **image, size_t *size)
{
    static char binary[] = "\177ELF";
    ENTER(cuLinkComplete, NEEDS_CONTEXT);
    TRY(object_check(linker, OBJECT_LINKER));
    REQUIRE(image);
    *image = linker->ptx ? linker->ptx : binary;
    if (size)
        *size = strlen(*image) + 1;
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState linker)
{
    ENTER(cuLinkDestroy, NEEDS_LOCK);
    return object_release(linker, OBJECT_LINKER);
}
