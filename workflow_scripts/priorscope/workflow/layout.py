"""The files that rules ask for. Wildcards hold file names, which stand for the config's names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, get_args
from urllib.parse import unquote

from priorscope.backends.choice import backend_for
from priorscope.common.errors import PriorscopeError, suggest
from priorscope.common.files import file_name
from priorscope.config.plan import PINS, Plan
from priorscope.report.outputs import Kind, Output
from priorscope.studies.outputs import outputs
from priorscope.studies.study import RESULT_FILES
from priorscope.workflow.experiments import describe

WITH_CSV = (
    "metrics",
    "comparisons",
    "contrasts",
    "estimates",
    "learning",
    "correlations",
    "stand_in",
    "attributes",
    "doubtful",
)
TABLE_FORMATS = ("csv", "md", "tex")


def one_of(names: Iterable[str]) -> str:
    """A wildcard constraint. With no names it matches nothing."""
    return "|".join(re.escape(file_name(name)) for name in names) or "(?!)"


def pin_path(model: str) -> Path:
    return PINS / f"{file_name(model)}.json"


@dataclass(frozen=True)
class Layout:
    plan: Plan

    @property
    def download(self) -> str:
        return str(Path(self.plan.cache_dir, "downloads", "{file}").expanduser())

    def experiments(self, study: str) -> list[str]:
        return [name for name, experiment in self.plan.experiments.items() if experiment.study == study]

    def model_files(self, wildcards: Any) -> list[str]:
        model = self.plan.models[unquote(wildcards.model)]
        return [str(path) for path in backend_for(model).files(model)]

    def datasets(self, wildcards: Any = None) -> list[str]:
        names = self.plan.experiments[unquote(wildcards.experiment)].datasets if wildcards else self.plan.datasets
        return [str(self.dataset(name)) for name in names]

    def dataset(self, name: str) -> Path:
        return Path("results/datasets", f"{file_name(name)}.parquet")

    def prompts_environment(self, wildcards: Any) -> str:
        """A sentence encoder needs PyTorch."""
        return "models" if unquote(wildcards.experiment) in self.plan.retrievers else "analysis"

    def pins(self) -> list[str]:
        return [str(pin_path(name)) for name in self.plan.needed_models]

    def pin_if_needed(self, wildcards: Any) -> list[str]:
        model = unquote(wildcards.model)
        return [str(pin_path(model))] if model in self.plan.asked(unquote(wildcards.experiment)) else []

    def requests(self, wildcards: Any) -> str:
        return str(self.requests_of(unquote(wildcards.experiment), unquote(wildcards.model)))

    def requests_of(self, name: str, model: str) -> Path:
        return Path(
            "results", file_name(name), "texts.parquet" if self.plan.models[model].is_encoder else "prompts.parquet"
        )

    def encoded(self, wildcards: Any) -> list[str]:
        encoders = self.plan.encoders(unquote(wildcards.experiment))
        return [f"results/{wildcards.experiment}/scores/{file_name(encoder)}.parquet" for encoder in encoders]

    def fetched(self) -> list[str]:
        return [f"{pin_path(name)}.fetched" for name in self.plan.needed_models]

    def predictions(self, wildcards: Any) -> list[str]:
        return [str(path) for path in self.predictions_of(unquote(wildcards.experiment)).values()]

    def predictions_of(self, name: str) -> dict[str, Path]:
        folder = Path("results", file_name(name), "predictions")
        return {model: folder / f"{file_name(model)}.parquet" for model in self.plan.experiments[name].models}

    def results(self, wildcards: Any) -> list[str]:
        return [str(path) for path in self.results_of(unquote(wildcards.experiment)).values()]

    def results_of(self, name: str) -> dict[str, Path]:
        """The metrics files, from which every figure and table is drawn."""
        parts = [*RESULT_FILES[self.plan.experiments[name].study], *(["demux"] if name in self.plan.demux else [])]
        return {part: Path("results", file_name(name), f"{part}.parquet") for part in parts}

    def all_results(self) -> list[str]:
        paths = [path for name in self.plan.experiments for path in self.results_of(name).values()]
        spreadsheets = [path.with_suffix(".csv") for path in paths if path.stem in WITH_CSV]
        return [str(path) for path in paths + spreadsheets]

    def every_result(self) -> list[Path]:
        """The files under results/ that the rules make for this plan. Not all of them need exist."""
        named = [*self.datasets(), *self.pins(), *self.all_results(), *self.pictures()]
        named += [*self.drawn("figure"), *self.drawn("table")]
        found = [path for name in self.plan.experiments for path in Path("results", file_name(name)).rglob("*.parquet")]
        return sorted({*map(Path, named), *found, Path("results/report.html")})

    def drawn(self, kind: Kind) -> list[str]:
        """Those that are made without being asked for by name."""
        return [
            f"results/{file_name(name)}/{kind}s/{output.name}.{suffix}"
            for name in self.plan.experiments
            for output in self._outputs[name, kind].values()
            for suffix in (self.plan.figures.formats if kind == "figure" else TABLE_FORMATS)
            if output.by_default
        ]

    def pictures(self) -> list[str]:
        """The report's copies of the figures."""
        return [
            f"results/{file_name(name)}/pictures/{output.name}.json"
            for name in self.plan.experiments
            for output in self._outputs[name, "figure"].values()
            if output.by_default
        ]

    @property
    def figure_files(self) -> list[str]:
        """The PNG comes first, since Snakemake's report shows the first."""
        formats = sorted(self.plan.figures.formats, key=lambda suffix: suffix != "png")
        return [f"results/{{experiment}}/figures/{{name}}.{suffix}" for suffix in formats]

    def caption(self, kind: Kind, wildcards: Any) -> str:
        known = self._outputs[unquote(wildcards.experiment), kind]
        if wildcards.name not in known:
            which = (
                f"The experiment {unquote(wildcards.experiment)}"
                if len(self.plan.experiments) > 1
                else "This experiment"
            )
            raise PriorscopeError(f"{which} has no {kind} {wildcards.name!r}. {suggest(wildcards.name, known)}")
        return known[wildcards.name].caption

    @cached_property
    def _outputs(self) -> dict[tuple[str, Kind], dict[str, Output]]:
        return {
            (name, kind): outputs(describe(self.plan, name), kind)
            for name in self.plan.experiments
            for kind in get_args(Kind)
        }
