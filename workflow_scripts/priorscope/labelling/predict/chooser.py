"""Which setting labels a file, and what quality to expect of it."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, cast

import pandas as pd

from priorscope.backends.choice import backend_for
from priorscope.backends.service import Service
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import require_writable
from priorscope.common.records import Keys
from priorscope.common.tables import read_footer, read_frame
from priorscope.config.experiments import BLEND, EMBEDDING, ENGLISH_ENCODER
from priorscope.config.plan import NO_MODEL, Plan, Study, resolve_encoder, resolve_model
from priorscope.data.record import DatasetRecord
from priorscope.data.reviewed import REVIEWED
from priorscope.fewshot.learners import LEARNERS
from priorscope.fewshot.models import LiveModel
from priorscope.fewshot.registry import GENERATED_SUFFIX
from priorscope.labelling.predict.labeller import Labeller
from priorscope.labelling.predict.long_texts import without_long_rows
from priorscope.labelling.predict.record import PredictOptions
from priorscope.report.footers import MetricsFooter
from priorscope.stats.quality import CurvePoint, Expectation, ExpectedAgreement
from priorscope.stats.randomness import Assumption
from priorscope.stats.selection import Outcomes, SelectionRule, cross_validated_selection
from priorscope.studies.study import Rows
from priorscope.workflow.layout import Layout
from priorscope.workflow.project import is_finished, open_model

log = logging.getLogger(__name__)

MOST_LEARNT = 20_000  # labelled rows, unless `fit_size` is set. Its default suits a run, which scores each many times

Fitted = TypeVar("Fitted", bound=Labeller)


class FinishedRun(NamedTuple):
    """The files of an experiment whose results are current."""

    results: Mapping[str, Path]  # by name
    predictions: Mapping[str, Path]  # by model, or none if one has been deleted

    @classmethod
    def find(cls, plan: Plan, name: str) -> "FinishedRun | None":
        layout = Layout(plan)
        if not is_finished(plan, name):
            if layout.results_of(name)["metrics"].exists():
                log.warning(
                    "The results of %s are out of date, so they are not used. `priorscope run` remakes them.", name
                )
            return None
        predictions = layout.predictions_of(name)
        return cls(layout.results_of(name), predictions if all(map(Path.exists, predictions.values())) else {})

    def off_label_notes(self) -> list[str]:
        return read_footer(self.results["metrics"], MetricsFooter).off_label


@dataclass
class Chooser(ABC, Generic[Study, Fitted]):
    """Picks the best of some `settings`: a finished run's or, if it has none that the flags allow, the learners.

    If the run's best is a learner that was spared some labelled rows, or learnt from reviewed ones, the learners are
    compared again, with that run's model and prompt. Either way, the expected quality comes from the very settings that
    were compared. A subclass says which settings its study has, and how each is fitted and scored.
    """

    plan: Plan
    name: str  # the experiment's
    dataset: Rows[DatasetRecord]
    flags: Keys  # those that narrow or override the choice
    options: PredictOptions
    new_texts: Sequence[str]  # some of those to label
    run: FinishedRun | None

    def __post_init__(self) -> None:
        self.services: dict[str, Service] = {}  # of all models that were opened
        self._labellers: dict[frozenset[object], Fitted] = {}
        found = self.run and self.run_settings(read_frame(self.run.results["metrics"], dataset=self.dataset.name))
        has_long_rows = len(without_long_rows(self.dataset).frame) < len(self.dataset.frame)
        has_other_rows = has_long_rows or self.exceeds_default_fit_size
        if found and str(found[0]["method"]).removesuffix(GENERATED_SUFFIX) in self.learners and has_other_rows:
            self.flags = {key: value for key, value in found[0].items() if key != "method"} | self.flags
            found = None
        if self.run and found:
            best, compared = found
            self._contenders = [best]  # those that may yet be picked
            self.settings = compared if self.run.predictions else [best]
        else:
            self.settings = self._contenders = self.default_settings()
            self.run = None

    @abstractmethod
    def run_settings(self, runs: pd.DataFrame) -> tuple[Keys, list[Keys]] | None:
        """Return the best setting in a run's metrics and all that it was chosen from, if the flags allow any."""

    @abstractmethod
    def default_settings(self) -> list[Keys]:
        """Return the settings to compare without a run."""

    @abstractmethod
    def fit(self, setting: Keys) -> Fitted: ...

    @abstractmethod
    def evaluate(self, settings: Sequence[Keys]) -> list[Outcomes]:
        """Return each setting's held-out predictions."""

    @abstractmethod
    def score(self, outcomes: Outcomes) -> float: ...

    @abstractmethod
    def quality(self, selected: Outcomes) -> Expectation | ExpectedAgreement: ...

    @property
    @abstractmethod
    def cross_validated(self) -> bool: ...

    @property
    def assume(self) -> Assumption | None:
        """What the shares assume of the labelled rows, unless a flag says otherwise. None leaves it to the tests."""
        return None

    def learning_curve(self) -> list[CurvePoint]:
        return []

    def labeller(self, setting: Keys) -> Fitted:
        if (key := frozenset(setting.items())) not in self._labellers:
            self._labellers[key] = self.fit(setting)
        return self._labellers[key]

    def costliest(self) -> Labeller:
        """Return the labeller that asks most of the model, among those that may be picked."""
        return max(map(self.labeller, self._contenders), key=lambda labeller: labeller.cost)

    @cached_property
    def best(self) -> Keys:
        if len(self._contenders) == 1:
            return self._contenders[0]
        self.costliest().read_training_rows()  # first, since the pass that reads hidden states also gives the scores
        return self.settings[self._rule.pick(self._outcomes)]

    @property
    def chosen(self) -> Fitted:
        return self.labeller(self.best)

    def scores_by_method(self) -> dict[str, float]:
        """Return the scores of the methods that were compared just now, if any were."""
        pairs = zip(self.settings, self._outcomes, strict=True) if len(self._contenders) > 1 else ()
        return {str(setting["method"]): self.score(outcomes) for setting, outcomes in pairs}

    def expected(self) -> Expectation | ExpectedAgreement:
        """Return the quality to expect, allowing for the luck of the best setting."""
        return self.quality(cross_validated_selection(self._outcomes, self._rule))

    def off_label_notes(self) -> list[str]:
        """Return the warnings that a compared model was not answering with the labels."""
        if self.run:
            return self.run.off_label_notes()
        models = (self.labeller(setting).predictor.model for setting in self.settings)
        return [note for model in models if isinstance(model, LiveModel) for note in model.tally.off_label_notes()]

    @cached_property
    def _outcomes(self) -> list[Outcomes]:
        return self.evaluate(self.settings)

    @property
    def _rule(self) -> SelectionRule:
        """How the best is picked. Among learners that is mostly luck, so the usual one has to be clearly beaten."""
        methods = [setting["method"] for setting in self.settings]
        usual = BLEND if self.plan.needs_model(self.name) else EMBEDDING
        return SelectionRule(self.score, methods.index(usual) if usual in methods and not self.run else None)

    @property
    def experiment(self) -> Study:
        stated = cast(Study, self.plan.experiments[self.name])
        if self.run or "fit_size" in stated.model_fields_set:
            return stated
        return stated.model_copy(update={"fit_size": MOST_LEARNT})

    @property
    def drawn_from(self) -> Rows[DatasetRecord]:
        """The rows that may be learnt from and evaluated: all, or those that the run had."""
        return without_long_rows(self.dataset) if self.run else self.dataset

    @cached_property
    def most_characters(self) -> int | None:
        """How much of a text a prompt shows. A run's texts are shown whole, also where several columns make one."""
        frame, limit = without_long_rows(self.dataset).frame, self.plan.datasets[self.dataset.name].max_characters
        return limit and max(limit, int(frame.loc[frame["split"] != REVIEWED, "text"].str.len().max()))

    @property
    def has_reviews(self) -> bool:
        return bool((self.dataset.frame["split"] == REVIEWED).any())

    @property
    def exceeds_default_fit_size(self) -> bool:
        frame, experiment = self.dataset.frame, self.plan.experiments[self.name]
        learns_from_all = experiment.folds and not self.dataset.record.has_evaluation_files
        texts = frame.loc[frame["split"].isin(["train", "test"] if learns_from_all else ["train"]), "example_id"]
        return "fit_size" not in experiment.model_fields_set and texts.nunique() > experiment.fit_size

    @property
    def predictions(self) -> Mapping[str, Path]:
        return self.run.predictions if self.run else {}

    @property
    def learners(self) -> list[str]:
        """The built-in ones whose names no method of the user's has taken."""
        return [name for name in LEARNERS if name not in self.plan.methods]

    def usable_learners(self, names: Sequence[str], model: str, generates: bool = False) -> list[str]:
        """Return the learners among `names`, less those that read hidden states if the model gives none."""
        has_states = backend_for(self.plan.models.get(model) or resolve_model(model)).gives_states and not generates
        return [name for name in names if name in self.learners and (has_states or LEARNERS[name].reads != "states")]

    def open_model(self, name: str) -> Service:
        if name == NO_MODEL:
            raise PriorscopeError(
                "This method needs a language model, and the experiment has none. Name one with --model."
            )
        if name not in self.services:
            require_writable(Path(self.plan.cache_dir).expanduser())
            self.services[name] = open_model(self.plan, name)
        return self.services[name]

    def open_encoder(self) -> Service:
        name = self.experiment.encoder or ENGLISH_ENCODER
        if name not in self.plan.models and name not in self.services:
            self.services[name] = Service.of(resolve_encoder(None), self.plan.cache_dir)
        return self.open_model(name)


AnyChooser = Chooser[Any, Labeller]
