"""An experiment's results, built in the current folder by the real rules."""

from pathlib import Path

from priorscope.config.plan import load_plan
from priorscope.report.results import Results
from priorscope.studies.outputs import findings
from priorscope.workflow.experiments import describe
from priorscope.workflow.layout import Layout

from support.building import build


def run_steps(config, tables=False):
    """Every step up to the metrics and their statistics, even if it has run before."""
    results, layout = results_of(config), Layout(load_plan(config))
    build(Path(), config, *layout.all_results(), *(layout.drawn("table") if tables else ()), force=True)
    return results


def stated(results):
    """Each finding on one line, its table included."""
    return [" ".join(" ".join(finding.lines()).split()) for finding in findings(results)]


def results_of(config):
    """Each experiment's `Results`."""
    layout, experiments = Layout(load_plan(config)), {}
    for name in layout.plan.experiments:
        paths = {part: path.absolute() for part, path in layout.results_of(name).items()}
        experiments[name] = Results(describe(layout.plan, name), paths)
    return experiments
