"""Leases, on a machine with four made-up cards."""

import gc
import os
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import pytest
import torch
from filelock import FileLock, Timeout
from priorscope.backends.local import gpus, loading
from priorscope.config.models import Model, ModelSetup

FREE = {"0": "100", "1": "80000", "2": "[N/A]", "3": "40000"}
LEASE = """
import os, sys
from priorscope.backends.local.gpus import leased_gpus
with leased_gpus(1):
    print(os.environ["CUDA_VISIBLE_DEVICES"], flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def cards(tmp_path, monkeypatch):
    rows = "".join(f"{index}, GPU-{index}, {free}\\n" for index, free in FREE.items())
    program = tmp_path / "nvidia-smi"
    program.write_text(f"#!/bin/sh\nprintf '{rows}'\n")
    program.chmod(0o755)
    environment = {key: value for key, value in os.environ.items() if not key.startswith("CUDA_")}
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(gpus.shutil, "which", lambda name: str(program))
    run = gpus.subprocess.run
    monkeypatch.setattr(gpus.subprocess, "run", lambda command, **options: run([program, *command[1:]], **options))


def held_by_us():
    """As another process would find them."""

    def is_held(gpu):
        try:
            with FileLock(gpus._lock_file(gpu), timeout=0):
                return False
        except Timeout:
            return True

    return [gpu for gpu in FREE if is_held(gpu)]


def test_a_job_gets_the_emptiest_cards_that_nobody_holds():
    with FileLock(gpus._lock_file("1")), gpus.leased_gpus(2):
        assert (os.environ["CUDA_VISIBLE_DEVICES"], os.environ["CUDA_DEVICE_ORDER"]) == ("3,0", "PCI_BUS_ID")
    assert held_by_us() == []


def test_cards_may_be_named_by_uuid():
    os.environ["CUDA_VISIBLE_DEVICES"] = "GPU-0,GPU-3"
    with gpus.held_gpus(1) as held:
        assert held == ["GPU-3"]


def test_waiting_is_said_once(monkeypatch, caplog):
    other, naps = FileLock(gpus._lock_file("0")), []
    other.acquire()
    monkeypatch.setattr(gpus, "time", SimpleNamespace(sleep=lambda _: naps.append(len(naps) and other.release())))
    with gpus.held_gpus(4):
        assert (len(naps), caplog.text.count("Waiting for a GPU")) == (2, 1)


def test_outside_a_job_a_model_holds_its_cards_while_it_is_loaded(monkeypatch):
    def load(model, pinned, dtype, placement, **_):
        module = torch.nn.Module()
        module.cards = sorted(placement.get("max_memory", []))
        return module

    monkeypatch.setattr(loading, "_load", load)
    monkeypatch.setattr(loading, "choose_device", lambda *_: "cuda")
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: (1, 1))
    os.environ["CUDA_VISIBLE_DEVICES"] = "3,0,1"
    in_a_job = loading.load_weights(ModelSetup(source="m"), None, "float32")
    assert (in_a_job.cards, held_by_us()) == ([], [])
    one = loading.load_weights(Model(source="m"), None, "float32")
    two = loading.load_weights(Model(source="m", resources={"gpus": 2}), None, "float32")
    assert (one.cards, two.cards, held_by_us()) == ([2], [0, 2], ["1", "3"])
    del two
    gc.collect()
    assert (held_by_us(), os.environ["CUDA_VISIBLE_DEVICES"]) == (["1"], "3,0,1")


def test_each_job_gets_its_own_gpu_or_waits(tmp_path):
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "3,5", "TMPDIR": str(tmp_path)}

    def job():
        return subprocess.Popen(
            [sys.executable, "-c", LEASE], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    with job() as first, job() as second:
        held = [first.stdout.readline(), second.stdout.readline()]
        with job() as third:
            second.stdin.close()
            assert third.stdout.readline() == held[1]
    assert sorted(held) == ["3\n", "5\n"]
