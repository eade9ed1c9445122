"""One self-contained page over all experiments."""

import logging
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import yaml

from priorscope.common.pages import render_page
from priorscope.common.tables import read_footer
from priorscope.config.plan import FigureStyle
from priorscope.fewshot.registry import built_in_methods, summary_of
from priorscope.report.description import ReportSettings
from priorscope.report.finding import Finding
from priorscope.report.footers import NotesFooter
from priorscope.report.formulas import without_dollars
from priorscope.report.outputs import Output
from priorscope.report.picture import Picture
from priorscope.report.printing import PrintedTable, TableEntry, naming_columns
from priorscope.report.results import LABEL_SPACE_TITLES, Results
from priorscope.report.terms import terms_of

log = logging.getLogger(__name__)

MOST_ROWS, FIRST_ROWS = 1000, 100  # the page shows only the start of a longer table; its files have all
LIBRARIES = ("priorscope", "snakemake", "numpy", "pandas", "scipy", "scikit-learn", "matplotlib")


@dataclass(frozen=True)
class Chapter:
    """What the page shows of one experiment."""

    results: Results
    findings: list[Finding]
    figures: Mapping[str, Output]
    pictures: Mapping[str, Picture]  # of those figures that were drawn
    tables: Mapping[str, PrintedTable]
    explorer: dict[str, Any] | None  # the data for page.js


def render(chapters: Mapping[str, Chapter], settings: ReportSettings) -> str:
    """Return the page's HTML, with a chapter for each experiment."""
    config = {
        "experiments": {name: description.experiment.pick() for name, description in settings.experiments.items()},
        "models": {name: model.pick() for name, model in settings.models.items()},
        "datasets": {name: dataset.pick() for name, dataset in settings.datasets.items()},
    }
    studies = [description.experiment.study for description in settings.experiments.values()]
    for warning in _unused_style_warnings(chapters.values(), settings.style):
        log.warning("%s", warning)
    return render_page(
        "report/page.html",
        experiments=[_template_values(name, chapter) for name, chapter in chapters.items()],
        studies=studies,
        terms=terms_of(studies),
        config=yaml.safe_dump(_without_empty(config), sort_keys=False, allow_unicode=True, default_flow_style=None),
        script=Path(__file__).with_suffix(".js").read_text(encoding="utf-8"),
        versions={"Python": platform.python_version(), **_versions()},
    )


def _template_values(name: str, chapter: Chapter) -> dict[str, object]:
    results = chapter.results
    figures = [
        {"name": figure, "caption": chapter.figures[figure].caption, **dict(picture)}
        for figure, picture in chapter.pictures.items()
        if picture.png
    ]
    demux_notes = read_footer(results.paths["demux"], NotesFooter).notes if "demux" in results.paths else []
    return {
        "name": name,
        "findings": [{"text": each.text, "table": each.table and _finding_table(each)} for each in chapter.findings],
        "methods": _explained_methods(results),
        "figures": figures,
        "tables": {table: _on_page(printed) for table, printed in chapter.tables.items()},
        "explorer": chapter.explorer,
        "warnings": [*results.notices, *results.footer.notes, *demux_notes],
        "models": results.footer.models,
        "datasets": {
            dataset: dict(reported) | dict(results.description.datasets[dataset])
            for dataset, reported in results.footer.datasets.items()
        },
    }


def _finding_table(finding: Finding) -> dict[str, object]:
    headings, *rows = finding.table
    entries = [list(map(TableEntry, row)) for row in rows]
    return _on_page(PrintedTable(list(headings), entries, len(headings), ""))


def _on_page(table: PrintedTable) -> dict[str, object]:
    rows = table.rows if len(table.rows) <= MOST_ROWS else table.rows[:FIRST_ROWS]
    naming = naming_columns([[entry.text for entry in row] for row in table.rows], table.keys)
    return vars(table) | {"rows": rows, "row_count": len(table.rows), "naming": naming}


def _explained_methods(results: Results) -> dict[str, str]:
    """Return the summary of each built-in method that was run, by its title."""
    summaries = {method.title: summary_of(name) for name, method in built_in_methods().items()}
    return {title: summaries[title] for title in results.method_titles.values() if title in summaries}


def _unused_style_warnings(chapters: Iterable[Chapter], style: FigureStyle) -> Iterator[str]:
    """Yield a warning for each name in `figures` that no figure shows, since it is probably misspelt."""
    known, texts = set(LABEL_SPACE_TITLES), set[str]()
    for chapter in chapters:
        known.update(chapter.results.model_titles, chapter.results.dataset_titles, chapter.results.method_titles)
        texts.update(text for picture in chapter.pictures.values() for text in picture.texts)
    coloured = style.colours if isinstance(style.colours, dict) else ()
    for key, names in (("names", style.names), ("colours", coloured), ("order", style.order)):
        for name in names:
            if name not in known and without_dollars(style.names.get(name, name)) not in texts:
                near = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, known | texts, n=1))
                yield f"`figures.{key}` has {name!r}, which no figure shows.{near}"


def _versions() -> dict[str, str]:
    found = {}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def _without_empty(value: Any) -> Any:
    """Drop the settings that are unset or empty, at any depth."""
    if isinstance(value, list):
        return list(map(_without_empty, value))
    if not isinstance(value, Mapping):
        return value
    return {key: _without_empty(item) for key, item in value.items() if item not in (None, [], {}, "")}
