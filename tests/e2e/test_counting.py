"""Memory is counted on the right card for as long as it lasts, and a loan is the right thread's."""

import sys
import textwrap
from pathlib import Path

import pytest
from job_runs import CREATE_FAILED, assert_cured, paused, steps

from harness import GIB, state, wait_until

CARD = 16384
OFFER = CARD - 300 - 1024


def printed(host, script, **options):
    code = "from driver_job import *\n" + textwrap.dedent(script)
    env = {"PYTHONPATH": Path(__file__).parent, "PYTHONDONTWRITEBYTECODE": 1}
    result = host.run([sys.executable, "-c", code], env=env, **options)
    assert result.ok, result
    return [int(word) for word in result.stdout.split()]


@pytest.fixture
def host(machine):
    return machine(cards=[CARD, CARD], context=300)


@pytest.mark.parametrize(
    "ending", ["call('cuMemPoolDestroy', pool)", "call('cuDevicePrimaryCtxReset_v2', 0); use(0)"]
)
def test_a_pools_blocks_count_until_they_are_freed(host, ending):
    script = f"""
        use(0)
        pool = new_pool()
        block = make("cuMemAllocFromPoolAsync", size(2048), pool, None)
        {ending}
        print(int(ask(2048) is not None), has())
        call("cuMemFreeAsync", block, None)
        call("cuCtxSynchronize")
        print(int(ask(2048) is not None))
    """
    granted, has, granted_later = printed(host, script, settings={"LIMIT": "4G"})
    assert not granted and 2048 < has <= 4096 and granted_later


def test_a_pool_that_cannot_be_destroyed_is_counted_once(host):
    script = """
        use(0)
        make("cuMemAllocAsync", size(2048), None)
        before = shown_free()
        assert cuda.cuMemPoolDestroy(make("cuDeviceGetDefaultMemPool", 0))
        make("cuMemAllocAsync", size(1024), None)
        print(before - shown_free())
    """
    assert printed(host, script, settings={"LIMIT": "8G"}) == [1024]


def test_stream_ordered_memory_belongs_to_the_streams_card(host):
    script = """
        use(1)
        stream = make("cuStreamCreate", 0)
        use(0)
        while cuda.cuMemAllocAsync(byref(c_void_p()), size(64), stream) == 0:
            pass
        print(has(0), has(1))
    """
    on_current, on_streams = printed(host, script, settings={"LIMIT": "4G"})
    assert on_current == 300 and 3072 < on_streams <= 4096


@pytest.mark.parametrize(
    "allocate",
    [
        "cuda.cuMemCreate(byref(c_void_p()), size(64), (c_int * 8)(1, 0, *location(1, 1)), None)",
        "cuda.cuMemAllocFromPoolAsync(byref(c_void_p()), size(64), pool, None)",
    ],
    ids=["physical", "pool"],
)
def test_memory_in_one_part_of_a_card_is_that_cards(machine, allocate):
    script = f"""
        use(1)
        pool = new_pool(1, part=1)
        while {allocate} == 0:
            pass
        print(has(1))
    """
    host = machine(cards=[CARD, CARD], version=13040)
    assert 3072 < printed(host, script, settings={"LIMIT": "4G"})[0] <= 4096


@pytest.mark.parametrize("free", ["call('cuMemFree_v2', b)", "call('cuMemFreeAsync', b, None)"])
def test_a_free_ends_the_loan_on_the_blocks_own_card(host, free):
    script = f"""
        use(0), use(1)
        blocks = [take(shown_free()), ask(100) or take(100)]
        use(0)
        for b in blocks:
            {free}
        call("cuCtxSynchronize")
        use(1)
        grown = 0
        while ask(20):
            grown += 20
        print(grown)
    """
    assert printed(host, script) == [OFFER]


def test_threads_that_are_refused_in_turn_are_each_lent_at_their_retry(host):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        use(0)
        take(shown_free())
        threads = [ThreadPoolExecutor(1, initializer=use, initargs=[0]) for _ in range(16)]
        def each_asks():
            return [t.submit(ask, 2 + 2 * i).result() is not None for i, t in enumerate(threads)]
        print(sum(each_asks()))
        served = 0
        for i, thread in enumerate(threads):
            served += thread.submit(ask, 2 + 2 * i).result() is not None
            assert not ask(8000)  # which ends the loan
        print(served)
    """
    assert printed(host, script) == [0, 16]


def test_slabs_emptied_in_a_streams_order_go_back(host):
    script = """
        import time
        use(0)
        take(60)
        for block in [take(1024) for _ in range(3)]:
            call("cuMemFreeAsync", block, None)
        print(has())
        end = time.monotonic() + 60
        while has() > 1024 and time.monotonic() < end:
            time.sleep(0.02)
        print(has())
    """
    before, after = printed(host, script, settings={"ARENA": "64M", "RESERVE": 0})
    assert before > 3072 and after == 300 + 64


def test_the_reserve_moves_to_the_card_that_a_reset_leaves(host):
    paused(host, "malloc=100M device=1 malloc=1G reset")
    wait_until(lambda: state.total(host, "reserve") == GIB, "a reserve")
    assert host.free(0) == (CARD - 300 - 100 - 1024) << 20


def test_memory_from_nccls_allocator_is_the_jobs(machine):
    assert_cured(machine(), steps("fill=nccl cudnn"), CREATE_FAILED, full_arena=False)


def test_a_larger_stack_gets_the_reserve(host):
    host.assert_unharmed(steps(f"malloc={OFFER}M stack=1000M"))


def test_a_mapping_gets_the_reserve(machine):
    script = f"""
        use(0)
        handle = make("cuMemCreate", size({OFFER}), (c_int * 8)(1, 0, *location(0)), None)
        address = make("cuMemAddressReserve", size({OFFER}), None, None, None)
        print(cuda.cuMemMap(address, size({OFFER}), None, handle, None))
    """
    assert printed(machine(cards=[CARD], context=300, mapping=1000), script) == [0]


def test_a_green_contexts_stream_gets_the_reserve(machine):
    script = f"""
        use(0)
        take({OFFER})
        resource = (c_int * 64)()
        call("cuDeviceGetDevResource", 0, resource, 1)
        green = make("cuGreenCtxCreate", make("cuDevResourceGenerateDesc", resource, 1), 0, 1)
        print(cuda.cuGreenCtxStreamCreate(byref(c_void_p()), green, 1, 0))
    """
    assert printed(machine(cards=[CARD], context=300, stream=1000), script) == [0]


def test_a_recapture_is_a_capture(machine):
    script = """
        use(0)
        for _ in range(4):
            call("cuMemFree_v2", take(256))
        stream, graph = make("cuStreamCreate", 0), c_void_p()
        with_idle_block = has()
        call("cuStreamBeginRecaptureToGraph", stream, 0, make("cuGraphCreate", 0), None, None)
        print(with_idle_block - has())
    """
    assert printed(machine(version=13030), script) == [256]
