"""What surrounds each script: `with running(snakemake) as job` gives its files and settings, and keeps its records."""

import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

from pydantic import TypeAdapter

from priorscope.common.errors import PriorscopeError
from priorscope.common.process import STOPPED, STOPPED_STATUS, interrupts_as_ctrl_c
from priorscope.config.experiments import EXPERIMENTS, Annotators, Calibration
from priorscope.workflow.lock import read_owner
from priorscope.workflow.logs import JobLog
from priorscope.workflow.origin import RESULTS, Origin, code_digests, origin_path, read_origin

log = logging.getLogger("priorscope")

BEAT_SECONDS = 0.5

# Most of a short job is imports, during which frequent garbage collections find nothing. Scripts import this first.
gc.set_threshold(200_000)


class Job:
    """Snakemake's `input` and `output` as paths, its `wildcards` as the config's `names`, and the rule's `settings`."""

    def __init__(self, snakemake: Any) -> None:
        self.input, self.output = _paths(snakemake.input), _paths(snakemake.output)
        self.names = {key: unquote(value) for key, value in snakemake.wildcards.items()}
        self.settings: dict[str, Any] = snakemake.params.get("settings", {})

    @property
    def experiment(self) -> Calibration | Annotators:
        """The experiment, with only the keys that the rule names. Reading another is an AttributeError."""
        study = EXPERIMENTS[self.settings["study"]]
        experiment = study.model_construct()
        vars(experiment).clear()
        for key in self.settings.keys() & study.model_fields.keys():
            kind: Any = study.model_fields[key].annotation
            vars(experiment)[key] = TypeAdapter(kind).validate_python(self.settings[key])
        return experiment

    def keys_of(self, section: str) -> dict[str, Any]:
        """Return the settings that are named `section.key`, by key."""
        split = ((name.split("."), value) for name, value in self.settings.items())
        return {path[1]: value for path, value in split if path[0] == section and len(path) == 2}

    def keys_of_dataset(self, name: str) -> dict[str, Any]:
        """Return one dataset's values of the settings that are named `datasets.key`."""
        return {key: values[name] for key, values in self.keys_of("datasets").items()}


@contextmanager
def running(snakemake: Any) -> Iterator[Job]:
    """Run a script's body. A failure becomes one message in the job's log, and an exit status."""
    log_file = Path(snakemake.log[0])
    try:
        JobLog(log_file).begin()
        with interrupts_as_ctrl_c(), _beating(log_file), recorded(snakemake) as job:
            yield job
    except KeyboardInterrupt:
        log.error(STOPPED)
        os._exit(STOPPED_STATUS)  # without waiting for threads that still compute or wait for a server
    except Exception as error:
        log.error("Error: %s", _explain(error))
        sys.exit(1)
    gc.freeze()  # the outputs are closed, so the exit need not search the heap


@contextmanager
def recorded(snakemake: Any) -> Iterator[Job]:
    """Write the origin of the job's results: as unfinished now, and as finished once the block has succeeded."""
    job, code = Job(snakemake), code_digests()
    results = [path for path in map(Path, snakemake.output) if path.is_relative_to(RESULTS)]
    paths = set(map(origin_path, results or [Path(snakemake.log[0])]))
    read = [path for path in map(Path, snakemake.input) if path.is_relative_to(RESULTS)]
    inputs = {str(path): origin.digest for path in read if (origin := read_origin(origin_path(path)))}

    def write(finished: bool) -> None:
        used = {name: digest for name, digest in sorted(code.items()) if name in sys.modules}
        origin = Origin(
            names=job.names, settings=job.settings, inputs=inputs, code=used, log=snakemake.log[0], finished=finished
        )
        for path in paths:
            origin.write(path)

    write(finished=False)
    yield job
    write(finished=True)


@contextmanager
def _beating(log_file: Path) -> Iterator[None]:
    """Keep touching the log as a sign of life. Stop a job that has outlived its run, once another run begins."""
    finished, run = threading.Event(), read_owner()

    def beat() -> None:
        while not finished.wait(BEAT_SECONDS):
            with suppress(OSError):
                os.utime(log_file)
            if read_owner() not in (run, None):
                os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def _explain(error: Exception) -> str:
    """Return the cause for the user, and log the traceback of any that is not one of our own messages."""
    if isinstance(error, PriorscopeError | OSError):
        if error.__cause__:  # such as the user's own method's
            log.info("The cause:", exc_info=error.__cause__)
        return str(error) or repr(error)
    if isinstance(error, MemoryError):
        return "the step ran out of memory."
    log.info("The cause:", exc_info=error)
    return f"the step failed unexpectedly, with {type(error).__name__}: {error}"


def _paths(files: Any) -> SimpleNamespace:
    named = {key: Path(value) if isinstance(value, str) else list(map(Path, value)) for key, value in files.items()}
    return SimpleNamespace(**named)
