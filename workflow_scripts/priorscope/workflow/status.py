"""What the jobs are doing, from their origins and logs. It may be asked during a run, and writes nothing."""

import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from priorscope.common.process import STOPPED
from priorscope.config.plan import Plan
from priorscope.workflow.currency import Currency
from priorscope.workflow.layout import scores_path
from priorscope.workflow.lock import live_run
from priorscope.workflow.logs import KILLED, JobLog
from priorscope.workflow.origin import ORIGINS, Origin, read_origin

MODEL_LOGS = ("models", "fetch", "score")  # the folders of the jobs that pin, fetch or score one model


class Failure(NamedTuple):
    cause: str
    log: JobLog
    model: str | None  # that the job pins, fetches or scores

    @classmethod
    def of(cls, cause: str, log: JobLog, names: dict[str, str]) -> "Failure":
        return cls(cause, log, names.get("model") if log.path.parent.name in MODEL_LOGS else None)


class Status:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.currency, self.run = plan, Currency(plan), live_run()

    def state_of(self, experiment: str, model: str) -> Literal["done", "failed", "running", "waiting"]:
        """Return how far one model's scoring is in one experiment."""
        if (scores := scores_path(experiment, model)).exists() and self.currency.is_current(scores):
            return "done"
        jobs = [
            origin
            for origin in self._unfinished
            if origin.names.get("model") == model and origin.names.get("experiment", experiment) == experiment
        ]
        if any(failure.model for failure in self._failures(jobs)):
            return "failed"
        return "running" if any(_log(origin).failure() is None for origin in jobs) else "waiting"

    def failures(self) -> list[Failure]:
        return list(self._failures(self._unfinished))

    def _failures(self, jobs: list[Origin]) -> Iterator[Failure]:
        for origin in jobs:
            log = _log(origin)
            cause = log.failure() or (STOPPED if log.is_alive() else KILLED)
            if cause != STOPPED:
                yield Failure.of(cause, log, origin.names)

    @cached_property
    def _unfinished(self) -> list[Origin]:
        """The jobs that began under this config and have not finished, but for those that a new run will retry."""
        origins = {each.log: each for each in map(read_origin, sorted(ORIGINS.rglob("*.json"))) if each}.values()
        since = self.run.started if self.run else 0
        return [
            each for each in origins if not each.finished and _log(each).time() > since and self.currency.holds(each)
        ]


def _log(origin: Origin) -> JobLog:
    return JobLog(Path(origin.log))


def describe_failures(failures: list[Failure], dated: bool = False) -> list[str]:
    """Return a message for each cause, which names the models that failed of it and the first one's log."""
    by_cause: dict[str, list[Failure]] = {}
    for failure in failures:
        by_cause.setdefault(failure.cause, []).append(failure)
    messages = []
    for cause, alike in by_cause.items():
        log, models = alike[0].log, ", ".join(failed_models(alike))
        when = time.strftime("at its last try, on %Y-%m-%d at %H:%M; ", time.localtime(log.time())) if dated else ""
        messages.append(f"{models or 'A step'} failed: {cause}\n({when}the log is {log.path})")
    return messages


def failed_models(failures: list[Failure]) -> list[str]:
    return list(dict.fromkeys(failure.model for failure in failures if failure.model))
