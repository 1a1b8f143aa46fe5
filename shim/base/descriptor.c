#include "shim/base/descriptor.h"

#include "shim/base/fork.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum {
    STANDARD_COUNT = STDERR_FILENO + 1,
    /* A job that closes everything must open this many files before it is given our number. */
    DISTANCE = 64,
    /* Until we know which file a new descriptor has, these flags tell it from one of the job's. */
    FILE_FLAGS = O_NOFOLLOW | O_NONBLOCK,
    /* Reading, writing and polling treat such a descriptor as closed. */
    PLUG_FLAGS = O_NOFOLLOW | O_DIRECTORY | O_PATH,
};

static bool has_flags(int number, int flags)
{
    int found = fcntl(number, F_GETFL);
    return found >= 0 && (found & flags) == flags;
}

static void close_if_it_has(int number, int flags)
{
    if (has_flags(number, flags))
        close(number);
}

/* ---- Keeping 0, 1 and 2 free ---- */

/* Guarded by fork_defer(). */
static unsigned plug_users;
static bool plugged[STANDARD_COUNT];

/* Whether any is closed, or is a plug that another thread may be about to remove. */
static bool needs_plugs(void)
{
    struct pollfd standard[] = {{.fd = STDIN_FILENO}, {.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};
    return poll(standard, STANDARD_COUNT, 0) < 0 ||
           ((standard[0].revents | standard[1].revents | standard[2].revents) & POLLNVAL);
}

void descriptors_plug(void)
{
    fork_defer();
    plug_users++;
    for (int number = 0; number < STANDARD_COUNT; number++) {
        int plug = fcntl(number, F_GETFD) < 0 ? open("/", PLUG_FLAGS | O_CLOEXEC) : -1;
        if (plug >= STANDARD_COUNT)
            close_if_it_has(plug, PLUG_FLAGS);
        else if (plug >= 0)
            plugged[plug] = true;
    }
    fork_allow();
}

void descriptors_forget(void)
{
    plug_users = 0;
    for (int number = 0; number < STANDARD_COUNT; number++) {
        if (plugged[number])
            close_if_it_has(number, PLUG_FLAGS);
        plugged[number] = false;
    }
}

void descriptors_unplug(void)
{
    fork_defer();
    if (plug_users <= 1)
        descriptors_forget();
    else
        plug_users--;
    fork_allow();
}

/* ---- Our own ---- */

/* Near the job's limit, any number but a standard one will do. */
static int duplicate(int number)
{
    int copy = fcntl(number, F_DUPFD_CLOEXEC, number + DISTANCE);
    return copy >= 0 ? copy : fcntl(number, F_DUPFD_CLOEXEC, STANDARD_COUNT);
}

/* Takes over a descriptor that has just been opened. */
static int adopt(struct descriptor *descriptor, int number)
{
    if (!has_flags(number, FILE_FLAGS))
        return EBADF;
    int moved = duplicate(number);
    if (moved < 0 && number >= STANDARD_COUNT)
        moved = number;
    else
        close_if_it_has(number, FILE_FLAGS);
    if (moved < 0)
        return EMFILE;

    if (fstat(moved, &descriptor->status) != 0) {
        int error = errno;
        close_if_it_has(moved, FILE_FLAGS);
        return error;
    }
    if (!has_flags(moved, FILE_FLAGS))
        return EBADF;
    descriptor->unchecked = moved;
    return 0;
}

int descriptor_open(struct descriptor *descriptor, int parent, const char *path, int flags,
                    mode_t mode)
{
    *descriptor = (struct descriptor){0};
    bool plugs = needs_plugs();
    if (plugs)
        descriptors_plug();
    int number = openat(parent, path, flags | FILE_FLAGS | O_NOCTTY | O_CLOEXEC, mode);
    int error = number < 0 ? errno : adopt(descriptor, number);
    if (plugs)
        descriptors_unplug();
    return error;
}

int descriptor_copy(struct descriptor *copy, const struct descriptor *descriptor)
{
    int number = duplicate(descriptor_number(descriptor));
    *copy = (struct descriptor){number < 0 ? 0 : number, descriptor->status};
    return number < 0 ? errno : 0;
}

int descriptor_number(const struct descriptor *descriptor)
{
    struct stat now;
    bool ours = descriptor->unchecked && fstat(descriptor->unchecked, &now) == 0 &&
                is_same_file(&now, &descriptor->status);
    return ours ? descriptor->unchecked : -1;
}

int descriptor_close(struct descriptor *descriptor)
{
    int number = descriptor_number(descriptor);
    descriptor->unchecked = 0;
    return number < 0 ? EBADF : close(number) == 0 ? 0 : errno;
}

bool descriptor_error_passes(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOLCK ||
           error == EBADF || error == EINTR || error == EAGAIN;
}
