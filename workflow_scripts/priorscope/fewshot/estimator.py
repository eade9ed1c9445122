"""`FewShotClassifier`: a predictor as a scikit-learn estimator."""

import logging
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import NonNegativeInt, PositiveInt, field_validator
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from priorscope.backends.service import Service
from priorscope.common.errors import PriorscopeError
from priorscope.config.base import Axis, Section, validated
from priorscope.config.datasets import SEED_NAME, TemplateText, distinct_words
from priorscope.config.experiments import (
    BM25,
    DEFAULT_FOLDS,
    GENERATE,
    NEAREST,
    PAPER_METHOD,
    SCORE,
    UNCALIBRATED,
    Decoding,
    ProbeKeys,
    Retriever,
    Selection,
    Share,
)
from priorscope.config.plan import given_model, resolve_encoder
from priorscope.data import sampling
from priorscope.data.fields import text_keys
from priorscope.fewshot.answers import OneLabel
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.crossfit import Prediction
from priorscope.fewshot.demonstrations import Demonstration, Demonstrations, FixedDemonstrations
from priorscope.fewshot.evidence import TIE, decide
from priorscope.fewshot.folds import Training
from priorscope.fewshot.generation import INSTRUCTION
from priorscope.fewshot.learners import Learner
from priorscope.fewshot.methods import METHODS
from priorscope.fewshot.models import open_models
from priorscope.fewshot.predictor import Options, Predictor, chunks
from priorscope.fewshot.registry import find_methods
from priorscope.fewshot.retrieval import NearestDemonstrations
from priorscope.fewshot.template import Template
from priorscope.fewshot.training import make_training, training_rows

log = logging.getLogger(__name__)


class ClassifierArguments(Section):
    """The arguments of `FewShotClassifier`, checked as the config's keys of the same names are."""

    shots: NonNegativeInt
    selection: Selection
    retriever: Retriever
    seed: NonNegativeInt
    template: TemplateText
    instruction: str | None
    labels: dict[str, Axis[str]]
    lambda_: Share
    fit_size: PositiveInt
    decoding: Decoding | None

    _distinct_words = field_validator("labels")(distinct_words)


class FewShotClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A language model prompted with `shots` of the texts it is fitted on, and calibrated or read out by `method`.

    `model` is a catalogue name, a hub id, a folder, or a dictionary like an entry of `models`. `labels` maps
    each class to its word or words. The other arguments are the config's keys of the same names. White space around
    a text is removed, as in the workflow.
    """

    def __init__(
        self,
        model: str | Path | Mapping[str, Any] = "smollm2-135m",
        *,
        method: str = PAPER_METHOD,
        shots: int = 8,
        selection: str = "balanced",
        seed: int = 0,
        template: str = "Input: {text}\nLabel: {label}",
        instruction: str = "",
        labels: Mapping[Any, str | Sequence[str]] | None = None,
        lambda_: float = 0.5,
        cache_dir: str | Path = "cache",
        fit_size: int = 1000,
        retriever: str = BM25,
        decoding: str | None = None,
        encoder: str | Path | Mapping[str, Any] | None = None,
    ) -> None:
        self.model, self.method, self.lambda_, self.cache_dir = model, method, lambda_, cache_dir
        self.shots, self.selection, self.seed = shots, selection, seed
        self.fit_size, self.retriever, self.decoding = fit_size, retriever, decoding
        self.encoder = encoder
        self.template, self.instruction, self.labels = template, instruction, labels

    def fit(self, X: Iterable[str], y: ArrayLike) -> Self:
        """Draw the demonstrations. The model is loaded later, and only for scores that are not stored."""
        texts = _texts(X)
        self.classes_, classes = np.unique(_labels(y, len(texts)), return_inverse=True)
        if not isinstance(self.labels, Mapping | None) or not isinstance(self.method, str):
            raise PriorscopeError("`method` must be a name, and `labels` a dictionary from each class to its word.")
        words = self.labels or {label: str(label) for label in self.classes_}
        if len(self.classes_) < 2 or set(words) != set(self.classes_):
            raise PriorscopeError(
                "`y` needs two or more classes, and `labels`, if given, a word for each and no other."
            )
        given = {key: getattr(self, key) for key in ClassifierArguments.model_fields}
        arguments = validated(ClassifierArguments, given | {"labels": {str(c): words[c] for c in self.classes_}}, "")
        method = find_methods([self.method], {}, "method")[self.method]
        label_words = list(arguments.labels.values())
        model = given_model(self.model)
        decoding = arguments.decoding or (SCORE if model.gives_probabilities else GENERATE)
        if decoding == GENERATE and self.method == PAPER_METHOD:  # the default, which the user may not have chosen
            log.warning("The default method needs probabilities, so the generated answers are taken as they are.")
            method = METHODS[UNCALIBRATED]
        demonstrations, training = _draw(texts, classes, arguments, learns=isinstance(method, Learner))
        cell = Cell(
            Template(arguments.template, arguments.instruction or (INSTRUCTION if decoding == GENERATE else "")),
            OneLabel(words=label_words, listed=[words[0] for words in label_words]),
            demonstrations,
            purpose=(SEED_NAME, arguments.seed),
            decoding=decoding,
        )
        live, method = open_models(
            method, ProbeKeys(), lambda: Service.of(model, str(self.cache_dir)), self._open_encoder
        )
        self._predictor = Predictor(cell, live, method, Options(arguments.lambda_), training)
        self.prompt_ = cell.prefix(cell.demonstrations.shared).text
        return self

    def predict_proba(self, X: Iterable[str]) -> NDArray[np.float64]:
        """(texts, classes), in the order of `classes_`. Methods such as `batch` calibrate on these texts."""
        return self._predict(X).probabilities

    def predict(self, X: Iterable[str]) -> NDArray[Any]:
        """Each text's class, or None where classes tie exactly.

        A method that learns from the labels chooses for macro-F1, so a rare class may win without being the likeliest.
        """
        choices = decide(self._predict(X).preferences)
        chosen: NDArray[Any] = self.classes_[choices]
        return np.where(choices == TIE, np.array(None), chosen) if TIE in choices else chosen

    def score(self, X: Iterable[str], y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy. A tie is wrong."""
        predicted = self.predict(X)
        truth = _labels(y, len(predicted))
        if sample_weight is not None and np.shape(sample_weight) != truth.shape:
            raise PriorscopeError("`sample_weight` must hold one number for each text.")
        return float(np.average(predicted == truth, weights=sample_weight))  # type: ignore[arg-type]

    def _predict(self, X: Iterable[str]) -> Prediction:
        check_is_fitted(self, "prompt_")
        texts = _texts(X)
        self._predictor.warn_of_few_rows(len(texts))
        scores = np.concatenate([self._predictor.score(texts[part]) for part in chunks(len(texts))])
        prediction = self._predictor.finish(scores, texts)
        for note in self._predictor.model.take_notes():
            log.warning("%s", note)
        return prediction

    def _open_encoder(self) -> Service:
        if isinstance(self.encoder, Mapping):
            return Service.of(resolve_encoder("encoder", self.encoder), str(self.cache_dir))
        return Service.of(resolve_encoder(str(self.encoder or "") or None), str(self.cache_dir))

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the fit, which is made again from the store when next needed. A `Service` keeps no weights."""
        state = dict(super().__getstate__())
        if "_predictor" in state:
            state["_predictor"] = replace(state["_predictor"])
        return state


def _draw(
    texts: list[str], classes: NDArray[np.intp], arguments: ClassifierArguments, learns: bool
) -> tuple[Demonstrations, Training]:
    """Draw the demonstrations, and the rows that a method learns or retrieves from."""
    frame = pd.DataFrame({"split": "train", "text": texts, "key": text_keys(texts), "label": classes})
    rows, _ = sampling.pools(frame)
    training = make_training(training_rows(frame, arguments.fit_size, DEFAULT_FOLDS, SEED_NAME))
    if not arguments.shots:
        return FixedDemonstrations(()), training
    if arguments.selection == NEAREST:
        return NearestDemonstrations(training, arguments.shots, arguments.retriever), training
    if learns and arguments.selection == "balanced":
        rows = sampling.sparing_rare_classes(rows, arguments.shots, SEED_NAME, arguments.seed)
    drawn = sampling.draw_demonstrations(rows, arguments.shots, arguments.selection, SEED_NAME, arguments.seed)
    return FixedDemonstrations(tuple(Demonstration(row.text, (row.label,)) for row in drawn.itertuples())), training


def _labels(given: ArrayLike, count: int) -> NDArray[Any]:
    """Check `y`, as objects, since NumPy would turn a NaN among strings into the class "nan"."""
    labels = np.asarray(given, dtype=object)
    if labels.shape != (count,) or not all(map(np.isscalar, labels)) or pd.isna(labels).any():
        raise PriorscopeError(f"`y` must hold one label for each of the {count} texts.")
    if len({isinstance(label, str) for label in labels}) > 1:
        raise PriorscopeError("`y` mixes strings with other kinds of label. Make them all strings.")
    return np.asarray(given)


def _texts(given: Iterable[str]) -> list[str]:
    texts = [] if isinstance(given, str | pd.DataFrame) or not isinstance(given, Iterable) else list(given)
    if not texts:
        raise PriorscopeError("`X` must be a list, array or Series of one or more texts.")
    for position, text in enumerate(texts):
        if not isinstance(text, str) or not text.strip():
            raise PriorscopeError(f"Text {position} of `X` is blank or not a string: {reprlib.repr(text)}.")
    return [text.strip() for text in texts]
