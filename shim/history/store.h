/*
 * Puts a record in the history's directory, as UID/SHARD/STARTED-ID@HOST.json.
 *
 * Every user and node writes there, perhaps over NFS. So no two processes write one file, nothing
 * is locked or appended to, and a record is replaced by renaming. Each user's records are dealt
 * among shards, so that a process keeps the whole bounded by listing one small directory.
 */
#pragma once

#include "shim/history/record.h"

enum {
    STORE_SHARDS = 64,
    STORE_SHARD_RECORDS = 256, /* a new record pushes out the oldest beyond these */
    STORE_SECONDS = 10,        /* after which a write is given up */
};

/* Returns 0 or an errno value. It may never return: see errand.h. */
int store_save(const char *directory, const struct identity *identity, const struct text *content);
