"""One reading of the Snakefile: its config, what its rules ask about that config, and its start and end."""

import os
import signal
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote

from priorscope.common.errors import PriorscopeError
from priorscope.common.process import RUN_ID
from priorscope.config.plan import Plan, load_plan
from priorscope.workflow.currency import Currency
from priorscope.workflow.experiments import demands_of
from priorscope.workflow.layout import Layout
from priorscope.workflow.lock import RunLock
from priorscope.workflow.origin import RESULTS
from priorscope.workflow.project import check_files, check_methods
from priorscope.workflow.settings import values_of
from priorscope.workflow.workload import Workload


class Invocation:
    latest: ClassVar["Invocation | None"] = None  # for `priorscope run`, which reports on it once Snakemake has ended

    def __init__(self, config: Mapping[str, Any], files: Iterable[str | Path]) -> None:
        """Resolve Snakemake's `config`, which it has read from `files`."""
        with _ending_on_errors():
            self.plan: Plan = load_plan(config, files)
            self.layout = Layout(self.plan)
            check_methods(self.plan)
        self.folder, self.workload = Path.cwd(), Workload(self.plan)
        self._stamp, self._lock = cache(Currency(self.plan).stamp), RunLock()
        self._on_sigterm = signal.getsignal(signal.SIGTERM)
        os.environ[RUN_ID] = uuid.uuid4().hex
        Invocation.latest = self

    def settings(
        self, *keys: str, if_training: Iterable[str] = (), **by_study: Iterable[str]
    ) -> Callable[[Any], dict[str, Any]]:
        """Return a rule's `settings` parameter: the values of these keys for a job. See settings.py for the keys.

        Those under `calibration` or `annotators` count in that study alone, and those under `if_training` only in an
        experiment that draws training rows.
        """

        def of_job(wildcards: Any) -> dict[str, Any]:
            names, wanted = names_in(wildcards), list(keys)
            if experiment := self.plan.experiments.get(names.get("experiment", "")):
                wanted += ["study", *by_study.get(experiment.study, ())]
                if if_training and (experiment.uses_training_rows or demands_of(self.plan, names["experiment"]).reads):
                    wanted += if_training
            return values_of(wanted, self.plan, names)

        def untracked(wildcards: Any, input: Any = None) -> dict[str, Any]:
            return of_job(wildcards)

        # For a cluster's job, Snakemake would record the pin's checksum from before the pin was made, and later rerun
        # the job. It does not track a function that takes `input`, and the stamp notices every change anyway.
        return untracked if "checksums.pin" in keys else of_job

    def stamp(self, result: str) -> Callable[[Any], str]:
        """Return a rule's `stamp` input, which reruns the job unless this result of it is current."""
        if not Path(result).is_relative_to(RESULTS):
            raise SystemExit(f"Error: a stamp is for a result under {RESULTS}/, and {result} is not.")

        def of_job(wildcards: Any) -> str:
            with _ending_on_errors():
                return str(self._stamp(Path(result.format_map(dict(wildcards.items())))))

        return of_job

    def source_files(self, dataset: str, is_made_by_a_rule: Callable[[str], bool]) -> list[str]:
        """Return a dataset's files that a rule downloads or makes. Its settings have the others' checksums."""
        with _ending_on_errors():
            check_files(self.plan, dataset, is_made_by_a_rule)
        files = {str(file.local_path(self.plan.cache_dir)): file for file in self.plan.datasets[dataset].all_files()}
        return [path for path, file in files.items() if file.download_name or is_made_by_a_rule(path)]

    def caption(self, wildcards: Any) -> str:
        with _ending_on_errors():
            return self.layout.figure(names_in(wildcards)["experiment"], wildcards.name).caption

    def start(self) -> None:
        with _ending_on_errors():
            self._lock.acquire()
        if callable(self._on_sigterm):  # `priorscope run` stops its jobs, where Snakemake would wait for them
            signal.signal(signal.SIGTERM, self._on_sigterm)

    def end(self) -> None:
        self._lock.release()


def names_in(wildcards: Any) -> dict[str, str]:
    """Return a job's wildcards as the config spells them."""
    return {key: unquote(value) for key, value in wildcards.items()}


@contextmanager
def _ending_on_errors() -> Iterator[None]:
    """End Snakemake with one message. It would pass over an input function's exception, and keep the old result."""
    try:
        yield
    except (PriorscopeError, OSError) as error:
        raise SystemExit(f"Error: {error}") from error
