"""Fixtures for the tests that run real cluster software. They need root."""

import ctypes
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import slurm

from harness import BUILD, ROOT

CLONE_NEWNS, CLONE_NEWUTS, CLONE_NEWNET = 0x20000, 0x4000000, 0x40000000


@pytest.fixture(scope="session", autouse=True)
def _own_namespaces():
    """A network with nothing but loopback, so no server can be reached, and private mounts."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWNET):
        pytest.exit(f"these tests need root: {os.strerror(ctypes.get_errno())}", returncode=1)
    socket.sethostname("localhost")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # With 127.0.0.1 alone, getaddrinfo() decides that the machine has no IPv4.
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)


@pytest.fixture(scope="session")
def public():
    """A directory that other users can enter, unlike pytest's own."""
    directory = Path(tempfile.mkdtemp(prefix="cuheadroom-", dir="/tmp"))
    directory.chmod(0o755)
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(scope="session")
def prefix(public):
    """The product as an administrator installs it."""
    prefix = public / "installed"
    install = [
        "env",
        "-u",
        "MAKEFLAGS",
        "make",
        "-s",
        "-C",
        ROOT,
        "install",
        f"BUILD={os.path.relpath(BUILD, ROOT)}",
    ]
    subprocess.run([*install, f"PREFIX={prefix}"], check=True)
    return prefix


@pytest.fixture(scope="session")
def cluster(public, prefix):
    (public / "slurm").mkdir()
    with slurm.cluster(
        public / "slurm", prefix / "share/cuheadroom/slurm-task-prolog"
    ) as variables:
        yield variables
