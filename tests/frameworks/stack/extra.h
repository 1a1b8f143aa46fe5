/* For the bodies that only frameworks need. These see NVIDIA's own headers, from the wheels. */
#pragma once

#define API_CHECK
#include "tests/sim/libs/library.h"

#include "tests/frameworks/stack/stub.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
