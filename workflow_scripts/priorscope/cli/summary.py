"""`priorscope summary`: the headline tables and findings of a finished run."""

from collections.abc import Sequence
from pathlib import Path

from priorscope.cli import CONFIG, presets
from priorscope.cli.status import advice_on_failures, command, may_go_on
from priorscope.common.errors import PriorscopeError
from priorscope.common.tables import read_footer
from priorscope.config.plan import Plan
from priorscope.report.footers import MetricsFooter
from priorscope.report.results import Results
from priorscope.report.terms import Term, terms_of, used_in
from priorscope.studies.outputs import findings
from priorscope.workflow.currency import Currency
from priorscope.workflow.experiments import describe
from priorscope.workflow.layout import REPORT, Layout
from priorscope.workflow.project import read_plan
from priorscope.workflow.status import Status, describe_failures


def run(configs: list[Path], without: Sequence[str] = (), details: bool = False) -> None:
    if configs == [CONFIG] and not CONFIG.exists() and REPORT.exists():  # `run` has taken the default config
        configs = []
    plan = read_plan(configs, without)
    if not has_results(plan):
        raise PriorscopeError(_why_no_results(plan, configs, without))
    print(*summary_lines(plan, details), sep="\n")


def _why_no_results(plan: Plan, configs: list[Path], without: Sequence[str]) -> str:
    failed = Status(plan).failures()
    absent = [*without, *_not_in_results(plan)]
    if len(absent) > len(without) and may_go_on(plan, absent) and has_results(read_plan(configs, absent)):
        hint = f"The results are of a run that left models out: {command('summary', configs, absent)}"
        return "\n".join([hint, *describe_failures(failed, dated=True)])
    if failed:
        return advice_on_failures(plan, failed, configs, without)
    named = ", ".join(path.stem if path in presets().values() else str(path) for path in configs)
    older = f"older than {named or 'the default config'}, the files that it names, or priorscope itself"
    return f"The results are missing, or {older}. Run `{command('run', configs, without)}`."


def _not_in_results(plan: Plan) -> list[str]:
    found: set[str] = set()
    for name in plan.experiments:
        if (metrics := Layout(plan).results_of(name)["metrics"]).exists():
            found |= read_footer(metrics, MetricsFooter).models.keys()
    return [model for model in plan.models if model not in found]


def has_results(plan: Plan) -> bool:
    return all(map(Currency(plan).is_finished, plan.experiments))


def summary_lines(plan: Plan, details: bool = False) -> list[str]:
    lines, used = [], set[Term]()
    for name in plan.experiments:
        results = Results(describe(plan, name), Layout(plan).results_of(name))
        lines.append(f"== {name}: files in {results.folder}/ ==")
        said = [line for each in findings(results) if details or not each.is_detail for line in each.lines()]
        used.update(used_in(" ".join(said), plan.experiments[name].study))
        lines += said
    if emptied := [name for name in plan.left_out if name not in plan.experiments]:
        lines.append(f"Experiments that were left without a model: {', '.join(emptied)}.")
    if used:
        terms = [term for term in terms_of(each.study for each in plan.experiments.values()) if term in used]
        lines += ["== Terms ==", *(line for term in terms for line in term.lines())]
    if REPORT.exists() and Currency(plan).is_current(REPORT):
        lines.append(f"Everything on one page: {REPORT}")
    return lines


def shortened(lines: list[str], room: int) -> list[str]:
    """Cut a summary to `room` lines, after a whole sentence or table. Its last line stays."""
    ends = [
        end
        for end in range(1, room - 1)
        if not lines[end].startswith(" ") and (lines[end - 1].startswith(" ") or lines[end - 1].endswith("."))
    ]
    return [
        *lines[: max(ends, default=0)],
        "... `priorscope summary` prints the rest, and explains the terms.",
        lines[-1],
    ]
