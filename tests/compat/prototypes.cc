// Compiles only if each hook's prototype fits the one in NVIDIA's headers. The shim builds from
// cuda.h alone, so it writes void * and int for types that it cannot name.

// Makes cuda.h declare every form of a call under its own symbol.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <cudaTypedefs.h>

// Keeps out the C++ overloads of the runtime's calls.
#define __CUDA_RUNTIME_H__
#include <cuda_runtime_api.h>

// After the runtime's, as these would take the older copies of its headers that lie beside them.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cudnn.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nccl.h>

#include <type_traits>

#include "shim/hooks/nccl_id.h"

// Whether a value of the real type can travel as ours.
template <class Ours, class Real> constexpr bool fits()
{
    using std::is_same_v;
    if constexpr (is_same_v<const Ours, const Real>)
        return true;
    else if constexpr (std::is_enum_v<Real>)
        return is_same_v<Ours, int> && sizeof(Real) == sizeof(int);
    else if constexpr (is_same_v<Real, ncclUniqueId>)
        return is_same_v<Ours, nccl_id> && sizeof(Real) == sizeof(nccl_id);
    else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Real>)
        return std::is_void_v<std::remove_pointer_t<Ours>> ||
               fits<std::remove_pointer_t<Ours>, std::remove_pointer_t<Real>>();
    else
        return false;
}

template <class Ours, class Real> struct same_call : std::false_type {
};

template <class Status, class... Ours, class RealStatus, class... Real>
struct same_call<Status(Ours...), RealStatus(Real...)> {
    static constexpr bool value = [] {
        if constexpr (sizeof...(Ours) == sizeof...(Real))
            return fits<Status, RealStatus>() && (fits<Ours, Real>() && ...);
        return false;
    }();
};

#define HOOK(symbol, home, kind, ...) \
    static_assert(same_call<STATUS(__VA_ARGS__), decltype(symbol)>::value, #symbol);
#include "shim/hooks/table.def"
