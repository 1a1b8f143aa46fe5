/* All but store_save() runs as an errand, whose descriptors close when it ends. */
#include "shim/history/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/base/errand.h"

/* More than one is due only after processes have raced, or left drafts behind. */
enum { MOST_PRUNED = 8 };

struct order {
    const char *directory;
    const char *shard, *name, *draft;
    const struct text *content;
};

/* The functions that give a descriptor give minus an errno value instead if they fail. */
static int open_at(int parent, const char *path, int flags, mode_t mode)
{
    long file = syscall(SYS_openat, parent, path, flags, mode);
    return file < 0 ? -errno : (int)file;
}

static struct stat status_of(int file)
{
    struct stat status = {.st_uid = (uid_t)-1};
    syscall(SYS_fstat, file, &status);
    return status;
}

/* In a container without root, every user may be 0. They must not all claim one directory. */
static unsigned long uid_on_host(void)
{
    unsigned long uid = (uid_t)syscall(SYS_geteuid);
    char map[1024] = "";
    syscall(SYS_read, open_at(AT_FDCWD, "/proc/self/uid_map", O_RDONLY, 0), map, sizeof map - 1);
    for (char *at = map;;) {
        unsigned long inside = strtoul(at, &at, 10);
        unsigned long outside = strtoul(at, &at, 10);
        unsigned long count = strtoul(at, &at, 10);
        if (!count)
            return uid;
        if (uid >= inside && uid - inside < count)
            return outside + uid - inside;
    }
}

static int enter(int parent, const char *name, mode_t mode)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;
    int directory = open_at(parent, name, flags, 0);
    if (directory != -ENOENT)
        return directory;
    if (syscall(SYS_mkdirat, parent, name, mode) != 0 && errno != EEXIST)
        return -errno;
    return open_at(parent, name, flags, 0);
}

static int write_and_close(int file, const struct text *content)
{
    for (size_t done = 0; done < content->length;) {
        long count = syscall(SYS_write, file, content->data + done, content->length - done);
        if (count <= 0)
            return count < 0 ? errno : EIO;
        done += (size_t)count;
    }
    return syscall(SYS_close, file) == 0 ? 0 : errno; /* NFS reports a full disk here */
}

struct census {
    const char *own;
    size_t count;
    char oldest[NAME_MAX + 1];
};

/* Names start with the time, so the oldest is the first in their order. */
static void count_record(const char *name, void *context)
{
    struct census *census = context;
    if (strspn(name, "0123456789") == 0 || !strchr(name, '@'))
        return;
    census->count++;
    if (strcmp(name, census->own) != 0 && (!*census->oldest || strcmp(name, census->oldest) < 0)) {
        struct text oldest = text_over(census->oldest, sizeof census->oldest);
        text_add(&oldest, name);
    }
}

static void prune(int shard, const char *own)
{
    for (int pruned = 0; pruned < MOST_PRUNED; pruned++) {
        struct census census = {.own = own};
        errand_list(shard, count_record, &census);
        if (census.count <= STORE_SHARD_RECORDS)
            return;
        syscall(SYS_unlinkat, shard, census.oldest, 0);
    }
}

static int publish(const struct order *order, int user, int shard, mode_t mode)
{
    syscall(SYS_unlinkat, shard, order->draft, 0); /* of a write that was given up */
    int file = open_at(shard, order->draft, O_WRONLY | O_CREAT | O_EXCL, mode);
    if (file < 0)
        return -file;
    /* Who we are is for the file system to say: NFS makes root a nobody. */
    uid_t self = status_of(file).st_uid;
    bool ours = status_of(user).st_uid == self && status_of(shard).st_uid == self;
    int error = ours ? write_and_close(file, order->content) : EPERM;
    if (!error && syscall(SYS_renameat, shard, order->draft, shard, order->name) != 0)
        error = errno;
    if (error)
        syscall(SYS_unlinkat, shard, order->draft, 0);
    return error;
}

static int save(const void *argument)
{
    const struct order *order = argument;
    int top = open_at(AT_FDCWD, order->directory, O_PATH | O_DIRECTORY, 0);
    if (top < 0)
        return -top;
    /* Whoever may list the top directory may read what is in it. The job's umask has no say. */
    mode_t readers = status_of(top).st_mode & (S_IRGRP | S_IROTH);
    mode_t directory_mode = S_IRWXU | readers | readers >> 2;

    struct text uid = TEXT_ON_STACK(24);
    text_format(&uid, "%lu", uid_on_host());
    int user = enter(top, uid.data, directory_mode);
    if (user < 0)
        return -user;
    int shard = enter(user, order->shard, directory_mode);
    if (shard < 0)
        return -shard;

    bool is_new = syscall(SYS_faccessat, shard, order->name, F_OK) != 0;
    int error = publish(order, user, shard, S_IRUSR | S_IWUSR | readers);
    if (!error && is_new)
        prune(shard, order->name);
    return error;
}

/* The host is in the name so that a node can count its own records without opening the others. */
static void add_name(struct text *name, const struct identity *identity)
{
    static const char plain[] = "-.0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    text_format(name, "%010" PRIu64 "-%016" PRIx64 "@", identity->started_ms / 1000, identity->id);
    for (const char *c = identity->host; *c; c++)
        text_add_bytes(name, strchr(plain, *c) ? c : "_", 1);
    text_add(name, ".json");
}

int store_save(const char *directory, const struct identity *identity, const struct text *content)
{
    struct text shard = TEXT_ON_STACK(8);
    struct text name = TEXT_ON_STACK(NAME_MAX + 1);
    struct text draft = TEXT_ON_STACK(NAME_MAX + 1);
    text_format(&shard, "%02" PRIu64, identity->id % STORE_SHARDS);
    add_name(&name, identity);
    text_format(&draft, "%s.tmp", name.data);
    struct order order = {directory, shard.data, name.data, draft.data, content};
    return errand_run(save, &order, STORE_SECONDS);
}
