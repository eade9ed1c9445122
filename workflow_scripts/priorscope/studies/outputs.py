"""The figures, tables, findings and page of either study. Only the study that is asked for is imported."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from priorscope.common.errors import listing
from priorscope.fewshot.tally import UNLIKELY_LABELS
from priorscope.report import charts
from priorscope.report.description import ExperimentDescription, ReportSettings
from priorscope.report.finding import Finding
from priorscope.report.outputs import SPREAD, Kind, Output
from priorscope.report.picture import Picture
from priorscope.report.printing import PrintedTable, Table, for_print
from priorscope.report.results import Results
from priorscope.report.style import CURRENT, annotated, styled
from priorscope.studies.study import study_module


def outputs(description: ExperimentDescription, kind: Kind) -> dict[str, Output]:
    """Return the figures or the tables that an experiment's grid allows, by name."""
    experiment = description.experiment
    study = study_module(experiment.study, "report.outputs")
    listed = (study.list_figures if kind == "figure" else study.list_tables)(experiment, description)
    return {output.name: output if len(experiment.seeds) > 1 else output.for_one_seed() for output in listed}


def draw(results: Results, name: str) -> Figure:
    """Draw a figure with its footnotes, or the reason why there is nothing to draw. Call it within `styled`."""
    results, output = (
        results.with_style(CURRENT.get()).with_new_footnotes(),
        outputs(results.description, "figure")[name],
    )
    with styled(results.style_by_title()):
        try:
            figure = _made(results, output)
        except charts.NothingToDraw as reason:
            return charts.message(str(reason))
        charts.finish_texts(figure)
    if charts.has_error_bars(figure):
        results.note(SPREAD)
    return annotated(figure, results.footnotes)


def tabulate(results: Results, name: str) -> tuple[pd.DataFrame, PrintedTable]:
    """Return a table as its CSV file has it, and for print, with its caption and footnotes."""
    results, output = results.with_new_footnotes(), outputs(results.description, "table")[name]
    made = _made(results, output)
    table = made if isinstance(made, Table) else Table(made)
    return table.frame, for_print(results, table, " ".join([output.caption, *results.footnotes]))


def _made(results: Results, output: Output) -> Any:
    """Make a figure or table, and note how many shots, seeds and rows it rests on."""
    made = output.make(results)
    if output.is_of_cells:
        study_module(results.description.experiment.study, "report.runs").note_sizes(results)
    return made


def findings(results: Results) -> list[Finding]:
    """Return what the summary says of an experiment: warnings, then the study's findings, then notices."""
    warnings = [
        f"Warning for {model}: {UNLIKELY_LABELS} of {listing(settings)}."
        for model, settings in results.footer.unlikely.items()
    ]
    study = study_module(results.description.experiment.study, "report.findings")
    found = [*warnings, *study.findings(results.with_new_footnotes()), *results.notices]
    return [each if isinstance(each, Finding) else Finding(each) for each in found]


def render_page(
    experiments: Mapping[str, Results],
    pictures: Mapping[str, Mapping[str, Picture]],
    tables: Mapping[str, Mapping[str, PrintedTable]],
    settings: ReportSettings,
) -> str:
    """Return the HTML of the report. `pictures` and `tables` are by experiment and name."""
    # Imported here, since a figure's job needs neither.
    from priorscope.report.page import Chapter, render
    from priorscope.studies.calibration.report.explorer import explorer_data

    chapters = {
        name: Chapter(
            results=results,
            findings=findings(results),
            figures=outputs(results.description, "figure"),
            pictures=pictures[name],
            tables=tables[name],
            explorer=explorer_data(results) if "confusions" in results.paths else None,
        )
        for name, results in experiments.items()
    }
    return render(chapters, settings)
