/*
 * There is no lock between processes, since its holder could be stopped. To take more, a process
 * first writes what it means to take and then reads the others. Of two that race, at least one sees
 * the other, so no sum is ever passed; one that stops half-way keeps only what it asked for.
 */
#include "shim/share/share.h"

#include "shim/base/log.h"
#include "shim/base/text.h"
#include "shim/share/tally.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* One use of the file. If it cannot be opened or written, the rest of the use sees nobody else. */
struct use {
    struct share *share;
    int fd;
    int saved_errno;
    int cancel_state;
    struct tally others;
};

static void complain(const struct share *share, int error)
{
    if (!share->record.limit)
        return;
    struct text state = TEXT_ON_STACK(512);
    text_add_printable(&state, share->ledger.state);
    log_warn_once("cannot use the shared state in %s/" RECORD_DIRECTORY_PREFIX "%u: %s. "
                  "CUHEADROOM_LIMIT holds for each process, not for the whole job. "
                  "Set CUHEADROOM_STATE to a writable directory on this node.",
                  state.data, geteuid(), ledger_strerror(error));
}

static void give_up(struct use *use, int error)
{
    complain(use->share, error);
    if (use->fd >= 0)
        close(use->fd);
    use->fd = -1;
}

static void begin(struct use *use, struct share *share)
{
    *use = (struct use){.share = share, .fd = -1, .saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &use->cancel_state);
    int error = share->joined ? ledger_open(&share->ledger, &share->record, &use->fd) : 0;
    if (error)
        give_up(use, error);
}

static void send_record(struct use *use)
{
    struct share *share = use->share;
    int error = use->fd >= 0 ? ledger_write(&share->ledger, use->fd, &share->record) : 0;
    if (error)
        give_up(use, error);
    share->unsent = use->fd < 0;
}

static void end(struct use *use)
{
    if (use->share->unsent)
        send_record(use);
    if (use->fd >= 0)
        close(use->fd);
    pthread_setcancelstate(use->cancel_state, NULL);
    errno = use->saved_errno;
}

static void count_other(unsigned slot, const struct record *record, void *context)
{
    struct use *use = context;
    unsigned ours = use->share->ledger.slot;
    if (slot != ours)
        tally_add(&use->others, &use->share->record, record, slot < ours);
}

static void read_others(struct use *use)
{
    use->others = (struct tally){0};
    if (use->fd < 0 || ledger_read(use->fd, count_other, use) == 0)
        return;
    /* Each process that notices writes its record again, so the file mends itself. */
    complain(use->share, EBADMSG);
    use->share->unsent = true;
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
    struct use use;
    share->joined = false;
    begin(&use, share);
    drop(&share->ledger);
    *share = (struct share){0};
    end(&use);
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
    return tally_grant(&use->others, &use->share->record, use->share->total, claimed);
}

struct share_view share_view(struct share *share)
{
    struct use use;
    begin(&use, share);
    share->grant_at_view = grant(&use, share->record.held + share->record.let_go);
    share->viewed = true;
    end(&use);
    return (struct share_view){
        .charged = use.others.charged_if_all_rise,
        .held = use.others.held,
        .let_go = use.others.let_go,
        .job_reserves = use.others.job.claimed,
    };
}

/* When rivals fit singly but not together, the lower slot keeps asking and the other stands back.
 */
static enum share_answer try_to_rise(struct use *use, size_t charge)
{
    struct record *us = &use->share->record;
    const struct tally *others = &use->others;
    for (;;) {
        read_others(use);
        if (!tally_fits(us, others->charged, charge))
            return SHARE_REFUSED;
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
    enum share_answer answer = rises ? try_to_rise(&use, charge) : SHARE_GRANTED;
    if (answer == SHARE_CONTESTED && !may_wait)
        answer = SHARE_REFUSED;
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
