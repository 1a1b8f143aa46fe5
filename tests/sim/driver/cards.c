#include "tests/sim/driver/cards.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

/* glibc 2.17's headers lack it. */
#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#endif

struct seat {
    atomic_int pid;
    atomic_size_t firm[MAX_CARDS];
    atomic_size_t evictable[MAX_CARDS];
};

/* A new file is all zeros, which is a valid empty state. */
struct state {
    atomic_int seats_used;
    atomic_size_t peak[MAX_CARDS];
    struct seat seats[MAX_SEATS];
};

/*
 * Each seat has two locks. A newcomer takes CLAIMED, clears what the last owner left, and only then
 * takes ALIVE, so that the dead owner's bytes never count again.
 */
enum seat_lock { CLAIMED, ALIVE };

static struct state *state;
static struct seat *own;

/* Never closed: closing any descriptor of the file would drop this process's locks. */
static int file = -1;

static struct flock lock_of(int seat, enum seat_lock which)
{
    return (struct flock){.l_type = F_WRLCK, .l_start = 2 * seat + which, .l_len = 1};
}

static bool take_lock(int seat, enum seat_lock which)
{
    struct flock lock = lock_of(seat, which);
    return file < 0 || fcntl(file, F_SETLK, &lock) == 0;
}

static bool is_alive(int seat)
{
    /* Unlike F_GETLK this also sees the process's own locks, as NVML beside the driver must. */
    struct flock lock = lock_of(seat, ALIVE);
    return &state->seats[seat] == own ||
           (fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK);
}

void cards_open(void)
{
    config_read();
    if (state)
        return;
    if (config.state) {
        file = open(config.state, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (file < 0 || ftruncate(file, sizeof *state) != 0)
            sim_die("cannot use CUSIM_STATE=%s: %m", config.state);
    }
    int sharing = config.state ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
    state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, sharing, file, 0);
    if (state == MAP_FAILED)
        sim_die("cannot map the cards' state: %m");
}

void cards_join(void)
{
    cards_open();
    int seat = 0;
    while (!take_lock(seat, CLAIMED))
        if (++seat == MAX_SEATS)
            sim_die("more than %d processes use the cards", MAX_SEATS);
    own = &state->seats[seat];
    for (int card = 0; card < MAX_CARDS; card++)
        own->firm[card] = own->evictable[card] = 0;
    own->pid = getpid();
    /* A dying process's locks go in one step, so this one is free too. */
    if (!take_lock(seat, ALIVE))
        sim_die("cannot lock CUSIM_STATE=%s: %m", config.state);
    int used = state->seats_used;
    while (used <= seat && !atomic_compare_exchange_weak(&state->seats_used, &used, seat + 1))
        continue;
}

/* Needs no system call, but counts the dead as well. */
static size_t firm_at_most(int card)
{
    size_t sum = config.used[card];
    for (int seat = 0, seats = state->seats_used; seat < seats; seat++)
        sum += state->seats[seat].firm[card];
    return sum;
}

/* Reads each seat twice, so that memory passing from one process to another is not counted twice.
 */
static size_t firm(int card)
{
    size_t first[MAX_SEATS];
    int seats = state->seats_used;
    for (int seat = 0; seat < seats; seat++)
        first[seat] = state->seats[seat].firm[card];
    size_t sum = config.used[card];
    for (int seat = 0; seat < seats; seat++) {
        size_t second = first[seat] && is_alive(seat) ? state->seats[seat].firm[card] : 0;
        sum += second < first[seat] ? second : first[seat];
    }
    return sum;
}

static bool has_room(int card, size_t bytes)
{
    size_t usable = config.total[card] - config.unusable;
    return bytes <= usable &&
           (firm_at_most(card) <= usable - bytes || firm(card) <= usable - bytes);
}

bool cards_take(int card, size_t bytes)
{
    /* The first check keeps a hopeless request from showing, and the second settles a race. */
    if (!has_room(card, bytes))
        return false;
    own->firm[card] += bytes;
    if (!has_room(card, 0)) {
        own->firm[card] -= bytes;
        return false;
    }
    size_t peak = state->peak[card];
    if (firm_at_most(card) > peak) {
        size_t now = firm(card);
        while (now > peak && !atomic_compare_exchange_weak(&state->peak[card], &peak, now))
            continue;
    }
    return true;
}

void cards_give(int card, size_t bytes)
{
    if (bytes > own->firm[card])
        sim_die("gave back %zu bytes that were never taken", bytes);
    own->firm[card] -= bytes;
}

static size_t free_without(int card, const struct seat *ignored)
{
    size_t used = firm(card);
    for (int seat = 0, seats = state->seats_used; seat < seats; seat++) {
        size_t bytes = state->seats[seat].evictable[card];
        if (bytes && &state->seats[seat] != ignored && is_alive(seat))
            used += bytes;
    }
    return used < config.total[card] ? config.total[card] - used : 0;
}

size_t cards_set_evictable(int card, size_t bytes)
{
    size_t room = free_without(card, own);
    size_t fits = bytes < room ? bytes : room;
    own->evictable[card] = fits;
    return fits;
}

size_t cards_free(int card)
{
    return free_without(card, NULL);
}

size_t cards_own(int card)
{
    return own->firm[card] + own->evictable[card];
}

size_t cards_peak(int card)
{
    size_t peak = state->peak[card];
    return peak > config.used[card] ? peak : config.used[card];
}

int cards_holders(int card, struct holder holders[MAX_SEATS])
{
    int count = 0;
    for (int i = 0, seats = state->seats_used; i < seats; i++) {
        const struct seat *seat = &state->seats[i];
        size_t bytes = seat->firm[card] + seat->evictable[card];
        if (bytes && is_alive(i))
            holders[count++] = (struct holder){seat->pid, bytes};
    }
    return count;
}
