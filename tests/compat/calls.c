/* Linked with one of NVIDIA's real libraries; prints what its calls answer. It declares them
 * itself, so that the same source links with every version. */
#include <stddef.h>
#include <stdio.h>

#define SHOW(call) printf("%s = %ld\n", #call, (long)(call))

#ifdef CUDNN

size_t cudnnGetVersion(void);
int cudnnCreate(void **handle);
int cudnnCreateTensorDescriptor(void **tensor);
int cudnnSetTensor4dDescriptor(void *tensor, int format, int type, int n, int c, int h, int w);
int cudnnGetTensorSizeInBytes(void *tensor, size_t *size);
int cudnnBackendExecute(void *handle, void *plan, void *arguments);

int main(void)
{
    void *handle = NULL;
    void *tensor = NULL;
    size_t size = 0;
    SHOW(cudnnGetVersion());
    SHOW(cudnnCreate(&handle));
    SHOW(cudnnCreate(&handle));
    SHOW(cudnnCreateTensorDescriptor(&tensor));
    SHOW(cudnnSetTensor4dDescriptor(tensor, 0, 0, 2, 3, 4, 5));
    SHOW(cudnnGetTensorSizeInBytes(tensor, &size));
    SHOW(size);
    SHOW(cudnnBackendExecute(NULL, NULL, NULL));
    return 0;
}

#else

int cudaRuntimeGetVersion(int *version);
int cudaMalloc(void **pointer, size_t size);
int cudaFree(void *pointer);
int cudaGetLastError(void);

int main(void)
{
    void *pointer = NULL;
    int version = 0;
    SHOW(cudaMalloc(&pointer, 1024));
    SHOW(cudaGetLastError());
    SHOW(cudaFree(pointer));
    SHOW(cudaMalloc(NULL, 0));
    SHOW(cudaRuntimeGetVersion(&version));
    SHOW(version);
    return 0;
}

#endif
