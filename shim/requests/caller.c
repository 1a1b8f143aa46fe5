#include "shim/requests/caller.h"

#include "shim/room/python.h"

atomic_bool process_has_handle;

/* PyTorch reads its variables once, and its allocator cannot be replaced after its first request.
 * -1 until then. */
static _Atomic int pytorch_allocator = -1;

static struct treatment treat(enum caller caller, const struct card *card,
                              enum pytorch_allocator pytorch)
{
    bool has_cache = caller == CALLER_PYTORCH || caller == CALLER_CUPY;
    struct circumstances now = {
        .lend = card->settings.lend,
        .fixed_reserve = settings_fix_reserve(&card->settings),
        .retrying_is_loaded = card->retrying_is_loaded,
        .has_handle = process_has_handle,
        .can_ask_python = has_cache && card->settings.reclaim == RECLAIM_ON && python_is_live(),
        .pytorch = pytorch,
        .xla_fraction = caller == CALLER_XLA ? xla_fraction() : 0,
    };
    return caller_treatment(caller, &now);
}

struct treatment treatment_of_request(enum caller caller, const struct card *card)
{
    if (caller == CALLER_PYTORCH && pytorch_allocator < 0)
        pytorch_allocator = pytorch_configured();
    return treat(caller, card, pytorch_allocator);
}

struct treatment treatment_of_query(enum caller caller, const struct card *card)
{
    int known = pytorch_allocator;
    return treat(caller, card,
                 caller == CALLER_PYTORCH && known < 0 ? (int)pytorch_in_use() : known);
}
