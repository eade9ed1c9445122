"""What happens around one call of Snakemake: take the folder, write each job's settings, and clear up after accidents.

Snakemake has no handler for the moment when all rules are known and no job is planned yet, and `onstart` comes after
its own lock. So a session wraps the workflow's methods that start planning, that finish a job, and that end.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

from snakemake.exceptions import WorkflowError

from priorscope.common import runs
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import file_name, write_json, write_text
from priorscope.workflow.fingerprint import Code
from priorscope.workflow.jobs import PARSED_CODE, all_jobs, settings_path
from priorscope.workflow.layout import Layout
from priorscope.workflow.supervision import files, warm
from priorscope.workflow.supervision.lock import UNLOCKED, RunLock

WRAPPED = ("_prepare_dag", "tear_down")
TESTED_VERSION = "9.27"
FEWEST_JOBS_TO_WARM = 8  # fewer would not win back the imports of all libraries


class Session:
    latest: ClassVar["Session | None"] = None  # for `priorscope run`, which prints its summary

    def __init__(self, workflow: Any, layout: Layout, is_made_by_a_rule: Callable[[Path], bool]) -> None:
        runs.require_unix()
        if missing := [name for name in WRAPPED if not hasattr(workflow, name)]:
            raise PriorscopeError(
                f"Snakemake {version('snakemake')} has no `{missing[0]}`, which priorscope needs. "
                f"Install the version that it is tested with: pip install 'snakemake=={TESTED_VERSION}.*'"
            )
        self.workflow, self.layout, self.plan = workflow, layout, layout.plan
        self.is_made_by_a_rule = is_made_by_a_rule
        self.folder = Path.cwd()
        self.has_executed = False
        # A workflow that uses this one as a module twice is still one run.
        earlier = Session.latest if Session.latest and Session.latest.workflow is workflow else None
        self._lock: RunLock = earlier._lock if earlier else RunLock()
        self._overwritten: dict[Path, tuple[bytes, int] | None] = {}  # what a dry run must put back, with its time
        self._helpers = ExitStack()
        self._prepare_dag, workflow._prepare_dag = workflow._prepare_dag, self._begin
        self._tear_down, workflow.tear_down = workflow.tear_down, self._end
        Session.latest = self

    def _begin(self, *arguments: Any, **options: Any) -> None:
        """Dry runs, `--dag` and the like need the folder to themselves only if they must write settings."""
        executes = self.workflow.execution_settings is not None and not self.workflow.dryrun
        try:
            if executes:
                self._take_folder()
                self.has_executed = True
            # Every step can be repeated, so there is nothing for the user to decide about one that was cut off.
            self.workflow.dag_settings = replace(self.workflow.dag_settings, force_incomplete=True)
            modules = files.module_hashes()
            settings_time = self._write_settings()
            damaged = list(self._damaged_files())
            if executes:
                write_json(files.MODULES, modules)
                name = self._lock.run + ("" if self.workflow.execution_settings.lock else UNLOCKED)
                runs.begin(name, max(settings_time, runs.settings_time() or 0))
                for path in damaged:
                    files.set_aside(path)
        except (PriorscopeError, OSError) as error:
            raise WorkflowError(str(error)) from None
        self._prepare_dag(*arguments, **options)
        self.workflow.dag.forcefiles.update(map(str, damaged))
        if executes:
            self._finish, self.workflow.dag.finish = self.workflow.dag.finish, self._after_job

    async def _after_job(self, job: Any, **options: Any) -> None:
        """A scoring job may have stored all that a waiting one needs, so that one's resources are worked out again."""
        await self._finish(job, **options)
        if self._gains_by_warming():
            self._helpers.enter_context(warm.serving())
        if not job.is_group() and "computes" in job.rule.resources:
            for waiting in self.workflow.dag.ready_jobs:
                if not waiting.is_group() and waiting.wildcards.get("model") == job.wildcards.model:
                    waiting._resources = waiting._scheduler_resources = None

    def _gains_by_warming(self) -> bool:
        """Only on Linux is it safe to fork after these imports. A conda environment has libraries of its own."""
        if sys.platform != "linux" or warm.ADDRESS in os.environ or self.workflow.deployment_settings.deployment_method:
            return False
        return sum(job.is_local for job in self.workflow.dag.needrun_jobs()) >= FEWEST_JOBS_TO_WARM

    def _end(self) -> None:
        try:
            self._helpers.close()
            if not self.has_executed:
                self._restore_settings()
            runs.end()
            self._lock.release()
        finally:
            self._tear_down()

    def _take_folder(self) -> None:
        if self.workflow.execution_settings is None or self.workflow.execution_settings.lock:  # unless --nolock
            self._lock.acquire()

    def _write_settings(self) -> int:
        """Only the files that change. Returns the time of the newest."""
        code = Code(PARSED_CODE)
        jobs = {settings_path(name): job for name, job in all_jobs(self.plan, code, self.is_made_by_a_rule).items()}
        for path, job in jobs.items():
            if not job.is_written_to(path):
                self._take_folder()
                earlier = (path.read_bytes(), path.stat().st_mtime_ns) if path.exists() else None
                self._overwritten[path.absolute()] = earlier
                write_text(path, job.to_json())
        code.save(PARSED_CODE)
        return max(path.stat().st_mtime_ns for path in jobs)

    def _restore_settings(self) -> None:
        for path, earlier in self._overwritten.items():
            if earlier:
                content, time = earlier
                path.write_bytes(content)
                os.utime(path, ns=(time, time))
                continue
            path.unlink(missing_ok=True)
            for folder in path.parents:
                if folder == self.folder / "results" or any(folder.iterdir()):
                    break
                folder.rmdir()

    def _damaged_files(self) -> Iterator[Path]:
        yield from filter(files.is_cut_short, self.layout.every_result())
        downloads = {}
        for name, dataset in self.plan.datasets.items():
            result, settings = self.layout.dataset(name), settings_path(f"datasets/{file_name(name)}")
            for file in dataset.all_files():
                path = file.local_path(self.plan.cache_dir)
                # Hashing takes time, so it is done only for a file that is about to be read.
                if _time(result) <= max(_time(path), _time(settings)) or files.is_cut_short(result):
                    downloads[path] = file
        yield from (path for path, file in downloads.items() if files.is_damaged_download(file, self.plan.cache_dir))


def _time(path: Path) -> int:
    return path.stat().st_mtime_ns if path.exists() else 0
