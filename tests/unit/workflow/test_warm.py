"""Jobs that are forked from the warm process behave as jobs in a process of their own."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from priorscope.common import runs
from priorscope.common.process import STOPPED, STOPPED_STATUS
from priorscope.config.files import PACKAGE
from priorscope.workflow.supervision import files, warm

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks jobs")


@pytest.fixture(scope="module")
def server():
    with warm.serving():
        while not Path(os.environ[warm.ADDRESS]).exists():
            time.sleep(0.05)
        yield next(child for child in psutil.Process().children() if warm.__name__ in child.cmdline())


@pytest.fixture
def start(server, tmp_path):
    """A job whose settings are a named pipe, so that it waits until something is written there."""
    os.mkfifo(tmp_path / "settings.json")

    def start(**environment):
        step = ["fetch_encoders", "--log", "job.log", "--settings", "settings.json"]
        command = [sys.executable, "-m", "priorscope.workflow.steps", *step]
        environment = os.environ | warm.ONE_THREAD | environment
        job = subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True)
        while not (tmp_path / "job.log").exists():
            assert job.poll() is None
            time.sleep(0.05)
        return job, [fork for fork in server.children() if fork.status() != psutil.STATUS_ZOMBIE]

    return start


def test_a_failure_reaches_the_command_and_its_terminal(start, tmp_path):
    job, [_] = start()
    (tmp_path / "settings.json").write_text('{"files": [["gone.csv", 1, 1]]}')
    (tmp_path / "settings.json").unlink()
    assert ("gone.csv changed during this run" in job.communicate()[1], job.returncode) == (True, 1)


@pytest.mark.parametrize(("way", "status"), [("terminate", STOPPED_STATUS), ("kill", -9)])
def test_the_fork_stops_with_its_command(start, tmp_path, way, status):
    job, [fork] = start()
    time.sleep(0.2)  # until it handles signals
    getattr(job, way)()
    job.communicate()
    fork.wait(timeout=30)
    assert (job.returncode, STOPPED in (tmp_path / "job.log").read_text()) == (status, True)


def test_a_fork_that_is_killed_fails_its_command(start):
    job, [fork] = start()
    fork.kill()
    job.communicate()
    assert job.returncode == warm.KILLED_STATUS


@pytest.mark.parametrize("environment", [{"OMP_NUM_THREADS": "2"}, {warm.ADDRESS: "nowhere"}, {runs.VARIABLE: "0-run"}])
def test_a_job_runs_alone_with_more_threads_no_server_or_edited_code(start, tmp_path, environment):
    if runs.VARIABLE in environment:
        (tmp_path / files.MODULES).parent.mkdir(parents=True)
        (tmp_path / files.MODULES).write_text(json.dumps({str(PACKAGE.resolve() / "report/charts.py"): "other"}))
    job, forks = start(**environment)
    job.kill()
    job.communicate()
    assert forks == []
