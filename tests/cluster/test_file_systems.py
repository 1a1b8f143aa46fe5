"""The shared state on the file systems that a node or a container may offer."""

import signal
import subprocess
import sys

import pytest

from harness import GIB, state, wait_until

JOB = {"LIMIT": "8G", "JOB": "one"}

# Closes any descriptor of the shim's between two allocations, and forks a child that outlives it.
CLOSES_DESCRIPTORS = """
import ctypes, os, sys
runtime = ctypes.CDLL("libcudart.so")
def take(size):
    assert runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(size)) == 0
take(4 << 30)
for fd in map(int, os.listdir("/proc/self/fd")):
    if "cuheadroom-0" in os.path.realpath(f"/proc/self/fd/{fd}"):
        os.close(fd)
take(1 << 30)
if os.fork() == 0:
    print("waiting", flush=True)
sys.stdin.read()
os._exit(0)
"""


@pytest.fixture
def node(machine):
    node = machine(context=320)
    yield node
    while node.state.is_mount():
        subprocess.run(["umount", "--lazy", node.state], check=True)


def mount(node, kind, options):
    subprocess.run(["mount", "-t", kind, "-o", options, kind, node.state], check=True)


def is_refused_5_gib(node):
    result = node.run(["steps", "ask=5G"], settings=JOB)
    (message,) = result.messages
    return result.stdout == "refused\n" and "the job's limit is 8 GiB" in message


@pytest.mark.parametrize(
    ("options", "cause"),
    [("ro", "Read-only"), ("size=4k", "No space"), ("nr_inodes=2", "No space")],
)
def test_when_it_is_full_or_read_only_the_limit_holds_per_process(node, options, cause):
    mount(node, "tmpfs", options)
    if options != "ro":
        (node.state / "filler").write_text("x")
    result = node.run(["steps", "fill", "cudnn"], settings=JOB)
    assert result.ok, result
    (message,) = result.messages
    assert cause in message
    assert 7 * GIB <= node.card()["peak"] <= 8 * GIB
    node.assert_unharmed(["steps", "malloc=1G", "cudnn"])


@pytest.mark.parametrize("kind", ["tmpfs", "overlay"])
def test_a_share_outlasts_closed_descriptors_and_ends_with_its_process(node, kind):
    mount(node, "tmpfs", "noexec")
    if kind == "overlay":
        layers = {name: node.state / name for name in ("lowerdir", "upperdir", "workdir")}
        for layer in layers.values():
            layer.mkdir()
        mount(node, kind, ",".join(f"{name}={path}" for name, path in layers.items()))
    parent = node.start([sys.executable, "-c", CLOSES_DESCRIPTORS], settings=JOB)
    parent.expect("waiting")
    assert is_refused_5_gib(node)
    parent.signal(signal.SIGKILL)
    wait_until(lambda: not parent.running)
    assert state.listed(node) == []
