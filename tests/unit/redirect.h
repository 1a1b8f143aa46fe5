/* Catching the shim's messages. */
#pragma once

#include "shim/base/standard_error.h"

#include <check.h>
#include <unistd.h>

/* The hook of dup2 would take the note, but ThreadSanitizer's own dup2 is linked in its place. */
static inline void redirect_stderr(int file)
{
    ck_assert_int_eq(dup2(file, STDERR_FILENO), STDERR_FILENO);
    standard_error_note();
}
