/* What can be told of the job's frameworks from the environment and the loader. These ask the
 * loader, so hold no card's lock. */
#pragma once

#include <stdbool.h>

enum pytorch_allocator {
    PYTORCH_CACHING,
    PYTORCH_ASYNC, /* the driver's pool is its cache, and it dies at the first refusal */
    PYTORCH_OTHER, /* it has no cache, or the job has plugged in an allocator of its own */
};

/* As configured; and as in use, for one that the job may have replaced. */
enum pytorch_allocator pytorch_configured(void);
enum pytorch_allocator pytorch_in_use(void);

/* The part of the card that XLA takes up front; 0 if its setting makes no sense. */
double xla_fraction(void);

/* Whether PyTorch with its cache, or CuPy, is loaded, used or not. */
bool retrying_allocator_is_loaded(void);
