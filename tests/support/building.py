"""The real workflow, with no process for Snakemake or for a job.

Snakemake plans and schedules from the real rules. Only a job's script is run here and not in a process of its own,
which saves its imports, and lets a test's patches and exceptions through.
"""

import logging
import runpy
import signal
import sys
import threading
from collections import Counter
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from unittest import mock

from priorscope.workflow import job as jobs_module
from snakemake.api import SnakemakeApi
from snakemake.exceptions import WorkflowError
from snakemake.scheduling.greedy import SchedulerSettings
from snakemake.script import PythonScript
from snakemake.settings import types as settings
from snakemake.settings.enums import Quietness

from support.workflow import ROOT, Run, skip_if_quick

NO_CONFIG = ROOT / "tests/support/empty.yaml"  # or the workflow would merge in a config.yaml of the folder
QUIET = settings.OutputSettings(quiet={Quietness.ALL}, enable_file_logging=False)
log = logging.getLogger("priorscope")


@contextmanager
def jobs_in_this_process(failing=()):
    """Yields the count of jobs by rule, and the list of their exceptions.

    A job of a rule that is among the `failing` raises an error once it has written its outputs.
    """
    jobs, errors, one_at_a_time = Counter(), [], threading.Lock()

    @contextmanager
    def running(snakemake):
        jobs[snakemake.rule] += 1
        with _logging_to(snakemake.log[0]), jobs_module.recorded(snakemake) as job:
            yield job
            if snakemake.rule in failing:
                raise RuntimeError(f"{snakemake.rule} was made to fail")

    def run_here(script, path, edit=False):
        try:
            with one_at_a_time, mock.patch.object(sys, "path", list(sys.path)):
                runpy.run_path(path)
        except Exception as error:
            errors.append(error)
            raise

    with (
        mock.patch.object(PythonScript, "execute_script", run_here),
        mock.patch.object(jobs_module, "running", running),
    ):
        yield jobs, errors


def build(folder, config, *targets, force=False, shards=1, snakefile=ROOT / "Snakefile", failing=()):
    """Without targets, it builds everything. It raises what the first step to fail has raised."""
    skip_if_quick("it builds an experiment")
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with chdir(folder), jobs_in_this_process(failing) as (jobs, errors), SnakemakeApi(QUIET) as api:
        resources = settings.ResourceSettings(cores=1, overwrite_scatter={"score": shards})
        workflow = api.workflow(
            resources, settings.ConfigSettings(config=config, configfiles=[NO_CONFIG]), snakefile=snakefile
        )
        dag = workflow.dag(settings.DAGSettings(targets=set(map(str, targets)), forceall=force, force_incomplete=True))
        try:
            dag.execute_workflow(
                scheduling_settings=settings.SchedulingSettings(scheduler="greedy"),
                scheduler_settings=SchedulerSettings(),
                greedy_scheduler_settings=SchedulerSettings(),
            )
        except WorkflowError:
            if not errors:
                raise
        finally:
            signal.signal(signal.SIGTERM, on_sigterm)  # Snakemake leaves its own handler behind
    if errors:
        raise errors[0]
    return Run(Path(folder), jobs)


def rules_of(folder, config):
    """The Snakefile's rules for this config, by name."""
    with chdir(folder), SnakemakeApi(QUIET) as api:
        configured = settings.ConfigSettings(config=config, configfiles=[NO_CONFIG])
        workflow = api.workflow(settings.ResourceSettings(cores=1), configured, snakefile=ROOT / "Snakefile")
        return {rule.name: rule for rule in workflow._workflow.rules}


@contextmanager
def _logging_to(path):
    with closing(logging.FileHandler(path, "w")) as handler:
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            yield
        finally:
            log.setLevel(logging.NOTSET)
            log.removeHandler(handler)
