#include "shim/card/gate.h"

atomic_int gate_reasons;

bool gate_relax(struct relaxed *relaxed)
{
    *relaxed = (struct relaxed){gate_is_closed_for(CLOSED_CAPTURE), CU_STREAM_CAPTURE_MODE_RELAXED};
    return !relaxed->needed || driver.capture_mode(&relaxed->mode) == CUDA_SUCCESS;
}

void gate_restore(struct relaxed *relaxed)
{
    if (relaxed->needed)
        (void)DRIVER_INSISTS(driver.capture_mode(&relaxed->mode));
}
