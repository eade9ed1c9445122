"""Any figure or table of an experiment, by name, and its findings."""

from dataclasses import replace

import pandas as pd
from matplotlib.figure import Figure

from priorscope.common.errors import listing
from priorscope.config.plan import FigureStyle
from priorscope.fewshot.tally import UNLIKELY_LABELS
from priorscope.report import charts
from priorscope.report.annotators import candidates, learnt, trends
from priorscope.report.annotators import plots as annotator_plots
from priorscope.report.annotators import published as annotator_published
from priorscope.report.annotators import tables as annotator_tables
from priorscope.report.annotators.findings import annotator_findings
from priorscope.report.calibration import classes, differences, estimates, plots, priors, published, reliance, tables
from priorscope.report.calibration.findings import calibration_findings
from priorscope.report.finding import Finding
from priorscope.report.printing import PrintedTable, Table, for_print
from priorscope.report.results import Results, make
from priorscope.report.style import CURRENT, annotated, styled
from priorscope.studies.description import SPREAD
from priorscope.studies.study import outputs

# Importing them registers their figures and tables.
CALIBRATION = (plots, tables, differences, classes, priors, estimates, reliance, published)
ANNOTATORS = (annotator_plots, annotator_tables, trends, learnt, candidates, annotator_published)
FINDINGS = {"calibration": calibration_findings, "annotators": annotator_findings}


def draw(results: Results, name: str) -> Figure:
    """Within `styled`. A figure that has nothing to show says why."""
    style = CURRENT.get()
    results = replace(results, style=_with_classes_by_label(results, style)).afresh()
    with styled(_by_title(results, style)):
        try:
            figure = make(results, "figure", outputs(results.description, "figure")[name])
        except charts.NothingToDraw as reason:
            return charts.message(str(reason))
        charts.finish_texts(figure)
    if charts.has_error_bars(figure):
        results.note(SPREAD)
    return annotated(figure, results.footnotes)


def _with_classes_by_label(results: Results, style: FigureStyle) -> FigureStyle:
    """A class may be listed by its word, but the result files have its label."""
    labels = [pair for dataset in results.footer.datasets.values() for pair in dataset.labels.items()]
    order = [each for name in style.order for each in (name, *(label for label, words in labels if words[0] == name))]
    return style.model_copy(update={"order": list(dict.fromkeys(order))})


def _by_title(results: Results, style: FigureStyle) -> FigureStyle:
    """For the parts of a figure, which know a model, dataset, label space or method only by its final title."""
    titles = results.label_space_titles | results.dataset_titles | results.model_titles | results.method_titles
    names, colours = {name: title for name, title in style.names.items() if name not in titles}, style.colours
    if isinstance(colours, dict):
        colours = {titles.get(name, name): colour for name, colour in colours.items()}
    return style.model_copy(update={"names": names, "colours": colours})


def tabulate(results: Results, name: str) -> tuple[pd.DataFrame, PrintedTable]:
    """The table as its CSV file has it, and for print, with its caption and footnotes."""
    results, output = results.afresh(), outputs(results.description, "table")[name]
    made = make(results, "table", output)
    table = made if isinstance(made, Table) else Table(made)
    return table.frame, for_print(results, table, " ".join([output.caption, *results.footnotes]))


def findings(results: Results) -> list[Finding]:
    results = results.afresh()
    sentences = list(FINDINGS[results.description.experiment.study](results))
    warnings = [
        f"Warning for {model}: {UNLIKELY_LABELS} of {listing(settings)}."
        for model, settings in results.footer.unlikely.items()
    ]
    found = [*warnings, *sentences, *results.footnotes]
    return [each if isinstance(each, Finding) else Finding(each) for each in found]
