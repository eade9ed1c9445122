"""A real Slurm of one node, on the loopback address. It needs root, slurm-wlm and munge."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

LINK = Path("/etc/slurm/slurm.conf")  # the plugin drops SLURM_CONF before its nested srun
# For Snakemake: there is no accounting, and jobs are short.
OPTIONS = ["--slurm-status-command", "squeue", "--latency-wait", "5"]
OPTIONS += ["--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"]


def slurm_conf(folder):
    host = socket.gethostname().partition(".")[0]
    settings = {
        "ClusterName": "priorscope",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmUser": "root",
        "AuthInfo": f"socket={folder}/munge.socket",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool",
        **{
            f"{daemon}{kind}File": folder / f"{daemon}.{kind}"
            for daemon in ("Slurmctld", "Slurmd")
            for kind in ("Pid", "Log")
        },
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "MpiDefault": "none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SlurmdParameters": "config_overrides",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=1 RealMemory=8000",
        "PartitionName": f"test Nodes={host} Default=YES MaxTime=INFINITE State=UP",
    }
    return "".join(f"{key}={value}\n" for key, value in settings.items())


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextmanager
def one_node_slurm():
    assert not LINK.exists(), "this machine has a Slurm of its own"
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    for name in ("state", "spool"):
        (folder / name).mkdir()
    (folder / "slurm.conf").write_text(slurm_conf(folder))
    subprocess.run(["mungekey", "--create", "--keyfile", folder / "munge.key"], check=True)
    munge = [
        f"--{option}={folder}/munge.{option.removesuffix('-file')}"
        for option in ("key-file", "socket", "pid-file", "log-file", "seed-file")
    ]
    # Through /proc, the link dangles once this process is killed, and the next run may replace it.
    LINK.unlink(missing_ok=True)
    LINK.symlink_to(f"/proc/{os.getpid()}/root{folder}/slurm.conf")
    try:
        for daemon in (["munged", *munge], ["slurmctld"], ["slurmd"]):
            subprocess.run(daemon, check=True)
        wait_for(lambda: b"idle" in subprocess.run(["sinfo"], capture_output=True).stdout)
        yield
    finally:
        for name in ("Slurmd.Pid", "Slurmctld.Pid", "munge.pid"):
            with suppress(OSError):
                os.kill(int((folder / name).read_text()), signal.SIGTERM)
        LINK.unlink()
        shutil.rmtree(folder, ignore_errors=True)
