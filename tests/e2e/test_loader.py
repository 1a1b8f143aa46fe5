"""The loader's answers under the shim: the same as without it, but for the hooks themselves.

These programs need only glibc, so `make test-compat` runs them on glibc 2.17 and aarch64 too.
"""

import itertools
import shutil

import pytest

from harness import BUILD, LIBRARY

LOADER = BUILD / "loader"
OPENER = LOADER / "opener"

# A hooked function, and the stubs that define it: two versions, and a wheel's renamed copy.
STUBS = {
    "cudnnCreate": ["libcudnn.so.8", "libcudnn.so.9", "libcudnn-1a2b3c4d.so.9"],
    "cudaMalloc": ["libcudart.so.12", "libcudart.so.13", "libcudart-1a2b3c4d.so.13"],
    "cuMemAlloc_v2": ["libcuda.so.1"],
}
EACH_STUB = [(function, stub) for function, stubs in STUBS.items() for stub in stubs]
WITH_VERSIONS = ["cudnnCreate", "cudaMalloc"]


def load(stub, scope="local"):
    return f"{scope}={LOADER / stub}"


def client(stub, scope="local"):
    return load(f"client-of-{stub}", scope)


def reached(result):
    return [line.split()[1] for line in result.stdout.splitlines() if line.startswith("reached")]


def run_alike(m, *steps):
    """The stubs that the steps reach, which are the same with the shim and without."""
    return reached(m.assert_unharmed([OPENER, *steps], same_output=True))


@pytest.mark.plain_build  # a sanitizer's dlopen loses its caller
@pytest.mark.parametrize("settings", [{}, {"DISABLE": 1}], ids=["enabled", "disabled"])
def test_lookups_of_other_names_keep_their_caller_and_their_errors(machine, settings):
    command = [LOADER / "lookups", LOADER / "libplugin.so"]
    result = machine().assert_unharmed(command, same_output=True, settings=settings)
    # These would differ if the shim, and not the program, seemed to be asking.
    assert {
        "first next twin: libsecond.so; no error",
        "plugin next twin: libdependency.so; no error",
        "plugin default private: libdependency.so; no error",
        "plugin origin: libdependency.so; no error",
        "still loaded: 0",
    } <= set(result.stdout.splitlines())


@pytest.mark.parametrize("scope", ["use=default", "use=self", load("libother.so.1")])
def test_a_hooked_name_with_nothing_behind_it_is_not_found(machine, scope):
    result = machine().run([OPENER, scope, *(f"find={name}" for name in STUBS)])
    for name, line in zip(STUBS, result.stdout.splitlines()):
        assert line.startswith(f"{name}: nothing;") and f"undefined symbol: {name}" in line
    assert result.ok and len(result.stdout.splitlines()) == len(STUBS), result


@pytest.mark.parametrize("scope", ["use=default", "use=self"])
@pytest.mark.parametrize("function", STUBS)
def test_a_local_library_stays_out_of_the_global_scope(machine, function, scope):
    result = machine().run([OPENER, load(STUBS[function][0]), scope, f"find={function}"])
    assert result.stdout.startswith(f"{function}: nothing;"), result


@pytest.mark.parametrize("function", STUBS)
def test_a_hook_with_nothing_behind_it_fails_and_does_not_crash(machine, function):
    result = machine().run([OPENER, f"bound={function}"])
    assert result.ok and result.stdout.startswith("status"), result
    assert not result.stdout.startswith("status 0;"), result


@pytest.mark.parametrize(("function", "stub"), EACH_STUB)
def test_a_lookup_by_handle_gets_a_hook_that_reaches_that_library(machine, function, stub):
    m = machine()
    found = m.run([OPENER, load(stub), f"find={function}"])
    assert found.stdout == f"{function}: {LIBRARY.name}; no error\n", found
    assert run_alike(m, load(stub), f"call={function}") == [stub]


@pytest.mark.parametrize(("function", "stub"), EACH_STUB)
def test_a_global_library_is_reached_through_the_default_scope(machine, function, stub):
    steps = [
        load(stub, "global"),
        "use=default",
        f"call={function}",
        "use=self",
        f"call={function}",
    ]
    assert run_alike(machine(), *steps) == [stub, stub]


@pytest.mark.parametrize("call", ["linked_call", "tail_call"])
@pytest.mark.parametrize("stub", [stub for _, stub in EACH_STUB])
def test_a_local_plugin_reaches_the_library_that_it_is_linked_with(machine, stub, call):
    assert run_alike(machine(), client(stub), f"call={call}") == [stub]


@pytest.mark.plain_build  # a sanitizer's dlopen loses its caller
@pytest.mark.parametrize("scope", ["local", "now", "global"])
@pytest.mark.parametrize("driver", [[], [load("libcuda.so.1")]], ids=["first", "after-the-driver"])
def test_a_plugin_with_stubs_for_the_driver_loads_it_as_ever(machine, driver, scope):
    m, steps = machine(), [*driver, load("liblazy.so", scope)]
    assert run_alike(m, *steps, "call=start", "call=allocate") == ["liblazy.so", "libcuda.so.1"]
    assert run_alike(m, *steps, "call=allocate", "call=start") == ["libcuda.so.1", "liblazy.so"]


@pytest.mark.plain_build
@pytest.mark.parametrize("scope", ["local", "now"])
def test_a_stub_that_looks_in_the_global_scope_is_not_given_itself(machine, scope):
    steps = [load("liblazy.so", scope), "call=allocate_globally"]
    assert run_alike(machine(), *steps) == ["libcuda.so.1"]


@pytest.mark.parametrize(
    "scopes", [*itertools.product(["local", "global"], repeat=2), ("now", "global")], ids="-".join
)
@pytest.mark.parametrize("function", WITH_VERSIONS)
def test_each_plugin_reaches_the_version_that_it_would_have_bound(machine, function, scopes):
    m = machine()
    calls = ["use=0", "call=linked_call", "use=1", "call=linked_call"] * 2
    for pair in itertools.permutations(STUBS[function], 2):
        stubs = run_alike(m, *map(client, pair, scopes), *calls)
        if scopes in [("local", "local"), ("now", "global")]:
            assert stubs == [*pair, *pair]


@pytest.mark.parametrize("function", WITH_VERSIONS)
def test_each_handle_reaches_its_own_version(machine, function):
    stubs = STUBS[function]
    calls = [step for n in range(len(stubs)) for step in (f"use={n}", f"call={function}")]
    assert run_alike(machine(), *map(load, stubs), *calls, *calls) == stubs * 2


@pytest.mark.parametrize("function", STUBS)
@pytest.mark.parametrize("way", ["by handle", "linked"])
def test_a_library_can_be_closed_and_opened_again(machine, function, way):
    stub = STUBS[function][0]
    opening, call = (client, "linked_call") if way == "linked" else (load, function)
    use = [opening(stub), f"call={call}", "close"]
    # The other library moves into the addresses that were left, where a stale pointer would land.
    steps = [*use, opening("libother.so.1"), *use]
    assert run_alike(machine(), *steps) == [stub, stub]


@pytest.mark.parametrize("function", WITH_VERSIONS)
@pytest.mark.parametrize("way", ["by handle", "linked"])
def test_a_closed_library_leaves_memory_and_another_version_takes_over(machine, function, way):
    opening, call = (client, "linked_call") if way == "linked" else (load, function)
    stubs = STUBS[function] * 4
    steps = [(opening(s), f"call={call}", "close", f"loaded={LOADER / s}") for s in stubs]
    assert run_alike(machine(), *itertools.chain(*steps)) == stubs


@pytest.mark.parametrize("function", WITH_VERSIONS)
def test_a_library_reopened_at_ever_new_addresses_is_still_hooked(machine, tmp_path, function):
    stub, rounds, steps = STUBS[function][0], 20, []
    for number in range(rounds):
        squatter = shutil.copy(LOADER / "libother.so.1", tmp_path / f"squatter-{number}.so")
        steps += [load(stub), f"find={function}", f"call={function}", "close", load(squatter)]
    result = machine().run([OPENER, *steps])
    assert reached(result) == [stub] * rounds, result
    assert result.stdout.count(f"{function}: {LIBRARY.name};") == rounds, result


@pytest.mark.parametrize("function", STUBS)
def test_a_child_forked_while_threads_sit_in_dlsym_can_use_the_loader(machine, function):
    machine().assert_unharmed([LOADER / "forker", LOADER / STUBS[function][0], function])
