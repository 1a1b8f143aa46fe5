/* The thread that explains, in time, what the job does not recover from. It lives only while a
 * failure is waiting. The background thread would not do: it can be kept waiting by the device. */
#pragma once

/* Call it when a failure has begun to wait, with no lock held. If the thread cannot be started, the
 * failure is explained at exit. */
void review_start(void);
