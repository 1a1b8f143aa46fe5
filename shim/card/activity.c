#include "shim/card/activity.h"

_Atomic enum activity activity;
atomic_uint waits_in_process;
