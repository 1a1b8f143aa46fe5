#include "shim/card/shortage.h"

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/base/settings.h"
#include "shim/share/share.h"

static _Thread_local bool noted __attribute__((tls_model("initial-exec")));

void shortage_note(void)
{
    noted = true;
}

struct shortage shortage_watch(void)
{
    noted = false;
    return (struct shortage){0};
}

bool shortage_wait(struct shortage *shortage)
{
    if (!noted || !settings_may_limit(settings()))
        return false;
    noted = false;
    if (!shortage->deadline_ms)
        shortage->deadline_ms = clock_ms() + SHARE_PATIENCE_MS;
    shortage->lasts = clock_ms() >= shortage->deadline_ms;
    if (shortage->lasts)
        log_warn_once("this process has run out of host memory. Until it has some, requests are "
                      "refused, since they cannot be counted against CUHEADROOM_LIMIT.");
    else
        clock_pause(SHARE_PAUSE_US);
    return !shortage->lasts;
}
