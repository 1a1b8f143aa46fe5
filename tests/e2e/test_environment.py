"""A limit names the job in the environment, and no program notices."""

import os

import pytest

LIMIT = {"LIMIT": "8G"}
# Two commands at once: the second asks while the first holds.
HOLDER = "exec steps malloc=5G wait <go >held"
ASKER = "exec 3>go <held; read -r _; steps ask=5G"


@pytest.fixture
def host(machine):
    host = machine(cards=[24 * 1024])
    for name in ("go", "held"):
        os.mkfifo(host.directory / name)
    return host


def test_the_layout_of_the_environment_holds_under_a_limit(host):
    result = host.assert_unharmed(["layout", "word"], same_output=True, settings=LIMIT)
    assert result.stdout.count(": 1\n") == 5
    assert "_CUHEADROOM_JOB=" in host.run(["env"], settings=LIMIT).stdout


@pytest.mark.plain_build  # a shell crashes with only the thread sanitizer preloaded
class TestALauncherThatPassesNoName:
    def test_its_workers_share_a_limit(self, host):
        assert host.run(["early-launcher", HOLDER, ASKER], settings=LIMIT).stdout == "refused\n"

    def test_so_do_workers_that_got_the_name_and_workers_that_did_not(self, host):
        script = f"({HOLDER}) & early-launcher '{ASKER}'; wait"
        assert host.run(["bash", "-c", script], settings=LIMIT).stdout == "refused\n"

    def test_two_of_them_are_two_jobs(self, host):
        host.start(["early-launcher", HOLDER], settings=LIMIT)
        assert host.run(["early-launcher", ASKER], settings=LIMIT).stdout == "granted\n"

    def test_commands_that_set_the_limit_themselves_are_two_jobs(self, host):
        commands = [f"CUHEADROOM_LIMIT=8G bash -c '{command}'" for command in (HOLDER, ASKER)]
        assert host.run(["early-launcher", *commands]).stdout == "granted\n"

    def test_so_are_commands_that_preload_the_shim_themselves(self, host):
        preload = host.environment()["LD_PRELOAD"]
        commands = [f"LD_PRELOAD={preload} bash -c '{command}'" for command in (HOLDER, ASKER)]
        result = host.run(["early-launcher", *commands], shim=False, settings=LIMIT)
        assert result.stdout == "granted\n"
