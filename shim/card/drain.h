/* Closing the gate. Call these with no lock held.
 *
 * The gate first drains: the shim's calls in flight end, and the idle blocks go back while that is
 * still safe. A thread that arrives meanwhile waits until that is over, so whoever returns from
 * gate_close() can rely on the shim's keeping still. */
#pragma once

#include "shim/card/gate.h"

/* For CLOSED_PEERS or CLOSED_UNTENDED, which last; or for ONE_CAPTURE more. */
void gate_close(enum gate_reason reason);

/* Says whether those were the last captures. */
bool gate_end_captures(int count);

/* Returns once no thread is draining the gate. */
void gate_await_drained(void);

/* Around a call that may end the context. The second needs its card locked. */
void gate_begin_ending(struct context *context);
void gate_finish_ending(struct context *context);
