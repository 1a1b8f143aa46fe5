"""`make mutations`: removes each guard against a race from the library, and expects a race to fail.

The races are in tests/fixtures/races, and test_races.py shows that they pass with the guards.
"""

import pytest

from harness import ROOT
from harness.mutants import build_mutant
from harness.races import PREMISE_NOT_MET, RACES, run_race

AWAIT_FREES = "card_lock_after(card, &card->gate.frees)"
AWAIT_ENDING = "card_await(context->card, &context->endings)"


def locked(call):
    return f"{{ card_lock(card); {call}; card_unlock(card); }}"


# By file in shim/: the race that must fail, the guard's text, and what replaces that.
GUARDS = {
    "base/fork.c": [
        ("fork_while_locking_the_bell", "pthread_atfork(lock, unlock, unlock)", "0"),
    ],
    "card/accounts.c": [
        ("request_during_a_free", "  card->accounts.releasing;", "0;"),
        ("refill_during_a_rescue", "!card->rooms.rescues && ", ""),
        ("refill_during_an_eviction", "!card->gate.frees && ", ""),
        ("request_during_an_eviction", " || card->gate.frees", ""),
        ("card_fills_during_a_constructor", "_waiting = card->rooms.rescues", "_waiting = 0"),
        ("neighbour_looks_during_a_rescue", ".free, card->accounts.others.let_go)", ".free, 0)"),
    ],
    "card/balance.c": [
        ("refill_during_a_loan", "!card->rooms.open && ", ""),
    ],
    "card/card.c": [
        (
            "card_is_met_by_two_threads",
            "!atomic_compare_exchange_strong(&cards, &first, made)",
            "!(cards = made)",
        ),
    ],
    "card/context.c": [
        ("context_outlives_the_primary_one", "context->generation++;", ""),
        ("context_is_reused_at_once", "context_forget(context); /*", "return context; /*"),
        ("context_without_an_id_is_reused_at_once", "if (!driver.context_id)", "if (false)"),
        ("reused_context_ends_too", AWAIT_ENDING, ""),
        ("reused_context_has_a_stream", AWAIT_ENDING, ""),
    ],
    "card/drain.c": [
        (
            "capture_begins_during_a_free",
            "card_lock_after(card, &card->gate.visits)",
            "card_lock(card)",
        ),
        ("free_follows_peer_access", "idle_follow_gate(card);", ""),
        ("second_capture_finds_idle_blocks", "if (!may_free)", "if (false)"),
        ("peer_access_during_an_eviction", AWAIT_FREES, "card_lock(card)"),
        ("captures_begin_together", "pthread_mutex_lock(&draining);\n    int", "int"),
        ("peer_access_enabled_twice", "drained & reason)", "gate_reasons & reason)"),
        ("eviction_while_a_context_ends", "card->gate.endings++;", ""),
        ("context_without_an_id_is_reused_at_once", "context->generation++;", ""),
        ("context_ends_during_an_eviction", "card_await(card, &card->gate.visits);", ""),
    ],
    "card/gate.c": [
        ("rescue_beside_a_capture", "gate_is_closed_for(CLOSED_CAPTURE)", "false"),
        ("query_beside_a_capture", "gate_is_closed_for(CLOSED_CAPTURE)", "false"),
        ("rescue_beside_a_capture", "if (relaxed->needed)", "if (false)"),
    ],
    "card/holdings.c": [
        ("handle_is_reused", " && holding->receipt.serial == receipt.serial", ""),
        ("handle_is_reused", "if (stale)", "if (false)"),
    ],
    "card/idle.c": [
        ("free_while_waiting_for_a_neighbour", "card->rooms.open > card->rooms.rescues", "false"),
        ("free_is_deferred_during_a_wait", "pool, mark)", "pool, UINT64_MAX)"),
    ],
    "card/reserve.c": [
        (
            "holder_comes_as_a_neighbour_asks",
            "!card_may_keep(card)",
            "(card_may_keep(card), false)",
        ),
    ],
    "card/visit.c": [
        ("eviction_while_a_context_ends", "!gate_allows(context->card, GATE_PUSH)", "false"),
        ("eviction_after_an_unseen_end", "if (is_current(context))", "if (true)"),
    ],
    "hooks/contexts.c": [
        (
            "capture_in_a_reused_stream",
            "capture_stream_gone(mark",
            "capture_stream_gone(capture_mark()",
        ),
        ("capture_follows_another", "capture_check(mark", "capture_check(capture_mark()"),
        ("peer_access_enabled_twice", " || status == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED", ""),
    ],
    "hooks/memory.c": [
        (
            "range_is_mapped_again",
            "mappings_take(address, size);\n    CUresult status = real(address, size);",
            "NULL; CUresult status = real(address, size); taken = mappings_take(address, size);",
        ),
    ],
    "hooks/wrappers.c": [
        (
            "launch_takes_no_lock",
            "this_thread.inside += (is_drivers);",
            "this_thread.inside += (is_drivers); void request_finish_on(uint64_t);"
            "if (IS(kind, on_launch)) request_finish_on(1);",
        ),
    ],
    "requests/alloc.c": [
        ("request_during_an_eviction", AWAIT_FREES, "card_lock(card)"),
        (
            "two_requests_for_the_last_memory",
            "allowed ? allocation->attempt(allocation) : CUDA_ERROR_OUT_OF_MEMORY",
            "2; card_unlock(miss->card); if (allowed) status = allocation->attempt(allocation);"
            "card_lock(miss->card)",
        ),
        (
            "hit_while_a_limit_is_contested",
            "clock_pause(SHARE_PAUSE_US);",
            locked("clock_pause(1)"),
        ),
    ],
    "requests/arena.c": [
        ("two_threads_start_the_arena", "epoch->arena == ARENA_TAKING || ", ""),
    ],
    "requests/exit.c": [
        ("exit_while_answering_a_neighbour", "workers_stop()", "(void)0"),
    ],
    "requests/finish.c": [
        ("query_while_nobody_reads_a_warning", "log_flush();", locked("log_flush()")),
    ],
    "requests/free.c": [
        ("two_cards_share_no_lock", "likely = context_guess.context", "likely = NULL"),
        ("two_arenas_share_no_lock", "likely = context_guess.context", "likely = NULL"),
        ("free_comes_as_a_capture_begins", "gate_allows(card, GATE_TIDY)", "true"),
        ("free_from_another_context", " && id == free->id", ""),
        ("reused_address_is_freed", "context_pool_for(owner, address)", "owner->pool"),
        (
            "address_is_reused",
            "tracking_drop(tracked)",
            "tracking_drop(tracking_find(tracked.receipt.key))",
        ),
    ],
    "requests/lifetime.c": [
        (
            "capture_in_a_reused_context",
            "capture_context_gone(ending.captures",
            "capture_context_gone(capture_mark()",
        ),
        ("context_is_reused_at_once", " && ending.context->id == ending.id", ""),
    ],
    "requests/query.c": [
        ("query_during_an_eviction", AWAIT_FREES, "card_lock(card)"),
        ("reused_address_is_looked_up", "context_pool_for(context, address)", "context->pool"),
    ],
    "requests/stream_ordered.c": [
        ("pool_is_reused", "state = ORDERED_ENDING", "state = ORDERED_IN_USE"),
        ("pool_is_reused_on_another_card", "state = ORDERED_ENDING", "state = ORDERED_IN_USE"),
    ],
    "requests/tracking.c": [
        ("handle_is_reused_on_another_card", "serial > newest.receipt.serial", "serial"),
        (
            "handle_is_reused_on_another_card",
            "serial > newest.receipt.serial",
            "serial && !newest.card",
        ),
    ],
    "room/neighbours.c": [
        ("hit_while_waiting_for_a_neighbour", "clock_pause(pause);", locked("clock_pause(pause)")),
        (
            "holder_comes_after_a_neighbour_let_go",
            "return gained;",
            "bell_end_asking(&card->bell, room->reach); room->asking = 0; return gained;",
        ),
    ],
    "room/pool.c": [
        ("request_comes_as_a_capture_begins", "gate_await_drained();", ""),
    ],
    "room/reserve.c": [
        ("neighbour_looks_during_a_rescue", "card_publish(card); /* first", "/*"),
        ("load_during_an_eviction", AWAIT_FREES, "card_lock(card)"),
    ],
    "room/room.c": [
        ("two_loads_need_the_reserve", "made |= source == SOURCE_RESERVE;", ""),
    ],
    "share/bell.c": [
        (
            "holder_comes_as_a_neighbour_asks",
            "    if (opening == OPENED) {\n        if (stance",
            "if (opening == OPENED) { bool before = is_asked(bell, &file, stance);\n"
            "#define is_asked(...) before\n if (stance",
        ),
    ],
    "share/ledger.c": [
        ("fork_while_joining_the_ledger", "fork_defer();", ""),
    ],
}
ROWS = [(f"shim/{path}", *row) for path, rows in GUARDS.items() for row in rows]


def run_with(machine, directory, race, path, text):
    library = directory / "libcuheadroom.so"
    build_mutant(library, path, text)
    return run_race(machine, race, library)


def test_a_library_rebuilt_with_no_change_passes(machine, tmp_path):
    path, race = ROWS[0][:2]
    assert run_with(machine, tmp_path, race, path, (ROOT / path).read_text()).ok


def test_every_race_is_one_that_can_fail():
    assert {row[1] for row in ROWS} == set(RACES)


@pytest.mark.parametrize(
    ("path", "race", "guard", "replacement"), ROWS, ids=[f"{row[0]}: {row[1]}" for row in ROWS]
)
def test_a_missing_guard_is_noticed(machine, tmp_path, path, race, guard, replacement):
    text = (ROOT / path).read_text()
    assert text.count(guard) == 1
    result = run_with(machine, tmp_path, race, path, text.replace(guard, replacement))
    assert result.returncode not in (0, PREMISE_NOT_MET), result
