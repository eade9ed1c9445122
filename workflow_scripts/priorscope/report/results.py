"""An experiment's result files, with the titles and the order in which figures and tables show things."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from priorscope.common.tables import read_footer, read_frame
from priorscope.config.datasets import DatasetDescription
from priorscope.config.experiments import UNCALIBRATED
from priorscope.config.plan import FigureStyle
from priorscope.report.description import ExperimentDescription, ModelDescription
from priorscope.report.footers import MetricsFooter
from priorscope.report.formulas import without_dollars

LABEL_SPACE_TITLES = {
    "original": "Original labels",
    "numbers": "Numbers as labels",
    "symbols": "Symbols as labels",
    "permuted": "Permuted labels",
}
ORDERED = ["dataset", "model", "label_space", "template", "demonstration_set", "perspective", "method", "label"]
PERSPECTIVE_TITLES = {"dawid_skene": "Dawid-Skene"}


@dataclass(frozen=True)
class Results:
    description: ExperimentDescription
    paths: Mapping[str, Path]  # by the name of the file, such as "metrics"
    footnotes: list[str] = field(default_factory=list)  # of the figure or table that is being made
    style: FigureStyle = field(default_factory=FigureStyle)  # only figures set its `names` and `order`

    def __getitem__(self, name: str) -> pd.DataFrame:
        """Read a result file, with its rows sorted by the style's `order`, since figures follow the rows' order."""
        frame = read_frame(self.paths[name])
        if not self.style.order:
            return frame
        keys = [key for key in ORDERED if key in frame]
        places = [pd.Index(self.in_order(frame[key].unique())).get_indexer(frame[key]) for key in reversed(keys)]
        return frame.iloc[np.lexsort(places)].reset_index(drop=True) if keys else frame

    def in_order(self, names: Iterable[str]) -> list[str]:
        """Sort names: first those that the style's `order` lists, then the others as they came."""
        places = {name: place for place, name in enumerate(self.style.order)}
        return sorted(names, key=lambda name: places.get(name, len(places)))

    @cached_property
    def footer(self) -> MetricsFooter:
        return read_footer(self.paths["metrics"], MetricsFooter)

    @property
    def folder(self) -> Path:
        return self.paths["metrics"].parent

    @property
    def notices(self) -> list[str]:
        """The footnotes of every figure and table: the datasets' notices, and the models that were left out."""
        notices = [dataset.notice for dataset in self.description.datasets.values() if dataset.notice]
        if self.description.without:
            notices.append(f"Left out of this run: {', '.join(map(without_dollars, self.description.without))}.")
        return list(dict.fromkeys(notices))

    @property
    def method_titles(self) -> dict[str, str]:
        return self._renamed_in_order({name: method.title for name, method in self.description.methods.items()})

    @property
    def model_titles(self) -> dict[str, str]:
        return self._titles(self.description.models)

    @property
    def dataset_titles(self) -> dict[str, str]:
        return self._titles(self.description.datasets)

    @property
    def label_space_titles(self) -> dict[str, str]:
        """The titles by label space. In `figures.names`, `original` is the method, not the label space."""
        names = {name: title for name, title in self.style.names.items() if name != UNCALIBRATED}
        return {space: names.get(space, names.get(title, title)) for space, title in LABEL_SPACE_TITLES.items()}

    def _titles(self, described: Mapping[str, ModelDescription | DatasetDescription]) -> dict[str, str]:
        """Return the titles by name. Two that would share a title keep their names."""
        titles = self._renamed_in_order({name: each.title or name for name, each in described.items()})
        counts = Counter(titles.values())
        return {name: title if counts[title] == 1 else name for name, title in titles.items()}

    def _renamed_in_order(self, titles: dict[str, str]) -> dict[str, str]:
        names = self.style.names
        chosen = {name: names.get(name, names.get(titles[name], titles[name])) for name in self.in_order(titles)}
        return {name: title if title == name else without_dollars(title) for name, title in chosen.items()}

    @property
    def method_sees(self) -> dict[str, str]:
        return {name: method.sees for name, method in self.description.methods.items()}

    @property
    def model_sources(self) -> dict[str, str]:
        return {name: model.source for name, model in self.description.models.items()}

    @property
    def dataset_metrics(self) -> dict[str, str]:
        return {name: dataset.metric for name, dataset in self.description.datasets.items()}

    def titled(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Put titles in place of the names of models, datasets, label spaces and perspectives."""
        titles = {"model": self.model_titles, "dataset": self.dataset_titles, "label_space": self.label_space_titles}
        titles["perspective"] = PERSPECTIVE_TITLES
        return frame.assign(**{key: frame[key].map(titles[key]).fillna(frame[key]) for key in titles if key in frame})

    def with_style(self, style: FigureStyle) -> Self:
        """Apply a style's `names` and `order`. A class that `order` lists by its word is found by its label too."""
        labels = [pair for dataset in self.footer.datasets.values() for pair in dataset.labels.items()]
        order = []
        for name in style.order:
            order += [name, *(label for label, words in labels if words[0] == name)]
        names = {name: without_dollars(title) for name, title in style.names.items()}
        return replace(self, style=style.model_copy(update={"names": names, "order": list(dict.fromkeys(order))}))

    def style_by_title(self) -> FigureStyle:
        """Return the style with its keys as the charts see them: a model, dataset or method by its final title."""
        style = self.style
        titles = self.label_space_titles | self.dataset_titles | self.model_titles | self.method_titles
        names, colours = {name: title for name, title in style.names.items() if name not in titles}, style.colours
        if isinstance(colours, dict):
            colours = {titles.get(name, name): colour for name, colour in colours.items()}
        return style.model_copy(update={"names": names, "colours": colours})

    def with_new_footnotes(self) -> Self:
        """Return a copy for one more figure or table, whose only footnotes are the notices."""
        return replace(self, footnotes=self.notices)

    def note(self, text: str) -> None:
        """Add a footnote, unless it is there already."""
        if text not in self.footnotes:
            self.footnotes.append(text)
