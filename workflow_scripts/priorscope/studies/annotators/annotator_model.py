"""What each annotator, and each aggregate, would say about a text. One set of features serves them all.

A learner is cross-fitted to each aggregate and to each of the busiest annotators. Their out-of-fold scores are then
mixed into every annotator's probabilities (mixing.py), so that even one with a few labels gets predictions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.data.fields import text_keys
from priorscope.fewshot.crossfit import NO_FOLD, Prediction, fit_any_classes, without_own_fold
from priorscope.fewshot.evidence import Classes, Scores, is_unanswered, undecided
from priorscope.fewshot.learners import Classifier, Features, Fit, Learner
from priorscope.fewshot.predictor import Predictor, chunks
from priorscope.stats.agreement import Scale
from priorscope.studies.annotators.mixing import Mixing

MOST_OWN_MODELS = 20  # annotators who get a classifier of their own
FEWEST_FOR_OWN_MODEL = 30  # labels
ORDINAL_CUTS = (0.25, 0.5, 0.75)  # quantiles of the labels


@dataclass(frozen=True)
class LabelledTexts:
    texts: Sequence[str]
    folds: NDArray[np.int64]  # of each text
    sampled: NDArray[np.bool_]  # False for texts that were picked for review: they train, but calibrate nothing
    annotations: pd.DataFrame  # `row`, the text's position; `perspective`; `labels`, a bit mask
    aggregates: Sequence[str]  # the perspectives that are not people; the first is the vote
    scale: Scale
    label_count: int

    @cached_property
    def annotators(self) -> pd.Series:
        """How many texts each labelled, the busiest first."""
        return self.annotations["perspective"].value_counts().drop(list(self.aggregates), errors="ignore")


class AnnotatorModel:
    def __init__(self, fit: Fit, features: Features, labelled: LabelledTexts) -> None:
        self.labelled = labelled
        bits = labelled.annotations["labels"].to_numpy()[:, None] >> np.arange(labelled.label_count) & 1
        if labelled.scale == "sets":
            self._problems = [Problem(fit, features, labelled, present, 2) for present in bits.T]
        else:
            self._problems = [Problem(fit, features, labelled, bits.argmax(axis=1), labelled.label_count)]

    @property
    def training_scores(self) -> Scores:
        return np.hstack([problem.training_scores.reshape(len(self.labelled.texts), -1) for problem in self._problems])

    def scores(self, features: Features, folds: NDArray[np.int64]) -> Scores:
        """A row of all classifiers' scores for each text. A text that was learnt from goes without its fold."""
        return np.hstack([problem.scores(features, folds).reshape(len(folds), -1) for problem in self._problems])

    def predict(self, scores: Scores, perspectives: pd.Index, folds: NDArray[np.int64]) -> Prediction:
        """(texts, labels), with a perspective for each text or one for all. An unknown annotator is a typical one."""
        solutions, unanswered = [], is_unanswered(scores)
        for problem, part in zip(self._problems, np.hsplit(np.nan_to_num(scores), len(self._problems)), strict=True):
            prediction = problem.predict(part.reshape(len(part), -1, problem.class_count), perspectives, folds)
            solutions.append([undecided(values, unanswered) for values in prediction])
        if self.labelled.scale == "sets":
            return Prediction(*(np.stack(parts, axis=1)[:, :, 1] for parts in zip(*solutions, strict=True)))
        return Prediction(*solutions[0])


class Problem:
    """One choice among classes: of a label, or of whether a set has one label."""

    def __init__(self, fit: Fit, features: Features, labelled: LabelledTexts, classes: Classes, count: int) -> None:
        self.labelled, self.classes, self.class_count = labelled, classes, count
        self.rows, perspectives = labelled.annotations["row"].to_numpy(), labelled.annotations["perspective"]
        busy = labelled.annotators[labelled.annotators >= FEWEST_FOR_OWN_MODEL].index[:MOST_OWN_MODELS]
        self.sources = pd.Index([*labelled.aggregates, *busy])  # the perspectives that have a classifier
        self.source_sizes = perspectives.value_counts()[self.sources].to_numpy()
        self.models = {
            fold: self._classifiers(fit, features, labelled.folds[self.rows] != fold)
            for fold in np.unique(labelled.folds).tolist()
        }
        self.training_scores = self.scores(features, labelled.folds)
        self._signals = self._signals_of(self.training_scores[self.rows], pd.Index(perspectives))
        self._mixings: dict[tuple[int, int], Mixing] = {}

    def scores(self, features: Features, folds: NDArray[np.int64]) -> Scores:
        """(texts, sources, classes). A new text gets the mean over the folds' classifiers."""
        scores = without_own_fold(self.models, features, folds)
        centred: Scores = scores - scores.mean(axis=2, keepdims=True)
        return centred

    def predict(self, scores: Scores, perspectives: pd.Index, folds: NDArray[np.int64]) -> Prediction:
        signals, (families, members) = self._signals_of(scores, perspectives), self._places(perspectives)
        probabilities, rates = np.empty((2, len(folds), self.class_count))
        families, members = np.broadcast_to(families, len(folds)), np.broadcast_to(members, len(folds))
        for family, fold in product(np.unique(families).tolist(), np.unique(folds).tolist()):
            rows, mixing = (families == family) & (folds == fold), self._mixing(family, fold)
            probabilities[rows] = mixing.probabilities(signals[rows], members[rows])
            rates[rows] = mixing.rates[members[rows]]
        if self.labelled.scale == "ordinal":
            median = (probabilities.cumsum(axis=1) >= 0.5).argmax(axis=1)
            return Prediction(probabilities, np.eye(self.class_count)[median])
        # The likeliest class is hardly ever a rare one, and weighing all classes equally chooses it far too often.
        # Halfway between is close to the best rule for kappa, and still gives the commonest class if nothing is known.
        preferences = probabilities / np.sqrt(rates)
        return Prediction(probabilities, preferences / preferences.sum(axis=1, keepdims=True))

    def _classifiers(self, fit: Fit, features: Features, outside: NDArray[np.bool_]) -> Classifier:
        """Those of all sources, side by side."""
        perspectives = self.labelled.annotations["perspective"]
        each = [self._classifier(fit, features, outside & (perspectives == name).to_numpy()) for name in self.sources]
        return lambda new: np.stack([classify(new) for classify in each], axis=1)

    def _classifier(self, fit: Fit, features: Features, annotations: NDArray[np.bool_]) -> Classifier:
        classes, count = self.classes[annotations], self.class_count
        if not len(classes):
            return lambda new: np.zeros((len(new), count))
        rows = self.rows[annotations]
        if self.labelled.scale != "ordinal":
            return fit_any_classes(fit, features, rows, classes, count)
        # "Is it above this label?" pools neighbouring classes, of which each may have very few texts.
        cuts = np.unique(np.quantile(classes, ORDINAL_CUTS, method="lower").clip(max=classes.max() - 1))
        questions = [fit_any_classes(fit, features, rows, (classes > cut).astype(np.int64), 2) for cut in cuts]
        return lambda new: np.mean([np.diff(above(new)) for above in questions], axis=0) * np.linspace(-1, 1, count)

    def _signals_of(self, scores: Scores, perspectives: pd.Index) -> Scores:
        """(pairs, 3, classes): the scores of the vote's classifier, of all together, and of the perspective's own."""
        together = np.einsum("psk,s->pk", scores, self.source_sizes / self.source_sizes.sum())
        source = self.sources.get_indexer(perspectives)
        personal = np.where(source[:, None] >= 0, scores[np.arange(len(scores)), source], together)
        return np.stack([scores[:, 0], together, personal], axis=1)

    def _places(self, perspectives: pd.Index) -> tuple[Classes, Classes]:
        """Each aggregate has a mixing to itself, and the people share that of family -1, with a place for strangers."""
        families = pd.Index(self.labelled.aggregates).get_indexer(perspectives)
        return families, self.labelled.annotators.index.get_indexer(perspectives) + 1

    def _mixing(self, family: int, fold: int) -> Mixing:
        if (family, fold) not in self._mixings:
            families, members = self._places(pd.Index(self.labelled.annotations["perspective"]))
            used = (families == family) & (self.labelled.sampled & (self.labelled.folds != fold))[self.rows]
            places = len(self.labelled.annotators) + 1 if family < 0 else 1
            self._mixings[family, fold] = Mixing.fit(self._signals[used], members[used], self.classes[used], places)
        return self._mixings[family, fold]


@dataclass(frozen=True, kw_only=True)
class AnnotatorPredictor(Predictor):
    """It asks the model once for each text. From its `score`, any perspective's prediction is cheap."""

    labelled: LabelledTexts

    @cached_property
    def fitted(self) -> AnnotatorModel:
        assert isinstance(self.method, Learner)
        return AnnotatorModel(self.method.fit, self.observe(self.labelled.texts)[0], self.labelled)

    def score_features(
        self, features: Features, unanswered: NDArray[np.bool_], folds: NDArray[np.int64] | None = None
    ) -> Scores:
        scores = self.fitted.scores(features, np.full(len(features), NO_FOLD) if folds is None else folds)
        scores[unanswered] = np.nan
        return scores

    def finish(self, scores: Scores, texts: Sequence[str]) -> Prediction:
        """The vote's prediction."""
        return self.fitted.predict(scores, pd.Index(self.labelled.aggregates[:1]), np.full(len(scores), NO_FOLD))

    def out_of_fold(self) -> Prediction:
        """For each of the annotations that it learnt from."""
        rows, perspectives = self.labelled.annotations["row"].to_numpy(), self.labelled.annotations["perspective"]
        return self.fitted.predict(self.fitted.training_scores[rows], pd.Index(perspectives), self.labelled.folds[rows])

    def held_out(self, texts: Sequence[str], folds: NDArray[np.int64]) -> Prediction:
        """The vote's prediction."""
        scores = self.score_features(*self.observe(texts), folds)
        return self.fitted.predict(scores, pd.Index(self.labelled.aggregates[:1]), folds)

    def held_out_for(self, texts: pd.Series, perspectives: pd.Series) -> Prediction:
        """For pairs of a text and a perspective. A text that it learnt from, in any spelling, goes without its fold."""
        places, distinct = pd.factorize(texts)
        fold_of = dict(zip(text_keys(self.labelled.texts), self.labelled.folds, strict=True))
        folds = np.array([fold_of.get(key, NO_FOLD) for key in text_keys(distinct)])
        parts = [self.score_features(*self.observe(list(distinct[part])), folds[part]) for part in chunks(len(folds))]
        return self.fitted.predict(np.vstack(parts)[places], pd.Index(perspectives), folds[places])
