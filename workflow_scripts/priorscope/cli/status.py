"""`priorscope status`: how far each model is in each experiment, and how to go on without one that failed."""

import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from tabulate import tabulate

from priorscope.backends.local.counting import without_torch
from priorscope.cli import CONFIG, presets
from priorscope.common.errors import PriorscopeError
from priorscope.config.plan import Plan
from priorscope.workflow.lock import RUN_FOLDER
from priorscope.workflow.project import read_plan
from priorscope.workflow.status import Failure, Status, describe_failures, failed_models
from priorscope.workflow.workload import StoredKeys, Workload

COLUMNS = {"experiment": "left", "model": "left", "stored": "right", "needed": "right", "state": "left"}
UNKNOWN = "?"
LAST_PROFILE = RUN_FOLDER / "profile.txt"  # so that no command that we suggest scores on a login node


def run(configs: list[Path], without: Sequence[str] = ()) -> None:
    plan = read_plan(configs, without)
    status = Status(plan)
    if status.run:
        print(f"A run is at work here (process {status.run.pid} on {status.run.host}).\n")
    else:
        finished = all(map(status.currency.is_finished, plan.experiments))
        print(f"No run is at work here.{' The results are up to date.' if finished else ''}\n")
    with without_torch(plan.models[model] for model in plan.needed_models if plan.models[model].is_chat):
        rows = _rows(status)
    print(tabulate(rows, list(COLUMNS), "plain", colalign=list(COLUMNS.values()), disable_numparse=True))
    if any(UNKNOWN in row for row in rows):
        print(f"\n{UNKNOWN} is not known until a run has pinned the model, or made the prompts.")
    if failures := status.failures():
        print(f"\n{advice_on_failures(plan, failures, configs, without)}")


def _rows(status: Status) -> list[list[str]]:
    """Return a row of `COLUMNS` for each experiment and model."""
    plan, workload = status.plan, Workload(status.plan)

    @cache
    def stored_keys(model: str) -> StoredKeys | None:
        with suppress(PriorscopeError):
            return StoredKeys.of(service) if (service := workload.service(model)) else None
        return None

    def counts(name: str, model: str) -> list[str]:
        if (requests := workload.request_keys(name, model)) is None:
            return [UNKNOWN, UNKNOWN]
        stored = stored_keys(model)
        needed = requests.count(~(stored or StoredKeys()).skipped(requests))
        return [f"{needed - requests.count(stored.missing(requests)):,}" if stored else UNKNOWN, f"{needed:,}"]

    rows = []
    for name, left_out in plan.left_out.items():
        models = plan.asked(name) if name in plan.experiments else []
        for model in models:
            state = status.state_of(name, model)  # first, so that a job that is done has all its replies counted
            rows.append([name, model, *counts(name, model), state])
        rows += [[name, model, "", "", "left out"] for model in left_out]
        if not models and not left_out:
            rows.append([name, "", "", "", "needs no model"])
    return rows


def advice_on_failures(plan: Plan, failures: list[Failure], configs: list[Path], without: Sequence[str]) -> str:
    again = command("run", configs, without)
    lines = [*describe_failures(failures, dated=True), f"To try again: {again}"]
    return "\n".join([*lines, *going_on(plan, failed_models(failures), again)])


def going_on(plan: Plan, failed: Collection[str], again: str) -> list[str]:
    """Return the command that leaves the failed models out, if that leaves anything."""
    if not failed or not may_go_on(plan, failed):
        return []
    flags = shlex.join(part for model in failed for part in ("--without", model))
    return [f"To go on without {'it' if len(failed) == 1 else 'them'}: {again} {flags}"]


def may_go_on(plan: Plan, absent: Collection[str]) -> bool:
    return any(not each.models or set(each.models) - set(absent) for each in plan.experiments.values())


def command(name: str, configs: list[Path], without: Sequence[str]) -> str:
    """Return a command of ours with these options, as it would be typed."""
    words = ["priorscope", name]
    for path in configs if configs != [CONFIG] else []:
        words += ["--preset", path.stem] if path in presets().values() else ["--configfile", str(path)]
    if name == "run" and LAST_PROFILE.exists():
        words += ["--profile", LAST_PROFILE.read_text(encoding="utf-8")]
    return shlex.join([*words, *(part for model in without for part in ("--without", model))])
