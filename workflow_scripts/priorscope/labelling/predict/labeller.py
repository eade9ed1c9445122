"""A predictor that has been fitted to the labelled rows, and turns a file's texts into labels and columns."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from priorscope.backends.requests import Reply
from priorscope.backends.service import Service
from priorscope.backends.store.replies import Store
from priorscope.common.errors import PriorscopeError
from priorscope.common.records import Keys
from priorscope.config.experiments import DEFAULT
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.crossfit import NO_FOLD, Prediction
from priorscope.fewshot.demonstrations import FixedDemonstrations
from priorscope.fewshot.evidence import Scores, decide
from priorscope.fewshot.folds import are_demonstrations
from priorscope.fewshot.learners import Features, Learner, Reads
from priorscope.fewshot.models import LiveEncoder, LiveModel
from priorscope.fewshot.predictor import Predictor, chunks
from priorscope.fewshot.training import units
from priorscope.labelling.predict.new_texts import NewTexts, Places
from priorscope.stats.agreement import Bits

MOST_ROWS_WITH_STATES = 5000  # of a longer file, only each row's few resulting numbers are stored
LABEL_SEPARATOR = "; "


class Predicted(NamedTuple):
    """The predictions for some rows of the file."""

    scores: Scores  # from `Labeller.score`
    prediction: Prediction  # what the labels are chosen by
    comparable: Scores  # the probabilities of the very classifier that predicts the labelled rows


@dataclass(frozen=True)
class Labeller(ABC):
    """A setting that is fitted to the labelled rows, and labels new texts.

    Only `taught` learns from reviewed rows, and it only gives labels. Every figure comes from `predictor`.
    Rows to review are picked by a classifier that saw the whole sample. Through them, a sampled row's label would reach
    the classifier that tests it, which biases the shares and flatters the quality.
    """

    setting: Keys
    predictor: Predictor
    taught: Predictor | None  # if there are reviewed rows, and the method learns
    dataset: DatasetRecord
    labelled: pd.DataFrame  # from `labelled_texts`
    truth: Bits  # (labelled texts, labels)
    likeliest: bool  # whether a label is the likeliest one, or is chosen for macro-F1 or kappa

    @property
    def service(self) -> Service | None:
        return self.predictor.model.service if isinstance(self.predictor.model, LiveModel) else None

    @property
    def encoder(self) -> Service | None:
        encode = self.predictor.method.encode if isinstance(self.predictor.method, Learner) else None
        return encode.service if isinstance(encode, LiveEncoder) else None

    @property
    def services(self) -> list[Service]:
        return [service for service in (self.service, self.encoder) if service]

    @property
    def learns(self) -> bool:
        return isinstance(self.predictor.method, Learner)

    @property
    def cost(self) -> int:
        """How much it asks of the model, as a rank."""
        return get_args(Reads).index(self.predictor.method.reads or "scores")

    @property
    def description(self) -> str:
        """Its setting in words. A method that reads only the texts has no model and no prompt."""
        has_lambda = "lambda" in self.predictor.method.parameters
        keys = [key for key in self.setting if has_lambda or key != "lambda"] if self.service else ["method"]
        stated = [f"{key} {self.setting[key]}" for key in keys if self.setting[key] != DEFAULT]
        return ", ".join([*stated, *(each for each in list(self.predictor.method.variants)[:1] if each != DEFAULT)])

    def prompt(self, with_texts: bool) -> str:
        """Return a prompt, if the model is asked any. Without texts, each demonstration's is a placeholder."""
        if not self.service:
            return ""
        cell = self.predictor.cell
        if not with_texts:
            numbered = enumerate(cell.demonstrations.for_queries(["…"])[0], 1)
            shown = tuple(each._replace(text=f"[labelled text {number}]") for number, each in numbered)
            cell = replace(cell, demonstrations=FixedDemonstrations(shown))
        return cell.requests(["…"])[0].context

    def too_long(self, texts: Sequence[str]) -> tuple[int, str] | None:
        """Return the index of the first text whose prompt the model cannot read, and the problem."""
        if not (found := self.service and self.service.prepare(self.predictor.cell.requests(texts)).too_long()):
            return None
        length, limit = found[min(found)]
        remedy = "Shorten the text, or lower --shots."
        return min(found), f"its prompt needs {length} tokens, and the model reads at most {limit}. {remedy}"

    def read_training_rows(self) -> None:
        """Ask the model about the training rows now, so that the replies are stored."""
        if self.learns:
            self.predictor.observe(self.labelled.loc[self.labelled["fold"] != NO_FOLD, "text"].tolist())

    def score(self, parts: Iterable[list[str]], count: int) -> Iterator[Scores]:
        """Score `count` texts, which come in `parts`."""
        is_long = (self.predictor.method.reads == "states" or self.encoder) and count > MOST_ROWS_WITH_STATES
        if is_long:
            return map(_WithoutKeepingStates(self).score, parts)
        return (
            self.score_features(*self.predictor.observe(part)) if self.learns else self.predictor.score(part)
            for part in parts
        )

    def score_features(self, features: Features, unanswered: NDArray[np.bool_]) -> Scores:
        """Return the scores of `predictor` and of any `taught` one, side by side."""
        return np.hstack([each.score_features(features, unanswered) for each in (self.predictor, self.taught) if each])

    def split(self, scores: Scores) -> tuple[Scores, Scores]:
        """Return the scores for the figures, and those for the labels."""
        return (scores[:, : self._width], scores[:, self._width :]) if self.taught else (scores, scores)

    @cached_property
    def _width(self) -> int:
        learnt = self.labelled.loc[self.labelled["fold"] != NO_FOLD, "text"]  # their replies are stored
        return len(self.predictor.score([learnt.iloc[0]])[0])

    def predict(
        self, scores: Iterable[Scores], new: NewTexts, rows: pd.DataFrame, score_labelled_rows: bool
    ) -> tuple[Scores | None, Iterator[Predicted]]:
        """Return held-out probabilities for these labelled rows, and each part of the file's predictions."""
        texts, folds = rows["text"].tolist(), self.folds_of(rows)
        held_out = [self.predictor.held_out(texts[part], folds[part]).probabilities for part in chunks(len(texts))]

        def finished(part: Scores) -> Predicted:
            own, taught = self.split(part)
            prediction = self.predictor.finish(own, ())
            return Predicted(
                part, self.taught.finish(taught, ()) if self.taught else prediction, prediction.probabilities
            )

        return np.vstack(held_out), map(finished, scores)

    def folds_of(self, rows: pd.DataFrame) -> NDArray[np.int64]:
        """Return the fold in which each row, a copy of it or a row of its cluster was learnt from."""
        learnt = self.labelled[self.labelled["fold"] != NO_FOLD]
        by_unit, by_text = (dict(zip(keys, learnt["fold"], strict=True)) for keys in (units(learnt), learnt["key"]))
        pairs = zip(units(rows), rows["key"], strict=True)
        return np.array([by_unit.get(unit, by_text.get(key, NO_FOLD)) for unit, key in pairs], dtype=np.int64)

    def is_in_prompt(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        shown = self.predictor.cell.demonstrations.shared if self.service else ()
        return are_demonstrations(rows["text"].tolist(), shown)

    def decide(self, prediction: Prediction) -> Bits:
        values = prediction.probabilities if self.likeliest else prediction.preferences
        return chosen_labels(values, self.dataset.multilabel)

    def written(self, labels: Bits, empty: str = "") -> pa.Array:
        names = np.array(self.dataset.label_names, dtype=object)
        return pa.array([LABEL_SEPARATOR.join(names[row]) or empty for row in labels], pa.string())

    def annotators(self, wanted: Sequence[str] | None) -> list[str]:
        """Return the annotators who get a column."""
        if wanted:
            raise PriorscopeError("--annotators does not apply: this dataset names no annotators.")
        return []

    @abstractmethod
    def columns(self, predicted: Predicted, labels: Bits, yours: Places, annotators: Sequence[str]) -> pa.Table:
        """Return `label`, the `probability_` columns and any others. `yours` is each row's place in `labelled`."""

    def _probability_columns(self, probabilities: Scores) -> dict[str, Scores]:
        return {
            f"probability_{name}": column for name, column in zip(self.dataset.labels, probabilities.T, strict=True)
        }


def chosen_labels(values: Scores, multilabel: bool) -> Bits:
    """Return (rows, labels) bits. A row has none if classes tie."""
    return values > 0.5 if multilabel else decide(values)[:, None] == np.arange(values.shape[1])


class _WithoutKeepingStates:
    """Stores what a learner makes of each row in place of the row's states, which are a thousand times as large.

    That holds for one fit only. The fit is recognised by what it predicts for its own training rows.
    """

    def __init__(self, labeller: Labeller) -> None:
        self.labeller = labeller
        predictor = self.observer = labeller.predictor
        own_rows = [np.hstack(each.out_of_fold()) for each in (predictor, labeller.taught) if each]
        fit = hashlib.sha256(np.round(np.vstack(own_rows), 3).tobytes()).hexdigest()
        if isinstance(predictor.model, LiveModel):
            self.observer = replace(self.observer, model=replace(predictor.model, keeps_states=False))
        if labeller.encoder and isinstance(predictor.method, Learner):
            encode = LiveEncoder(labeller.encoder, keeps_states=False)
            self.observer = replace(self.observer, method=replace(predictor.method, encode=encode))
        self.service = labeller.services[0]
        folder, identity = Path(self.service.cache_dir, "labelled"), self.service.identity | {"fit": fit}
        self.store = Store.of(folder, identity, self.service.model.source)

    def score(self, texts: Sequence[str]) -> Scores:
        keys = [request.states_key() for request in self.observer.cell.requests(texts)]
        known = self.store.lookup(set(keys))
        self.service.reused += len(known)
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            scores = self.labeller.score_features(*self.observer.observe(list(missing.values())))
            computed = {key: Reply(tuple(row)) for key, row in zip(missing, scores.tolist(), strict=True)}
            self.store.add(computed)
            known |= computed
        return np.array([known[key].log_probabilities for key in keys])
