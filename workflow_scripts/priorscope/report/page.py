"""One self-contained page over all experiments."""

import base64
import logging
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import yaml
from matplotlib.figure import Figure
from matplotlib.text import Text
from pydantic import Field

from priorscope.common.pages import render_page
from priorscope.common.records import Record
from priorscope.common.tables import read_footer
from priorscope.config.plan import FigureStyle
from priorscope.fewshot.registry import built_in_methods, summary_of
from priorscope.report.calibration.explorer import explorer_data
from priorscope.report.outputs import findings, tabulate
from priorscope.report.results import LABEL_SPACE_TITLES, Results
from priorscope.studies.description import ReportSettings
from priorscope.studies.records import NotesFooter
from priorscope.studies.study import outputs

log = logging.getLogger(__name__)

PIXELS_PER_INCH = 124  # so that a figure's type is about as large as the page's
MOST_TABLE_ROWS = 300  # on the page; a table's files have all
LIBRARIES = ("priorscope", "snakemake", "numpy", "pandas", "scipy", "scikit-learn", "matplotlib")


class Picture(Record):
    """A figure as the page shows it. It has no `png` if there was nothing to draw."""

    png: str = ""  # in Base64
    width: int = 0  # pixels
    texts: list[str] = Field(default_factory=list)

    @classmethod
    def of(cls, figure: Figure, png: bytes) -> "Picture":
        texts = {line for text in figure.findobj(Text) for line in text.get_text().split("\n")}
        width = round(figure.get_figwidth() * PIXELS_PER_INCH)
        return cls(png=base64.b64encode(png).decode(), width=width, texts=sorted(texts))


def render(
    experiments: Mapping[str, Results], pictures: Mapping[str, Mapping[str, Picture]], settings: ReportSettings
) -> str:
    """`pictures` are by experiment and figure."""
    config = {
        "experiments": {name: description.experiment.pick() for name, description in settings.experiments.items()},
        "models": {name: model.pick() for name, model in settings.models.items()},
        "datasets": {name: dataset.pick() for name, dataset in settings.datasets.items()},
    }
    texts = {text for own in pictures.values() for picture in own.values() for text in picture.texts}
    for warning in _unused_style(experiments.values(), settings.style, texts):
        log.warning("%s", warning)
    return render_page(
        "report/page.html",
        experiments=[_section(name, results, pictures[name]) for name, results in experiments.items()],
        studies={description.experiment.study for description in settings.experiments.values()},
        config=yaml.safe_dump(_stated(config), sort_keys=False, allow_unicode=True, default_flow_style=None),
        most_rows=MOST_TABLE_ROWS,
        script=Path(__file__).with_suffix(".js").read_text(encoding="utf-8"),
        versions={"Python": platform.python_version(), **_versions()},
    )


def _section(name: str, results: Results, pictures: Mapping[str, Picture]) -> dict[str, object]:
    tables = []
    for table_name in outputs(results.description, "table"):
        tables.append({"name": table_name, "printed": tabulate(results, table_name)[1]})
    captions = {output.name: output.caption for output in outputs(results.description, "figure").values()}
    figures = [{"name": name, "caption": captions[name], **dict(each)} for name, each in pictures.items() if each.png]
    demux_notes = read_footer(results.paths["demux"], NotesFooter).notes if "demux" in results.paths else []
    return {
        "name": name,
        "findings": findings(results),
        "methods": _explained_methods(results),
        "figures": figures,
        "tables": tables,
        "explorer": explorer_data(results) if "confusions" in results.paths else None,
        "warnings": [*results.notices, *results.footer.notes, *demux_notes],
        "models": results.footer.models,
        "datasets": {
            dataset: dict(reported) | dict(results.description.datasets[dataset])
            for dataset, reported in results.footer.datasets.items()
        },
    }


def _explained_methods(results: Results) -> dict[str, str]:
    """Return the summary of each built-in method that was run, by its title."""
    summaries = {method.title: summary_of(name) for name, method in built_in_methods().items()}
    return {title: summaries[title] for title in results.method_titles.values() if title in summaries}


def _unused_style(experiments: Iterable[Results], style: FigureStyle, texts: set[str]) -> Iterator[str]:
    """A misspelt name would otherwise change nothing, without a word."""
    known = set(LABEL_SPACE_TITLES)
    for results in experiments:
        known.update(results.model_titles, results.dataset_titles, results.method_titles)
    coloured = style.colours if isinstance(style.colours, dict) else ()
    for key, names in (("names", style.names), ("colours", coloured), ("order", style.order)):
        for name in names:
            if name not in known and style.names.get(name, name) not in texts:
                near = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, known | texts, n=1))
                yield f"`figures.{key}` has {name!r}, which no figure shows.{near}"


def _versions() -> dict[str, str]:
    found = {}
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found


def _stated(value: Any) -> Any:
    """Without the settings that are unset or empty."""
    if not isinstance(value, Mapping):
        return value
    return {key: _stated(item) for key, item in value.items() if item not in (None, [], {}, "")}
