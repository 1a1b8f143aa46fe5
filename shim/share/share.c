/*
 * There is no lock between processes, since its holder could be stopped. To take more, a process
 * first writes what it means to take and then reads the others. Of two that race, at least one sees
 * the other, so no sum is ever passed; one that stops half-way keeps only what it asked for.
 */
#include "shim/share/share.h"

#include "shim/base/guard.h"
#include "shim/base/log.h"
#include "shim/base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

enum {
    /* What an idle process may spend on the others in each round, in records read. */
    CREDIT_PER_ROUND = 16,
    /* The kernel walks all of a file's locks for each record. This many cost as much as a read. */
    LOCKS_PER_READ = 32,
    /* A file's time moves in ticks, so a change this soon after another may not show in it. */
    TICK_NS = 20 * 1000 * 1000,
};

/* One use of the file. */
struct use {
    struct share *share;
    struct ledger_use ledger;
    struct guard guard;
    int unwritable; /* why the others cannot be told anything, or 0 */
    int unreadable; /* why `share->others` is only what was last known of them, or 0 */
};

#define STATE_FORMAT "the shared state in %s/" RECORD_DIRECTORY_PREFIX "%u: %s. "

static void complain(const struct share *share, int error)
{
    if (!share->record.limit)
        return;
    struct text state = TEXT_ON_STACK(512);
    text_add_printable(&state, share->ledger.state);
    log_warn_once_later("cannot use " STATE_FORMAT
                        "CUHEADROOM_LIMIT holds for each process, not for the whole job. %s",
                        state.data, geteuid(), ledger_strerror(error),
                        error == EFBIG
                            ? "Raise `ulimit -f`."
                            : "Set CUHEADROOM_STATE to a writable directory on this node.");
}

static void complain_of_shortage(const struct share *share, int error)
{
    struct text state = TEXT_ON_STACK(512);
    text_add_printable(&state, share->ledger.state);
    log_warn_once_later(
        "cannot read " STATE_FORMAT
        "Until it can, requests are refused, since they might pass CUHEADROOM_LIMIT.%s",
        state.data, geteuid(), strerror(error),
        error == EMFILE ? " Close some files, or raise `ulimit -n`." : "");
}

static void note_unwritable(struct use *use, int error)
{
    use->unwritable = error;
    use->share->unsent |= error != 0;
    if (error && !descriptor_error_passes(error))
        complain(use->share, error);
}

static void begin(struct use *use, struct share *share)
{
    *use = (struct use){.share = share, .guard = guard_enter(), .ledger.is_empty = true};
    if (share->joined)
        note_unwritable(use, ledger_open(&share->ledger, &share->record, &use->ledger));
}

static void send_record(struct use *use)
{
    struct share *share = use->share;
    if (share->joined && !use->unwritable)
        note_unwritable(use, ledger_write(&share->ledger, &use->ledger, &share->record));
    share->unsent = use->unwritable != 0;
}

static void end(struct use *use)
{
    if (use->share->unsent)
        send_record(use);
    ledger_close(&use->ledger);
    guard_leave(use->guard);
}

struct count {
    const struct share *share;
    struct tally others;
    unsigned records;
};

static void count_other(unsigned slot, const struct record *record, void *context)
{
    struct count *count = context;
    unsigned ours = count->share->ledger.slot;
    count->records++;
    if (slot != ours)
        tally_add(&count->others, &count->share->record, record, slot < ours);
}

static void read_others(struct use *use)
{
    struct share *share = use->share;
    struct count count = {.share = share};
    int error = ledger_read(&use->ledger, count_other, &count);
    use->unreadable = error == EBADMSG ? 0 : error;
    if (use->unreadable)
        return;
    share->others = count.others;
    share->watch.price = (int)(count.records + count.records * count.records / LOCKS_PER_READ);
    if (error) {
        /* Each process that notices writes its record again, so the file mends itself. */
        complain(share, EBADMSG);
        share->unsent = true;
    }
}

static void set_text(char *field, size_t size, const char *string)
{
    struct text text = text_over(field, size);
    text_add(&text, string ? string : "");
}

void share_join(struct share *share, const struct share_terms *terms)
{
    int saved_errno = errno;
    struct record *record = &share->record;
    *record = (struct record){
        .job_hash = record_hash(terms->job, strlen(terms->job)),
        .pid = (uint64_t)getpid(),
        .pid_space = ledger_pid_space(),
        .limit = terms->limit,
    };
    set_text(record->job, sizeof record->job, terms->job);
    set_text(record->command, sizeof record->command, program_invocation_short_name);
    ledger_init(&share->ledger, terms->state, terms->uuid);
    share->total = terms->total;
    share->joined = true;

    struct use use;
    begin(&use, share);
    end(&use);
    errno = saved_errno;
}

static void part(struct share *share, void (*drop)(struct ledger *))
{
    struct guard guard = guard_enter();
    drop(&share->ledger);
    *share = (struct share){0};
    guard_leave(guard);
}

void share_leave(struct share *share)
{
    part(share, ledger_leave);
}

void share_forget(struct share *share)
{
    part(share, ledger_forget);
}

static size_t grant(struct use *use, size_t claimed)
{
    read_others(use);
    return tally_grant(&use->share->others, &use->share->record, use->share->total, claimed);
}

struct share_view share_view(struct share *share)
{
    struct use use;
    begin(&use, share);
    share->grant_at_view = grant(&use, share->record.held + share->record.let_go);
    share->viewed = true;
    end(&use);
    return (struct share_view){
        .charged = share->others.charged_if_all_rise,
        .held = share->others.held,
        .let_go = share->others.let_go,
        .job_reserves = share->others.job.claimed,
    };
}

/* When rivals fit singly but not together, the lower slot keeps asking and the other stands back.
 */
static enum share_answer try_to_rise(struct use *use, size_t charge, bool may_wait)
{
    struct record *us = &use->share->record;
    const struct tally *others = &use->share->others;
    for (;;) {
        read_others(use);
        if (!tally_fits(us, use->unreadable ? 0 : others->charged, charge))
            return SHARE_REFUSED;
        if (use->unreadable || (may_wait && descriptor_error_passes(use->unwritable)))
            return SHARE_CONTESTED;
        if (us->asked == charge && tally_fits(us, others->charged_if_all_rise, charge))
            return SHARE_GRANTED;

        size_t ask = tally_fits(us, others->charged_if_earlier_rise, charge) ? charge : 0;
        bool changed = ask != us->asked;
        us->asked = ask;
        if (changed)
            send_record(use);
        if (!changed || !ask)
            return SHARE_CONTESTED;
    }
}

enum share_answer share_charge(struct share *share, size_t charge, bool may_wait)
{
    struct record *us = &share->record;
    bool rises = us->limit && charge > us->charge;
    if (!rises && !us->asked)
        return SHARE_GRANTED;

    struct use use;
    begin(&use, share);
    enum share_answer answer = rises ? try_to_rise(&use, charge, may_wait) : SHARE_GRANTED;
    if (answer == SHARE_CONTESTED && !may_wait) {
        answer = SHARE_REFUSED;
        if (use.unreadable && share->waiting)
            complain_of_shortage(share, use.unwritable ? use.unwritable : use.unreadable);
    }
    share->waiting = answer == SHARE_CONTESTED;
    if (answer == SHARE_GRANTED)
        us->charge = MAX(us->charge, charge);
    if (answer != SHARE_CONTESTED && us->asked) {
        us->asked = 0;
        send_record(&use);
    }
    end(&use);
    return answer;
}

size_t share_hold(struct share *share, size_t want)
{
    struct record *us = &share->record;
    want = MIN(want, TALLY_MAX);
    /* Keeping what we hold needs nobody's consent, so the view just taken will do. */
    bool keeps = share->viewed && share->grant_at_view == us->held;
    share->viewed = false;
    if (want == us->wanted && (keeps || !want))
        return MIN(us->held, want);

    struct use use;
    begin(&use, share);
    share->unsent |= want != us->wanted;
    us->wanted = want;
    size_t held = us->held;
    size_t claimed = held + us->let_go;
    size_t granted = grant(&use, claimed);
    if (granted > held) {
        us->held = granted;
        send_record(&use);
        /* Rivals that see each other both settle for less, until they next ask. */
        size_t confirmed = grant(&use, claimed);
        if (confirmed < granted) {
            granted = confirmed;
            us->held = MAX(held, granted);
            share->unsent = true;
        }
    }
    share->watch.has_excess = granted < held;
    end(&use);
    return granted;
}

void share_publish(struct share *share, const struct share_figures *figures)
{
    struct record record = share->record;
    record.charge = figures->charge;
    record.held = figures->held;
    record.let_go = figures->let_go;
    record.live = figures->live;
    record.pool = figures->pool;
    record.rescued = figures->rescued;
    if (!share->unsent && memcmp(&record, &share->record, sizeof record) == 0)
        return;

    share->record = record;
    struct use use;
    begin(&use, share);
    send_record(&use);
    end(&use);
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* The time of the file's last change, or 0 if the next change might leave it the same. */
static int64_t settled_time(const struct stat *file)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t changed_ns = nanoseconds(file->st_ctim);
    return changed_ns + TICK_NS < nanoseconds(now) ? changed_ns : 0;
}

static void mend(struct share *share)
{
    struct use use;
    begin(&use, share);
    share->unsent |= !ledger_is_intact(&share->ledger, &use.ledger);
    end(&use);
}

/*
 * A look is paid for from a credit that grows by the same amount in each round. Enough for one look
 * is kept back for a change, such as a late-comer's arrival. A neighbour's end changes nothing in
 * the file, so a process that lacks something spends the rest on looking all the same.
 */
bool share_watch(struct share *share, size_t want, bool lacks)
{
    struct watch *watch = &share->watch;
    struct stat file;
    struct guard guard = guard_enter();
    bool has_slot = ledger_glance(&share->ledger, &file);
    int64_t changed_ns = has_slot ? settled_time(&file) : 0;
    guard_leave(guard);

    bool written = !changed_ns || changed_ns != watch->changed_ns;
    watch->credit = MIN(watch->credit + CREDIT_PER_ROUND, watch->price);
    bool changed = written || watch->has_excess || want != share->record.wanted;
    bool looks = changed ? watch->credit >= 0 : lacks && watch->credit == watch->price;
    if (looks) {
        watch->credit -= watch->price;
        watch->changed_ns = changed_ns;
        watch->has_excess = share->viewed = false;
    }
    if (!has_slot || (looks && written))
        mend(share);
    return looks;
}
