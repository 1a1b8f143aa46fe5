/*
 * Modules and their kernels. All of this needs the lock.
 *
 * PTX is read for its entry names and for the sizes of its .global and .local arrays. Any other
 * image has every kernel that is asked for, and they do nothing.
 */
#pragma once

#include "tests/sim/driver/object.h"

/* Those of tests/jobs/common/kernels.h. */
enum behaviour { DOES_NOTHING, DOES_INCREMENT, DOES_FILL, DOES_WAIT_FOR };

struct CUfunc_st {
    struct object object;
    char *name;
    CUmodule module;
    enum behaviour behaviour;
    size_t local; /* bytes for each thread */
    bool loaded;  /* CUSIM_LAUNCH has been paid */
    CUfunction next;
};

struct CUmod_st {
    struct object object;
    char *ptx; /* NULL for any other image */
    CUfunction functions;
    struct variable *variables;
    CUlibrary library; /* that it was loaded for, or NULL */
    CUmodule next;     /* of that library */
};

/* A copy of the image if it is PTX with kernels, else NULL. */
char *module_ptx(const void *image);
CUresult module_read_file(const char *path, char **ptx);
bool module_has_kernel(const char *ptx, const char *name);

CUresult module_load(CUcontext context, const char *ptx, CUmodule *module);
CUresult module_function(CUmodule module, const char *name, CUfunction *function);
CUresult module_variable(CUmodule module, const char *name, CUdeviceptr *address, size_t *bytes);

/* library.c */

/* Checks a function. A library's kernel is accepted too, and is loaded into the context. */
CUresult library_resolve(CUcontext context, CUfunction *function);
void library_forget(CUmodule module);
