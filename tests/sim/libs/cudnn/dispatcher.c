/* libcudnn.so.9, which like the real one only finds each call in a sub-library, by dlsym. A shim
 * that answers that dlsym with its own hook recurses for ever. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>

/* CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED; api.h would contradict the one signature below. */
enum { LOADING_FAILED = 1008 };

/* Every argument is an integer or a pointer, so one signature, as long as the longest, forwards
 * them all on both ABIs. The callee ignores the words that the caller never passed. */
#define SIX(type, p) type p##0, type p##1, type p##2, type p##3, type p##4, type p##5
#define WORDS(type) SIX(type, a), SIX(type, b), SIX(type, c)

static void *sub_library;

static void load(void)
{
    sub_library = dlopen("libcudnn_graph.so.9", RTLD_LAZY | RTLD_LOCAL);
}

static void *find(void *_Atomic *found, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!*found && sub_library)
        *found = dlsym(sub_library, name);
    return *found;
}

#define DISPATCH(name)                                                      \
    __attribute__((visibility("default"))) uintptr_t name(WORDS(uintptr_t)) \
    {                                                                       \
        static void *_Atomic found;                                         \
        uintptr_t (*call)(WORDS(uintptr_t)) = find(&found, #name);          \
        return call ? call(WORDS()) : LOADING_FAILED;                       \
    }

DISPATCH(cudnnGetVersion)
DISPATCH(cudnnGetCudartVersion)
DISPATCH(cudnnGetProperty)
DISPATCH(cudnnGetErrorString)
DISPATCH(cudnnGetLastErrorString)
DISPATCH(cudnnCreate)
DISPATCH(cudnnDestroy)
DISPATCH(cudnnSetStream)
DISPATCH(cudnnGetStream)
DISPATCH(cudnnCreateTensorDescriptor)
DISPATCH(cudnnDestroyTensorDescriptor)
DISPATCH(cudnnSetTensor4dDescriptor)
DISPATCH(cudnnSetTensorNdDescriptor)
DISPATCH(cudnnGetTensorNdDescriptor)
DISPATCH(cudnnCreateFilterDescriptor)
DISPATCH(cudnnDestroyFilterDescriptor)
DISPATCH(cudnnSetFilter4dDescriptor)
DISPATCH(cudnnSetFilterNdDescriptor)
DISPATCH(cudnnGetFilterNdDescriptor)
DISPATCH(cudnnCreateConvolutionDescriptor)
DISPATCH(cudnnDestroyConvolutionDescriptor)
DISPATCH(cudnnSetConvolution2dDescriptor)
DISPATCH(cudnnSetConvolutionNdDescriptor)
DISPATCH(cudnnGetConvolutionNdDescriptor)
DISPATCH(cudnnSetConvolutionGroupCount)
DISPATCH(cudnnGetConvolutionGroupCount)
DISPATCH(cudnnGetConvolutionForwardWorkspaceSize)
DISPATCH(cudnnGetConvolutionBackwardDataWorkspaceSize)
DISPATCH(cudnnGetConvolutionBackwardFilterWorkspaceSize)
DISPATCH(cudnnFindConvolutionForwardAlgorithm)
DISPATCH(cudnnConvolutionForward)
DISPATCH(cudnnConvolutionBackwardData)
DISPATCH(cudnnConvolutionBackwardFilter)
DISPATCH(cudnnConvolutionBackwardBias)
DISPATCH(cudnnConvolutionBiasActivationForward)
DISPATCH(cudnnBackendCreateDescriptor)
DISPATCH(cudnnBackendDestroyDescriptor)
DISPATCH(cudnnBackendSetAttribute)
DISPATCH(cudnnBackendGetAttribute)
DISPATCH(cudnnBackendFinalize)
DISPATCH(cudnnBackendExecute)
