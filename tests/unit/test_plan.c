#include "shim/rules/plan.h"
#include "tests/unit/budgets.h"

#include <stdlib.h>

static const struct treatment unknown;
static const struct treatment cupy = {.retries = true};
static const struct treatment pytorch = {ALLOW_ALL, .retries = true};

enum { SOURCES_OTHERS = SOURCE_CACHES | SOURCE_NEIGHBOURS };

/* Of the one card and request that a test plays. */
static struct budget budget;
static struct loan loan;
static struct figures card;
static struct request request;

static void hold_of_the_reserve(size_t held_mib)
{
    card.held = request.held = held_mib * MiB;
    card.free = card.available = budget.spare - card.held;
}

/* A 16 GiB card with that much to spare, on which the job has a handle and a reserve of 1 GiB. */
static void card_with(size_t spare_mib, size_t held_mib)
{
    budget = started(terms_for(16384), 300);
    budget.has_handle = true;
    job_takes(&budget, budget.spare - spare_mib * MiB);
    loan = (struct loan){0};
    card = (struct figures){&budget, &loan, .capacity = 16 * GiB, .may_hold = true};
    request = (struct request){0};
    hold_of_the_reserve(held_mib);
}

static void job_asks(struct treatment caller, size_t mib)
{
    budget_meet(&budget, &caller);
    request = (struct request){{mib * MiB, mib * MiB, .caller = caller}, .held = card.held};
}

static void library_asks(enum library library, size_t mib)
{
    request = (struct request){{.bytes = mib * MiB}, library, .held = card.held};
}

static void was_refused_just_now(void)
{
    loan_record(&loan, &budget, &request.ask, true);
}

static struct plan plan(void)
{
    return plan_request(&card, &request);
}

#define assert_action(expected) ck_assert_int_eq(plan().action, (expected))
#define assert_room_from(expected)                          \
    do {                                                    \
        assert_action(ACTION_MAKE_ROOM);                    \
        ck_assert_uint_eq(plan().need.sources, (expected)); \
    } while (0)

/* ---- A library's request ---- */

TEST(a_library_goes_straight_to_the_driver_and_the_reserve_stays_as_it_is)
{
    card_with(1024, 512);
    library_asks(LIBRARY_CUFFT, 800);
    assert_action(ACTION_CALL);
    assert_mib(plan().keep, 512);
    ck_assert(!plan().past_limit);
}

TEST(a_library_that_fails_tries_again_after_each_source_that_gives_and_is_then_refused)
{
    card_with(1024, 512);
    library_asks(LIBRARY_CUFFT, 2048);
    plan_note_failure(&request);
    assert_room_from(SOURCES_ALL);
    plan_note_room(&request, SOURCES_OWN, true);
    assert_action(ACTION_CALL);
    plan_note_failure(&request);
    assert_room_from(SOURCES_ALL);
    ck_assert_uint_eq(request.sources, SOURCES_OWN);
    plan_note_room(&request, SOURCES_ALL, false);
    assert_action(ACTION_REFUSE);
}

TEST_LOOP(no_cache_or_neighbour_is_troubled_for_a_library_that_wants_more_than_the_card, 2)
{
    card_with(1024, 512);
    library_asks(LIBRARY_CUDNN, 16384 + _i);
    plan_note_failure(&request);
    assert_room_from(_i ? SOURCES_OWN : SOURCES_ALL);
}

TEST(a_constructor_may_pass_the_limit)
{
    card_with(1024, 512);
    library_asks(LIBRARY_CUFFT, 100);
    request.constructing = true;
    ck_assert(plan().past_limit);
}

static bool passes_limit(enum library library, size_t mib)
{
    library_asks(library, mib);
    return plan().past_limit;
}

TEST(so_may_the_rest_of_a_handle_up_to_one_reserve_once_the_process_has_nothing_to_give)
{
    card_with(1024, 0);
    card.libraries = 1000 * MiB;
    ck_assert(passes_limit(LIBRARY_CUDNN, 24));
    ck_assert(passes_limit(LIBRARY_CUBLAS, 24));
    ck_assert(!passes_limit(LIBRARY_CUDNN, 25));
    ck_assert(!passes_limit(LIBRARY_CUFFT, 24));
    card.idle = MiB;
    ck_assert(!passes_limit(LIBRARY_CUDNN, 24));
    card_with(1024, 2);
    ck_assert(!passes_limit(LIBRARY_CUDNN, 24));
    card_with(1024, 0);
    card.budget = NULL;
    ck_assert(!passes_limit(LIBRARY_CUDNN, 24));
}

/* Another of the job's processes holds the reserve, and the limit leaves 100 MiB. */
static void constructor_under_a_limit_asks(size_t mib)
{
    card_with(1024, 0);
    card.limited = card.others_hold = true;
    card.available = 100 * MiB;
    library_asks(LIBRARY_CUFFT, mib);
    request.constructing = true;
}

TEST(before_it_passes_the_limit_a_handle_asks_once_for_the_reserve_that_is_to_pay)
{
    constructor_under_a_limit_asks(101);
    assert_room_from(SOURCES_OWN | SOURCE_NEIGHBOURS);
    plan_note_room(&request, SOURCES_OWN | SOURCE_NEIGHBOURS, false);
    assert_action(ACTION_CALL);
}

TEST_LOOP(but_only_if_it_would_pass_the_limit_and_another_has_that_reserve, 4)
{
    constructor_under_a_limit_asks(_i == 0 ? 100 : 101);
    card.limited = _i != 1;
    card.others_hold = _i != 2;
    request.constructing = _i != 3;
    assert_action(ACTION_CALL);
}

/* ---- The job's request: its own sources ---- */

TEST(on_a_card_with_room_the_job_is_granted_at_once_and_keeps_its_idle_blocks)
{
    card_with(8192, 1024);
    card.pool_can_give = true;
    job_asks(unknown, 100);
    assert_action(ACTION_CALL);
    assert_mib(plan().keep, 1024);
    assert_mib(plan().lent, 0);
}

TEST_LOOP(the_driver_alone_answers_an_absurd_size_and_on_a_card_that_cannot_be_measured, 2)
{
    card_with(1024, 512);
    card.budget = _i ? NULL : &budget;
    job_asks(pytorch, _i ? 100 : 16385);
    assert_action(ACTION_CALL);
    plan_note_failure(&request);
    assert_action(ACTION_REFUSE);
}

TEST(the_size_of_the_card_is_not_absurd)
{
    card_with(1024, 512);
    job_asks(unknown, 16384);
    assert_room_from(SOURCES_OTHERS);
}

TEST(idle_blocks_go_first_and_once_when_less_than_half_the_reserve_would_be_free)
{
    card_with(2048, 1024);
    card.pool_can_give = true;
    job_asks(unknown, 512);
    assert_action(ACTION_CALL);
    job_asks(unknown, 513);
    assert_room_from(SOURCE_POOL);
    plan_note_room(&request, SOURCE_POOL, true);
    assert_room_from(SOURCE_RESERVE);
}

TEST(they_go_too_for_a_request_beyond_the_offer_or_one_that_failed)
{
    card_with(2048, 0);
    card.pool_can_give = true;
    job_asks(unknown, 1025);
    assert_room_from(SOURCE_POOL);
    job_asks(unknown, 1024);
    assert_action(ACTION_CALL);
    plan_note_failure(&request);
    assert_room_from(SOURCE_POOL);
}

static struct need need_of_pool(size_t mib)
{
    card.pool_can_give = true;
    job_asks(unknown, mib);
    assert_room_from(SOURCE_POOL);
    return plan().need;
}

TEST(the_drivers_pools_are_trimmed_only_for_what_a_limit_would_refuse)
{
    card_with(2048, 1024);
    ck_assert(!need_of_pool(1025).ordered);
    card.limited = true;
    ck_assert(need_of_pool(1025).ordered);
    ck_assert(!need_of_pool(1024).ordered);
}

TEST(an_arena_goes_only_for_a_request_that_could_be_met_without_it)
{
    card_with(2048, 1024);
    card.arena_unused = 500 * MiB;
    ck_assert(!need_of_pool(1024).arena);
    ck_assert(need_of_pool(1025).arena);
    ck_assert(need_of_pool(1524).arena);
    ck_assert(!need_of_pool(1525).arena);
    card.yields = true;
    ck_assert(need_of_pool(1525).arena);
    card.arena_unused = 0;
    ck_assert(!need_of_pool(1525).arena);
}

TEST(the_job_could_get_back_to_its_peak_without_the_arena)
{
    card_with(1024, 512);
    other_takes(&budget, 400 * MiB);
    hold_of_the_reserve(312);
    card.arena_unused = 500 * MiB;
    ck_assert(need_of_pool(500).arena);
}

TEST(only_as_much_of_the_reserve_is_let_go_as_leaves_half_of_it_free)
{
    card_with(2048, 1024);
    job_asks(unknown, 612);
    assert_room_from(SOURCE_RESERVE);
    assert_mib(plan().need.held, 924);
    plan_note_room(&request, SOURCE_RESERVE, true);
    assert_action(ACTION_CALL);
    assert_mib(plan().keep, 924);
}

TEST(all_of_it_is_let_go_if_the_driver_fails_all_the_same)
{
    card_with(2048, 1024);
    job_asks(unknown, 612);
    plan_note_room(&request, SOURCE_RESERVE, true);
    plan_note_failure(&request);
    assert_room_from(SOURCE_RESERVE);
    assert_mib(plan().need.held, 0);
    plan_note_room(&request, SOURCE_RESERVE, true);
    assert_action(ACTION_CALL);
    plan_note_failure(&request);
    ck_assert_uint_eq(request.sources, SOURCE_RESERVE);
    assert_room_from(SOURCES_OTHERS);
}

TEST(and_if_a_constructor_in_flight_may_have_counted_on_what_is_free)
{
    card_with(4096, 1024);
    job_asks(unknown, 1537);
    assert_action(ACTION_CALL);
    card.library_waiting = true;
    assert_room_from(SOURCE_RESERVE);
    assert_mib(plan().need.held, 0);
    job_asks(unknown, 1536);
    assert_action(ACTION_CALL);
}

TEST(pytorch_takes_the_whole_reserve_at_the_first_asking)
{
    card_with(1124, 612);
    job_asks(pytorch, 1124);
    assert_room_from(SOURCE_RESERVE);
    assert_mib(plan().need.held, 0);
    card.held = 0;
    assert_action(ACTION_CALL);
    assert_mib(plan().lent, 1024);
}

TEST(nobody_else_is_troubled_for_pytorch_until_the_driver_has_failed_it)
{
    card_with(1024, 0);
    job_asks(pytorch, 2048);
    assert_action(ACTION_CALL);
}

TEST_LOOP(the_shims_own_request_is_lent_nothing_and_troubles_nobody, 2)
{
    card_with(2048, 0);
    job_asks(pytorch, _i ? 1024 : 1025);
    request.optional = true;
    assert_action(_i ? ACTION_CALL : ACTION_REFUSE);
    request.failures = 2;
    assert_action(ACTION_REFUSE);
}

/* ---- The job's request: other sources ---- */

TEST(caches_and_neighbours_are_tried_before_a_refusal_which_leaves_the_reserve_as_it_was)
{
    card_with(1024, 512);
    job_asks(cupy, 100);
    assert_room_from(SOURCES_OTHERS);
    plan_note_room(&request, SOURCE_CACHES, true);
    assert_room_from(SOURCES_OTHERS);
    plan_note_room(&request, SOURCES_OTHERS, false);
    assert_action(ACTION_REFUSE);
    assert_mib(plan().keep, 512);
}

TEST_LOOP(a_request_that_failed_twice_is_made_again_only_if_they_gave_something, 2)
{
    card_with(1024, 0);
    job_asks(pytorch, 2048);
    request.failures = 2;
    plan_note_room(&request, SOURCES_OTHERS, _i);
    assert_action(_i ? ACTION_CALL : ACTION_REFUSE);
}

TEST(the_processs_own_sources_do_not_earn_it_more_tries)
{
    card_with(1024, 0);
    job_asks(pytorch, 2048);
    plan_note_room(&request, SOURCE_CACHES, true);
    plan_note_failure(&request);
    plan_note_room(&request, SOURCE_CACHES | SOURCE_RESERVE, true);
    ck_assert_uint_eq(request.failures, 1);
}

/* The limit leaves the job only its reserve, and the card has 2 GiB more. */
static void under_a_limit(void)
{
    card_with(1024, 512);
    card.limited = true;
    card.free += 2 * GiB;
}

TEST(neighbours_are_not_troubled_when_only_the_jobs_limit_is_in_the_way)
{
    under_a_limit();
    job_asks(unknown, 2048);
    assert_room_from(SOURCE_CACHES);
    job_asks(unknown, 2049);
    assert_room_from(SOURCES_OTHERS);
    library_asks(LIBRARY_CUFFT, 3072);
    plan_note_failure(&request);
    assert_room_from(SOURCES_OWN | SOURCE_CACHES);
    card.budget = NULL;
    assert_room_from(SOURCES_OWN | SOURCE_CACHES);
}

TEST_LOOP(unless_a_process_of_the_job_has_a_reserve_under_it_or_there_is_no_limit, 3)
{
    under_a_limit();
    card.others_hold = _i == 0;
    card.others_waiting = _i == 1;
    card.limited = _i != 2;
    job_asks(unknown, 2048);
    assert_room_from(SOURCES_OTHERS);
}

static enum reach reach_after_failing(void)
{
    request.failures = 2;
    assert_room_from(SOURCES_OTHERS);
    return plan().need.reach;
}

TEST(an_asker_that_keeps_a_reserve_takes_all_of_the_others)
{
    card_with(1024, 0);
    job_asks(cupy, 2048);
    ck_assert_int_eq(reach_after_failing(), REACH_ALL);
}

TEST(one_that_keeps_none_spares_those_that_are_starting_while_it_has_a_cache_to_empty)
{
    card_with(1024, 0);
    job_asks(pytorch, 2048);
    ck_assert_int_eq(reach_after_failing(), REACH_SETTLED);
    budget.size = 0;
    job_asks(cupy, 2048);
    ck_assert_int_eq(reach_after_failing(), REACH_SETTLED);
}

TEST_LOOP(when_a_refusal_would_be_final_it_spares_only_one_of_them, 4)
{
    card_with(1024, 0);
    job_asks(pytorch, 2048);
    request.ask.caller.retries = _i != 0;
    request.ask.last_chance = _i == 1;
    loan.state = _i == 2 ? LOAN_OPEN : LOAN_CLOSED;
    if (_i == 3)
        was_refused_just_now();
    ck_assert_int_eq(reach_after_failing(), REACH_ALL_BUT_ONE);
}

TEST(pytorch_waits_once_before_it_takes_what_another_process_let_go_for_its_handle)
{
    card_with(1024, 0);
    card.free += GiB;
    card.others_waiting = true;
    job_asks(pytorch, 1024);
    assert_action(ACTION_CALL);
    job_asks(pytorch, 1025);
    assert_room_from(SOURCES_OTHERS);
    plan_note_room(&request, SOURCES_OTHERS, false);
    assert_action(ACTION_CALL);
}

/* ---- The job's request: memory that the driver does not show as free ---- */

/* The budget refuses it, and there is nobody left to ask. */
static void beyond_the_budget(struct treatment caller, size_t mib)
{
    card_with(1024, 512);
    job_asks(caller, mib);
    plan_note_room(&request, SOURCES_OTHERS, false);
}

TEST(no_refusal_is_final_until_the_driver_has_been_asked)
{
    beyond_the_budget(unknown, 513);
    assert_action(ACTION_CALL);
    plan_note_failure(&request);
    assert_action(ACTION_REFUSE);
}

TEST(the_whole_reserve_is_held_first_if_the_driver_could_meet_the_request_out_of_it)
{
    beyond_the_budget(unknown, 512);
    assert_action(ACTION_HOLD);
    request.has_held = true;
    assert_action(ACTION_REFUSE);
    other_takes(&budget, MiB);
    card.held = 1022 * MiB; /* all that whole pages can hold */
    assert_action(ACTION_CALL);
}

TEST_LOOP(the_driver_is_not_asked_if_the_reserve_or_anothers_handle_would_be_at_risk, 2)
{
    beyond_the_budget(unknown, 2048);
    card.may_hold = _i;
    card.others_waiting = _i;
    assert_action(ACTION_REFUSE);
}

TEST(with_nothing_owed_there_is_no_risk)
{
    beyond_the_budget(cupy, 2048);
    card.may_hold = false;
    budget.owed = 0;
    assert_action(ACTION_CALL);
}

TEST(the_processs_own_managed_memory_gives_way_before_a_cache_or_a_neighbour)
{
    card_with(1024, 512);
    card.yields = true;
    job_asks(cupy, 2048);
    assert_action(ACTION_HOLD);
    request.has_held = true;
    assert_action(ACTION_CALL);
    plan_note_failure(&request);
    assert_room_from(SOURCES_OTHERS);
}

/* ---- Calls that name no size, and stream-ordered pools ---- */

TEST(a_card_is_full_with_less_than_a_quarter_or_one_gib_available)
{
    ck_assert(plan_card_is_full(4 * GiB - 1, 16 * GiB));
    ck_assert(!plan_card_is_full(4 * GiB, 16 * GiB));
    ck_assert(plan_card_is_full(GiB - 1, 2 * GiB));
    ck_assert(!plan_card_is_full(GiB, 2 * GiB));
}

TEST(a_pool_grows_freely_only_while_the_whole_reserve_is_held)
{
    card_with(1024, 1022);
    assert_mib(plan_pool_growth(&card, 5 * MiB), 5);
    other_takes(&budget, MiB);
    assert_mib(plan_pool_growth(&card, 5 * MiB), 0);
    card.budget = NULL;
    assert_mib(plan_pool_growth(&card, 5 * MiB), 5);
}

TEST_LOOP(under_a_limit_or_beside_anothers_handle_a_pool_needs_its_whole_step_of_32_mib, 2)
{
    card_with(4096, 1024);
    card.limited = _i;
    card.others_waiting = !_i;
    assert_mib(plan_pool_growth(&card, 1), 32);
    assert_mib(plan_pool_growth(&card, 32 * MiB), 32);
    assert_mib(plan_pool_growth(&card, 32 * MiB + 1), 64);
    ck_assert_uint_eq(plan_pool_growth(&card, TiB + 1), TiB + 1);
}

/* ---- The loop of shim/requests/alloc.c, against a model of the driver and of shim/room ---- */

enum { STEPS_MAX = 20 };

struct model {
    size_t cache;      /* that a framework would give */
    size_t neighbours; /* that they would let go */
    size_t slack;      /* shown as free, but not to be had */
    size_t handle;     /* let go by another process, for its constructor */
    unsigned asked;    /* of those two sources */
    const char *fault;
};

static size_t some(unsigned *seed, size_t bytes)
{
    return rand_r(seed) % 2 ? random_up_to(seed, bytes) : 0;
}

static void measure(const struct model *model)
{
    card.available = minus(card.free, model->handle);
    card.pool_can_give = card.idle;
    card.others_waiting = model->handle;
    budget_update(&budget, card.available + card.held + card.idle, budget.live);
}

static struct model random_scene(unsigned *seed)
{
    const struct treatment callers[] = {
        unknown, cupy, pytorch, {.allowance = ALLOW_ALL}, {ALLOW_ALL_BUT_HALF, .retries = true}};
    card_with(random_up_to(seed, 3 * GiB) / MiB, 0);
    budget.terms.lend_mode = rand_r(seed) % (LEND_ALWAYS + 1);
    hold_of_the_reserve(some(seed, budget.owed) / MiB);
    card.free -= card.idle = some(seed, card.free);
    card.yields = rand_r(seed) % 4 == 0;
    card.may_hold = rand_r(seed) % 4;
    card.library_waiting = rand_r(seed) % 4 == 0;

    struct model model = {0};
    model.cache = some(seed, GiB);
    model.neighbours = some(seed, GiB);
    model.slack = some(seed, 64 * MiB);
    card.free += model.handle = some(seed, some(seed, GiB));
    measure(&model);

    size_t mib = 1 + random_up_to(seed, 4 * GiB) / MiB;
    if (rand_r(seed) % 4)
        job_asks(callers[rand_r(seed) % (sizeof callers / sizeof *callers)], mib);
    else
        library_asks(LIBRARY_CUDNN, mib);
    if (rand_r(seed) % 4 == 0)
        was_refused_just_now();
    return model;
}

static bool may_take_all(void)
{
    return request.library || request.ask.caller.allowance == ALLOW_ALL;
}

static bool let_go(size_t *store, size_t keep)
{
    size_t bytes = minus(*store, keep);
    *store -= bytes;
    card.free += bytes;
    return bytes;
}

static bool draw_on(struct model *model, enum source source, const struct need *need)
{
    if (source == SOURCE_POOL)
        return let_go(&card.idle, 0);
    if (source == SOURCE_RESERVE) {
        let_go(&card.held, need->held);
        return true;
    }
    bool own_would_do = request.ask.bytes + model->slack <= card.available + card.held + card.idle;
    if (model->asked != (source == SOURCE_CACHES ? 0 : SOURCE_CACHES) || card.idle)
        model->fault = "a source was tried twice, or out of turn";
    if (may_take_all() && own_would_do)
        model->fault = "another was troubled for what the process had itself";
    model->asked |= source;
    return let_go(source == SOURCE_CACHES ? &model->cache : &model->neighbours, 0);
}

static void make_room(struct model *model, struct need need)
{
    unsigned tried = request.sources;
    bool made = false;
    for (enum source source = 1; source & (made ? SOURCES_OWN : SOURCES_ALL); source <<= 1)
        if (need.sources & ~tried & source) {
            tried |= source;
            made |= draw_on(model, source, &need);
        }
    plan_note_room(&request, tried, made);
}

/* Says whether the request was met. */
static bool play(struct model *model)
{
    for (int step = 0; step < STEPS_MAX; step++) {
        measure(model);
        struct plan next = plan();
        if (next.action == ACTION_REFUSE)
            return false;
        if (next.action == ACTION_MAKE_ROOM) {
            make_room(model, next.need);
        } else if (next.action == ACTION_HOLD) {
            size_t more = min(minus(budget.owed, card.held), minus(card.available, model->slack));
            card.held += more;
            card.free -= more;
            request.has_held = true;
        } else if (request.ask.bytes + model->slack > card.free) {
            plan_note_failure(&request);
        } else {
            return true;
        }
    }
    model->fault = "it does not end";
    return false;
}

TEST(a_request_ends_tries_sources_in_order_and_gets_what_its_caller_may_take)
{
    enum { SCENES = 20000 };
    unsigned met_after[SOURCES_OTHERS + 1] = {0};
    for (unsigned scene = 0; scene < SCENES; scene++) {
        unsigned seed = scene;
        struct model model = random_scene(&seed);
        size_t all = card.free + card.held + card.idle + model.cache + model.neighbours;
        bool fits = request.ask.bytes + model.slack <= all;
        bool met = play(&model);
        met_after[model.asked] += met;

        if (may_take_all() && fits && !met)
            model.fault = "it was refused what the card had";
        if (!met && model.asked != SOURCES_OTHERS)
            model.fault = "it was refused with a source untried";
        if (met && budget.terms.lend_mode == LEND_NEVER && !request.library &&
            request.ask.caller.allowance == ALLOW_OFFER &&
            request.ask.bytes > budget_offer(&budget))
            model.fault = "the reserve was lent";
        if (model.fault)
            ck_abort_msg("scene %u: %s", scene, model.fault);
    }
    ck_assert(met_after[0] && met_after[SOURCE_CACHES] && met_after[SOURCES_OTHERS]);
}

/* ---- A trial ---- */

TEST_LOOP(on_an_observed_card_the_driver_is_called_once_and_has_the_last_word, 2)
{
    card_with(1024, 0);
    card.observed = card.pool_can_give = card.others_waiting = true;
    if (_i)
        library_asks(LIBRARY_CUFFT, 2048);
    else
        job_asks(unknown, 2048);
    assert_action(ACTION_CALL);
    ck_assert_uint_eq(plan_pool_growth(&card, MiB), 0);

    request.was_passed_on = true;
    assert_action(ACTION_REFUSE);
    request.was_passed_on = false;
    plan_note_failure(&request);
    assert_action(ACTION_REFUSE);
}

/* ---- Waiting ---- */

/* Every other source has been tried, and the driver has failed. */
static void has_run_out(void)
{
    request.may_wait = true;
    request.sources = SOURCES_ALL;
    request.failures = 2;
    request.has_held = true;
}

static void assert_waits_for(size_t mib)
{
    assert_action(ACTION_WAIT);
    assert_mib(plan().shortfall, mib);
}

TEST(a_request_waits_only_if_it_may_and_only_instead_of_being_refused)
{
    card_with(1024, 0);
    job_asks(pytorch, 3000);
    request.may_wait = true;
    assert_action(ACTION_CALL);
    has_run_out();
    assert_waits_for(1976);
    request.may_wait = false;
    assert_action(ACTION_REFUSE);
}

TEST_LOOP(a_caller_that_leaves_the_reserve_waits_for_that_much_more, 8)
{
    card_with(1024, 0);
    job_asks(unknown, 3000 + 2 * (size_t)_i);
    has_run_out();
    assert_waits_for(3000 + 2 * (size_t)_i);
}

TEST(a_library_waits_for_what_it_lacks_and_no_reserve)
{
    card_with(100, 0);
    library_asks(LIBRARY_CUFFT, 800);
    has_run_out();
    assert_waits_for(700);
}

TEST(a_request_that_the_driver_failed_though_it_showed_the_room_waits_for_any_change)
{
    card_with(1024, 0);
    job_asks(pytorch, 1000);
    has_run_out();
    assert_waits_for(2);
}

TEST(a_request_on_a_card_that_cannot_be_measured_is_judged_by_the_last_figures)
{
    card_with(100, 0);
    job_asks(unknown, 800);
    card.budget = NULL;
    has_run_out();
    assert_waits_for(700);
}

TEST(a_request_larger_than_the_card_does_not_wait)
{
    card_with(100, 0);
    library_asks(LIBRARY_CUFFT, 16384);
    has_run_out();
    assert_waits_for(16284);
    request.ask.bytes += BUDGET_GRAIN;
    assert_action(ACTION_REFUSE);
    card.capacity = SIZE_MAX;
    request.ask.bytes = SIZE_LARGEST + BUDGET_GRAIN;
    assert_action(ACTION_REFUSE);
}

TEST(a_request_over_the_limit_does_not_wait_and_one_under_it_does)
{
    card_with(100, 0);
    card.limited = true;
    card.limit_free = 800 * MiB;
    job_asks(pytorch, 800);
    has_run_out();
    assert_waits_for(700);
    card.limit_free -= BUDGET_GRAIN;
    assert_action(ACTION_REFUSE);
}

TEST(after_a_wait_a_request_starts_afresh_or_is_refused)
{
    card_with(100, 0);
    job_asks(unknown, 800);
    has_run_out();
    plan_note_wait(&request, false);
    assert_action(ACTION_REFUSE);
    ck_assert(request.sources && request.failures && request.has_held);
    plan_note_wait(&request, true);
    ck_assert(request.may_wait && !request.sources && !request.failures && !request.has_held);
}
