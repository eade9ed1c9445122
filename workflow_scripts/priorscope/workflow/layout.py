"""Where each result is. In a path, a name from the config is percent-encoded (`file_name`)."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import get_args

from priorscope.common.errors import PriorscopeError, suggest
from priorscope.common.files import digest, file_name
from priorscope.config.files import DataFile
from priorscope.config.plan import PINS, Plan
from priorscope.report.outputs import Kind, Output
from priorscope.studies.study import RESULT_FILES
from priorscope.workflow.experiments import describe

REPORT = Path("results/report.html")
WITH_CSV = (
    *("metrics", "comparisons", "categories", "contrasts", "reliance", "estimates", "learning"),
    *("correlations", "claims", "follows", "cross_scores", "stand_in", "attributes", "doubtful"),
)
TABLE_FORMATS = ("csv", "md", "tex")


def one_of(names: Iterable[str]) -> str:
    """Return a wildcard constraint that matches these names, or nothing if there are none."""
    return "|".join(re.escape(file_name(name)) for name in names) or "(?!)"


def rule_name(prefix: str, name: str, names: Iterable[str]) -> str:
    """Return a rule's name for one of `names`, such as `score_opt_6_7b`. A hash tells look-alikes apart."""
    words = {each: re.sub(r"\W", "_", each, flags=re.ASCII) for each in names}
    is_unique = list(words.values()).count(words[name]) == 1
    return f"{prefix}_{words[name]}" if is_unique else f"{prefix}_{words[name]}_{digest(name)[:6]}"


def pin_path(model: str) -> Path:
    return PINS / f"{file_name(model)}.json"


def dataset_path(dataset: str) -> Path:
    return Path("results/datasets", f"{file_name(dataset)}.parquet")


def scores_path(experiment: str, model: str) -> Path:
    return Path("results", file_name(experiment), "scores", f"{file_name(model)}.parquet")


@dataclass(frozen=True)
class Layout:
    """The paths that depend on the config. `name` is always an experiment's."""

    plan: Plan

    def experiments(self, study: str) -> list[str]:
        return [name for name, experiment in self.plan.experiments.items() if experiment.study == study]

    @cached_property
    def downloads(self) -> dict[str, tuple[str, DataFile]]:
        """Each remote file with its dataset's name, by its path under the downloads folder."""
        files = ((name, file) for name, dataset in self.plan.datasets.items() for file in dataset.all_files())
        return {file.download_name: (name, file) for name, file in files if file.download_name}

    def requests_of(self, name: str, model: str) -> Path:
        file = "texts.parquet" if self.plan.models[model].is_encoder else "prompts.parquet"
        return Path("results", file_name(name), file)

    def predictions_of(self, name: str) -> dict[str, Path]:
        folder = Path("results", file_name(name), "predictions")
        return {model: folder / f"{file_name(model)}.parquet" for model in self.plan.experiments[name].models}

    def results_of(self, name: str) -> dict[str, Path]:
        """Return the metrics files, from which every figure and table is drawn."""
        parts = [*RESULT_FILES[self.plan.experiments[name].study], *(["demux"] if name in self.plan.demux else [])]
        return {part: Path("results", file_name(name), f"{part}.parquet") for part in parts}

    def all_results(self) -> list[str]:
        """Return every experiment's metrics files, with their CSV copies."""
        paths = [path for name in self.plan.experiments for path in self.results_of(name).values()]
        spreadsheets = [path.with_suffix(".csv") for path in paths if path.stem in WITH_CSV]
        return [str(path) for path in paths + spreadsheets]

    def drawn(self, kind: Kind) -> list[str]:
        """Return the figures or the tables that are made without being asked for by name, in every format."""
        suffixes = self.plan.figures.formats if kind == "figure" else TABLE_FORMATS
        return [
            f"results/{file_name(name)}/{kind}s/{output}.{suffix}"
            for name, output in self._by_default(kind)
            for suffix in suffixes
        ]

    def pictures(self) -> list[str]:
        """Return the report's copies of the figures."""
        return [f"results/{file_name(name)}/pictures/{figure}.json" for name, figure in self._by_default("figure")]

    def figure(self, name: str, figure: str) -> Output:
        """Return an experiment's figure, or raise an error that suggests another."""
        known = self.outputs[name, "figure"]
        if figure not in known:
            which = f"The experiment {name}" if len(self.plan.experiments) > 1 else "This experiment"
            raise PriorscopeError(f"{which} has no figure {figure!r}. {suggest(figure, known)}")
        return known[figure]

    @cached_property
    def outputs(self) -> dict[tuple[str, Kind], dict[str, Output]]:
        """Each experiment's figures and its tables, by name."""
        from priorscope.studies.outputs import outputs  # only now, since it imports Matplotlib

        descriptions = {name: describe(self.plan, name) for name in self.plan.experiments}
        return {(name, kind): outputs(each, kind) for name, each in descriptions.items() for kind in get_args(Kind)}

    def _by_default(self, kind: Kind) -> list[tuple[str, str]]:
        every = ((name, output) for name in self.plan.experiments for output in self.outputs[name, kind].values())
        return [(name, output.name) for name, output in every if output.by_default]
