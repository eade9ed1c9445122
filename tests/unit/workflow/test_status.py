"""What `status` makes of a job's log, and which models a config leaves out."""

import os
import time
from pathlib import Path

import pytest
from priorscope.cli.arguments import snakemake_arguments
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import write_text
from priorscope.common.process import STOPPED
from priorscope.config.plan import load_plan
from priorscope.workflow.lock import RunLock, live_run
from priorscope.workflow.logs import KILLED, JobLog
from priorscope.workflow.origin import Origin
from priorscope.workflow.status import Status

EXPERIMENT = {"study": "calibration", "models": ["opt-2.7b"], "datasets": "sst2"}
LOG = Path("results/logs/e/score/opt-2.7b.1-of-2.log")


def write(path, text, age):
    write_text(path, text)
    os.utime(path, (time.time() - age,) * 2)


@pytest.fixture
def state(tmp_path, monkeypatch):
    """Of a scoring job that has begun, under the config's own `on_overflow`."""
    monkeypatch.chdir(tmp_path)
    names, settings = {"experiment": "e", "model": "opt-2.7b"}, {"on_overflow": "error"}
    origin = Origin(names=names, settings=settings, inputs={}, code={}, log=str(LOG), finished=False)
    origin.write(Path("results/settings/e/shards/opt-2.7b/1-of-2.json"))

    def state(**keys):
        status = Status(load_plan({"experiments": {"e": EXPERIMENT | keys}}))
        return status.state_of("e", "opt-2.7b"), *(failure.cause for failure in status.failures())

    return state


@pytest.mark.parametrize(
    ("text", "age", "expected"),
    [
        ("Loading.\n", 5, ("running",)),
        ("Loading.\n", 120, ("failed", KILLED)),
        (f"Loading.\n{STOPPED}\n", 5, ("waiting",)),
        ("ValueError: x\nError: two\n\tlines\nprinted at exit\n", 120, ("failed", "two\nlines")),
    ],
)
def test_a_jobs_state_is_read_from_its_log(state, text, age, expected):
    write(LOG, text, age)
    assert state() == expected


def test_a_failure_waits_under_another_config_or_once_a_new_run_has_begun(state):
    write(LOG, "Error: gated\n", 120)
    assert state(on_overflow="skip") == ("waiting",)
    lock = RunLock()
    lock.acquire()
    assert (state(), live_run().pid) == (("waiting",), os.getpid())
    lock.release()
    assert (state(), live_run()) == (("failed", "gated"), None)


def test_the_executors_words_count_for_a_job_that_ran_out_of_time(state):
    write(LOG, f"{STOPPED}\n", 5)
    JobLog(LOG).add_failure("SLURM status is: 'TIMEOUT'.")
    assert state() == ("failed", "SLURM status is: 'TIMEOUT'.")


def test_without_drops_models_and_the_experiments_that_it_empties():
    experiments = {"one": EXPERIMENT, "two": EXPERIMENT | {"models": ["opt-2.7b", "a/b"], "datasets": "mr"}}
    plan = load_plan({"experiments": experiments, "without": "opt-2.7b"})
    assert [list(part) for part in (plan.experiments, plan.models, plan.datasets)] == [["two"], ["a/b"], ["mr"]]
    with pytest.raises(PriorscopeError, match=r"`without`: unknown model 'a/c'"):
        load_plan({"experiments": experiments, "without": "a/c"})
    with pytest.raises(PriorscopeError, match="leaves no experiment a model"):
        load_plan({"experiments": experiments, "without": ["opt-2.7b", "a/b"]})


def test_the_flag_adds_to_the_key_and_to_the_users_own_overrides(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config.yaml").write_text("without: 007")
    given = snakemake_arguments(["--config", "mirror=m"], without=["a/b"])
    assert given[:3] == ["--config", 'without=["007", "a/b"]', "mirror=m"]
