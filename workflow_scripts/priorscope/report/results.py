"""An experiment's metrics files and description, and the functions that make figures and tables of them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from priorscope.common.tables import read_footer, read_frame
from priorscope.config.experiments import UNCALIBRATED
from priorscope.config.plan import FigureStyle
from priorscope.report.description import ExperimentDescription
from priorscope.report.footers import MetricsFooter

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
    style: FigureStyle = field(default_factory=FigureStyle)  # for its `names` and `order`, which tables do not have

    def __getitem__(self, name: str) -> pd.DataFrame:
        """Figures show things in the order in which their rows come, so `order` sorts the rows."""
        frame = read_frame(self.paths[name])
        if not self.style.order:
            return frame
        keys = [key for key in ORDERED if key in frame]
        places = [pd.Index(self.in_order(frame[key].unique())).get_indexer(frame[key]) for key in reversed(keys)]
        return frame.iloc[np.lexsort(places)].reset_index(drop=True) if keys else frame

    def in_order(self, names: Iterable[str]) -> list[str]:
        """Those that `order` lists, then the others as they came."""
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
        """For everything that is drawn: what the datasets ask to have printed, and which models were left out."""
        notices = [dataset.notice for dataset in self.description.datasets.values() if dataset.notice]
        if self.description.without:
            notices.append(f"Left out of this run: {', '.join(self.description.without)}.")
        return list(dict.fromkeys(notices))

    @property
    def method_titles(self) -> dict[str, str]:
        return self._styled({name: method.title for name, method in self.description.methods.items()})

    @property
    def model_titles(self) -> dict[str, str]:
        return _distinct(self._styled({name: model.title or name for name, model in self.description.models.items()}))

    @property
    def dataset_titles(self) -> dict[str, str]:
        return _distinct(self._styled({name: each.title or name for name, each in self.description.datasets.items()}))

    @property
    def label_space_titles(self) -> dict[str, str]:
        """`names` takes `original` for the method, so that label space goes by its title."""
        names = {name: title for name, title in self.style.names.items() if name != UNCALIBRATED}
        return {space: names.get(space, names.get(title, title)) for space, title in LABEL_SPACE_TITLES.items()}

    def _styled(self, titles: dict[str, str]) -> dict[str, str]:
        names = self.style.names
        return {name: names.get(name, names.get(titles[name], titles[name])) for name in self.in_order(titles)}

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
        """With display names in the columns that name a model, a dataset, a label space or a perspective."""
        titles = {"model": self.model_titles, "dataset": self.dataset_titles, "label_space": self.label_space_titles}
        titles["perspective"] = PERSPECTIVE_TITLES
        return frame.assign(**{key: frame[key].map(titles[key]).fillna(frame[key]) for key in titles if key in frame})

    def with_style(self, style: FigureStyle) -> Self:
        """Apply a style's `names` and `order`. A class that `order` lists by its word is found by its label too."""
        labels = [pair for dataset in self.footer.datasets.values() for pair in dataset.labels.items()]
        order = []
        for name in style.order:
            order += [name, *(label for label, words in labels if words[0] == name)]
        return replace(self, style=style.model_copy(update={"order": list(dict.fromkeys(order))}))

    def style_by_title(self, style: FigureStyle) -> FigureStyle:
        """Return the style with its keys as the charts see them: a model, dataset or method by its final title."""
        titles = self.label_space_titles | self.dataset_titles | self.model_titles | self.method_titles
        names, colours = {name: title for name, title in style.names.items() if name not in titles}, style.colours
        if isinstance(colours, dict):
            colours = {titles.get(name, name): colour for name, colour in colours.items()}
        return style.model_copy(update={"names": names, "colours": colours})

    def with_new_footnotes(self) -> Self:
        """For one more figure or table, whose footnotes start with the notices."""
        return replace(self, footnotes=self.notices)

    def note(self, text: str) -> None:
        if text not in self.footnotes:
            self.footnotes.append(text)


def _distinct(titles: dict[str, str]) -> dict[str, str]:
    """Where two have one title, their names tell them apart."""
    counts = Counter(titles.values())
    return {name: title if counts[title] == 1 else name for name, title in titles.items()}
