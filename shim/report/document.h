/* The report's content. Its names and meanings are promised in docs/report.md. */
#pragma once

#include <stdint.h>

#include "shim/base/text.h"
#include "shim/report/report.h"

/* Goes up only when a field is removed or changes its meaning; readers ignore new ones. */
enum { DOCUMENT_VERSION = 1 };

/* Who is writing, and when. */
struct author {
    const char *id; /* unique to the process; written within the first FILE_HEAD bytes */
    const char *host, *program;
    int pid;
    uint64_t now_ms;  /* clock_ms() */
    int64_t now_unix; /* the same moment, in seconds since 1970 */
};

void document_write(struct text *text, const struct report *report, const struct author *author);
