/* The _ptsz and _ptds forms of the calls that are ordered by a stream. */
#define CUDA_API_PER_THREAD_DEFAULT_STREAM

#include "tests/sim/runtime/ordered.c" /* NOLINT(bugprone-suspicious-include) */
