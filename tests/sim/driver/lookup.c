/* Finding entry points and statuses by name. */
#include "tests/sim/driver/entry.h"

#include <string.h>

/* The library is linked with -Bsymbolic, so these are its own functions, never a preloaded one's.
 */
const struct entry_point entry_points[ENTRY_COUNT] = {
#define ENTRY(symbol, version) [ENTRY_##symbol] = {#symbol, version, (void *)(symbol)},
#include "tests/sim/driver/entries.def"
#undef ENTRY
};

static bool has_base_name(const char *symbol, const char *name)
{
    size_t length = strcspn(symbol, "_");
    return !strncmp(symbol, name, length) && !name[length];
}

bool entry_is_named(enum entry entry, const char *name)
{
    const char *symbol = entry_points[entry].symbol;
    return has_base_name(symbol, name) || !strcmp(symbol, name);
}

/* The newest form at or below `version`; among equals, the per-thread one if that is wanted. */
static CUresult find(const char *name, void **function, int version, cuuint64_t flags,
                     CUdriverProcAddressQueryResult *found)
{
    REQUIRE(name && function && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    *function = NULL;
    *found = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    REQUIRE(version <= config.version);
    int best = 0;
    for (enum entry entry = ENTRY_NONE + 1; entry < ENTRY_COUNT; entry++) {
        const struct entry_point *point = &entry_points[entry];
        if (!has_base_name(point->symbol, name) || point->version > config.version)
            continue;
        bool per_thread = strstr(point->symbol, "_pt");
        if (per_thread && flags != CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
            continue;
        int rank = 2 * point->version + per_thread;
        if (point->version <= version && rank > best) {
            best = rank;
            *function = point->function;
        }
        *found = best ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    ENTER(cuGetProcAddress, NEEDS_NOTHING);
    CUdriverProcAddressQueryResult found;
    TRY(find(name, function, version, flags, &found));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *found)
{
    ENTER(cuGetProcAddress_v2, NEEDS_NOTHING);
    CUdriverProcAddressQueryResult unwanted;
    return find(name, function, version, flags, found ? found : &unwanted);
}

/* NVIDIA's runtime stops here. The tables are private, and are not imitated. */
CUresult cuGetExportTable(const void **table, const CUuuid *id)
{
    ENTER(cuGetExportTable, NEEDS_NOTHING);
    REQUIRE(table && id);
    *table = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

#define FAILURE(name, text)                          \
    {                                                \
        CUDA_ERROR_##name, "CUDA_ERROR_" #name, text \
    }

static const struct status {
    CUresult value;
    const char *name, *text;
} statuses[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    FAILURE(INVALID_VALUE, "invalid argument"),
    FAILURE(OUT_OF_MEMORY, "out of memory"),
    FAILURE(NOT_INITIALIZED, "initialization error"),
    FAILURE(DEINITIALIZED, "driver shutting down"),
    FAILURE(NO_DEVICE, "no device"),
    FAILURE(INVALID_DEVICE, "invalid device ordinal"),
    FAILURE(INVALID_IMAGE, "invalid kernel image"),
    FAILURE(INVALID_CONTEXT, "invalid device context"),
    FAILURE(MAP_FAILED, "mapping failed"),
    FAILURE(UNSUPPORTED_LIMIT, "unsupported limit"),
    FAILURE(CONTEXT_ALREADY_IN_USE, "the context is in use by another thread"),
    FAILURE(PEER_ACCESS_UNSUPPORTED, "peer access is not supported"),
    FAILURE(FILE_NOT_FOUND, "file not found"),
    FAILURE(OPERATING_SYSTEM, "a system call failed"),
    FAILURE(INVALID_HANDLE, "invalid resource handle"),
    FAILURE(ILLEGAL_STATE, "not possible in the present state"),
    FAILURE(NOT_FOUND, "named symbol not found"),
    FAILURE(NOT_READY, "device not ready"),
    FAILURE(ILLEGAL_ADDRESS, "an illegal memory access was encountered"),
    FAILURE(LAUNCH_OUT_OF_RESOURCES, "too many resources requested for launch"),
    FAILURE(PEER_ACCESS_ALREADY_ENABLED, "peer access is already enabled"),
    FAILURE(PEER_ACCESS_NOT_ENABLED, "peer access is not enabled"),
    FAILURE(CONTEXT_IS_DESTROYED, "context is destroyed"),
    FAILURE(ASSERT, "device-side assert triggered"),
    FAILURE(HOST_MEMORY_ALREADY_REGISTERED, "the memory is already registered"),
    FAILURE(HOST_MEMORY_NOT_REGISTERED, "the memory is not registered"),
    FAILURE(LAUNCH_FAILED, "unspecified launch failure"),
    FAILURE(NOT_PERMITTED, "operation not permitted"),
    FAILURE(NOT_SUPPORTED, "operation not supported"),
    FAILURE(STREAM_CAPTURE_UNSUPPORTED, "not permitted while a stream is capturing"),
    FAILURE(STREAM_CAPTURE_INVALIDATED, "the capture failed earlier"),
    FAILURE(STREAM_CAPTURE_MERGE, "two captures would merge"),
    FAILURE(STREAM_CAPTURE_UNMATCHED, "the capture began in another stream"),
    FAILURE(STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capturing one"),
    FAILURE(CAPTURED_EVENT, "the event was recorded in a capture"),
    FAILURE(STREAM_CAPTURE_WRONG_THREAD, "the capture began on another thread"),
    FAILURE(UNKNOWN, "unknown error"),
};

static struct status status_of(CUresult value)
{
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        if (statuses[i].value == value)
            return statuses[i];
    return (struct status){0};
}

CUresult cuGetErrorName(CUresult value, const char **name)
{
    ENTER(cuGetErrorName, NEEDS_NOTHING);
    REQUIRE(name);
    *name = status_of(value).name;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult value, const char **text)
{
    ENTER(cuGetErrorString, NEEDS_NOTHING);
    REQUIRE(text);
    *text = status_of(value).text;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
