"""A real Slurm cluster of one node, with two cards of four shards each."""

import contextlib
import os
import subprocess

from harness import wait_until
from harness.process import DEADLINE

SHARDS_PER_CARD = 4

SLURM_CONF = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={directory}/munge.socket
SlurmUser=root
StateSaveLocation={directory}/controller
SlurmdSpoolDir={directory}/node
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MessageTimeout=60
GresTypes=gpu,shard
SlurmctldPort={port}
SlurmdPort={node_port}
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 Gres=gpu:2,shard:{shards}
PartitionName=all Nodes=localhost Default=YES
PartitionName=debug Nodes=localhost
"""

GRES_CONF = """\
Name=gpu File=/dev/null Flags=nvidia_gpu_env
Name=gpu File=/dev/zero Flags=nvidia_gpu_env
Name=shard Count={shards}
"""


@contextlib.contextmanager
def _daemon(command, directory, environment):
    with (directory / f"{command[0]}.log").open("w") as log:
        daemon = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        yield
    finally:
        daemon.terminate()
        daemon.wait(DEADLINE)


@contextlib.contextmanager
def cluster(directory, prolog=None, port=6817):
    """Runs the cluster, under the product's `prolog` if any. Yields its clients' variables."""
    for name in ("controller", "node"):
        (directory / name).mkdir()
    values = {"directory": directory, "shards": 2 * SHARDS_PER_CARD}
    conf = SLURM_CONF.format(**values, port=port, node_port=port + 1)
    if prolog:
        (directory / "task-prolog").write_text(f"#!/bin/sh\nexec {prolog} {SHARDS_PER_CARD}\n")
        (directory / "task-prolog").chmod(0o755)
        conf += f"TaskProlog={directory}/task-prolog\n"
    (directory / "slurm.conf").write_text(conf)
    (directory / "gres.conf").write_text(GRES_CONF.format(**values))
    # No plugin uses cgroups, but version 2 would still ask systemd for a scope.
    (directory / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (directory / "munge.key").touch(0o600)
    (directory / "munge.key").write_bytes(os.urandom(128))

    variables = {"SLURM_CONF": str(directory / "slurm.conf")}
    environment = {**variables, "PATH": os.environ["PATH"] + ":/usr/sbin"}
    munged = ["munged", "--foreground", f"--socket={directory}/munge.socket"]
    munged += [f"--{name}-file={directory}/munge.{name}" for name in ("key", "pid", "seed")]

    def node_is_idle():
        sinfo = subprocess.run(["sinfo", "-h", "-o", "%t"], env=environment, capture_output=True)
        return sinfo.stdout == b"idle\n"

    with contextlib.ExitStack() as stack:
        stack.enter_context(_daemon(munged, directory, environment))
        try:
            wait_until((directory / "munge.socket").exists, "munged")
            for name in ("slurmctld", "slurmd"):
                stack.enter_context(_daemon([name, "-D"], directory, environment))
            wait_until(node_is_idle, "Slurm's node")
        except AssertionError as error:
            logs = "".join(log.read_text() for log in directory.glob("*.log"))
            raise AssertionError(f"{error}\n{logs}") from None
        yield variables
