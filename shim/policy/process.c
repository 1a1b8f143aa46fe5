#include "shim/policy/process.h"

#include "shim/base/loader.h"
#include "shim/base/settings.h"
#include "shim/policy/card.h"
#include "shim/policy/keeper.h"
#include "shim/policy/tell.h"
#include "shim/report/report.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct process process;
_Thread_local struct thread this_thread __attribute__((tls_model("initial-exec")));

static pthread_mutex_t fork_gate = PTHREAD_MUTEX_INITIALIZER;
static pid_t loaded_by;

/* All that happens in a process that never uses CUDA. */
__attribute__((constructor)) static void process_load(void)
{
    loaded_by = getpid();
    report_load();
}

bool process_is_child(void)
{
    return getpid() != loaded_by;
}

void process_defer_fork(void)
{
    pthread_mutex_lock(&fork_gate);
}

void process_allow_fork(void)
{
    pthread_mutex_unlock(&fork_gate);
}

/* The child has no use of its parent's contexts, and a card's lock may be held by a thread that
 * it does not have. So it never touches a card again. */
static void start_child(void)
{
    process_allow_fork();
    process.has_failed = false;
    if (!process.has_cards || process.state != PROCESS_ACTIVE)
        return;
    process.state = PROCESS_FORKED;
    for (struct card *card = cards_first(); card; card = card->next)
        share_forget(&card->share);
}

static void start_once(void)
{
    /* Two copies would each keep a reserve. */
    bool active = !loader_is_second_copy() && !settings()->disable &&
                  pthread_atfork(process_defer_fork, process_allow_fork, start_child) == 0;
    process.state = active ? PROCESS_ACTIVE : PROCESS_DISABLED;
}

enum process_state process_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_once);
    return process.state;
}

/* Hooks go on working afterwards, for the sake of destructors and threads that are still running.
 */
static void at_exit(int status, void *unused)
{
    (void)unused;
    process.exiting = true;
    if (process.state == PROCESS_ACTIVE)
        keeper_stop();
    tell_exit(status);
}

void process_watch_exit(void)
{
    static atomic_bool watching;
    if (!watching && !atomic_exchange(&watching, true) && on_exit(at_exit, NULL) != 0)
        watching = false;
}

static bool selects_async_backend(const char *variable)
{
    const char *options = getenv(variable);
    return options && strstr(options, "cudaMallocAsync");
}

bool process_has_retrying_allocator(void)
{
    /* Only PyTorch's own cache retries. Its async back end dies at the first refusal. */
    const char *uncached = getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
    bool torch_caches = (!uncached || strcmp(uncached, "0") == 0) &&
                        !selects_async_backend("PYTORCH_CUDA_ALLOC_CONF") &&
                        !selects_async_backend("PYTORCH_ALLOC_CONF");
    return (torch_caches && loader_has("libc10_cuda")) || loader_has("/cupy/cuda/memory.");
}
