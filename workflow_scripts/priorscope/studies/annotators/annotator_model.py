"""What each annotator, and each aggregate, would say about a text. One set of features serves them all.

A learner is cross-fitted to each aggregate and to each of the busiest annotators. Their out-of-fold scores are then
mixed into every annotator's probabilities (mixing.py), so that even one with a few labels gets predictions.
The label is the class with the highest probability divided by the square root of its rate, which suits kappa. On a
scale it is the median.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.data.fields import text_keys
from priorscope.fewshot.crossfit import NO_FOLD, CrossFit, Folds, Prediction, fit_any_classes
from priorscope.fewshot.evidence import Classes, Scores, is_unanswered
from priorscope.fewshot.learners import Classifier, Features, Fit, Learner
from priorscope.fewshot.predictor import Predictor, chunks
from priorscope.stats.agreement import Scale, to_bits
from priorscope.studies.annotators.mixing import Mixing

MOST_OWN_MODELS = 20  # annotators who get a classifier of their own
FEWEST_FOR_OWN_MODEL = 30  # labels
ORDINAL_CUTS = (0.25, 0.5, 0.75)  # quantiles of the labels


@dataclass(frozen=True)
class LabelledTexts:
    texts: Sequence[str]
    folds: Folds  # of each text
    sampled: NDArray[np.bool_]  # False for texts that were picked for review: they train, but calibrate nothing
    annotations: pd.DataFrame  # `row`, the text's position; `perspective`; `labels`, a bit mask
    aggregates: Sequence[str]  # the perspectives that are not people; the first is the vote
    scale: Scale
    label_count: int

    @cached_property
    def annotators(self) -> pd.Series:
        """The number of texts that each annotator labelled, the busiest first."""
        return self.annotations["perspective"].value_counts().drop(list(self.aggregates), errors="ignore")


class AnnotatorModel:
    """Every perspective's answer to one choice among classes: of a label, or of whether a set has one label."""

    def __init__(self, fit: Fit, features: Features, labelled: LabelledTexts, classes: Classes, count: int) -> None:
        self.labelled, self.classes, self.class_count = labelled, classes, count
        self.rows, perspectives = labelled.annotations["row"].to_numpy(), labelled.annotations["perspective"]
        busy = labelled.annotators[labelled.annotators >= FEWEST_FOR_OWN_MODEL].index[:MOST_OWN_MODELS]
        self.sources = pd.Index([*labelled.aggregates, *busy])  # the perspectives that have a classifier
        self.source_sizes = perspectives.value_counts()[self.sources].to_numpy()
        self._cross_fit = CrossFit(lambda texts: self._fit_sources(fit, features, texts[self.rows]), labelled.folds)
        self.training_scores = self.scores(features, labelled.folds)
        self._signals = self._signals_of(self.training_scores[self.rows], pd.Index(perspectives))
        self._mixings: dict[tuple[int, int], Mixing] = {}

    def scores(self, features: Features, folds: Folds) -> Scores:
        """Return centred (texts, classifiers, classes) scores. A new text gets the mean over the folds."""
        scores = self._cross_fit.scores(features, folds)
        centred: Scores = scores - scores.mean(axis=2, keepdims=True)
        return centred

    def predict(self, scores: Scores, perspectives: pd.Index, folds: Folds) -> Prediction:
        signals, (models, annotators) = self._signals_of(scores, perspectives), self._indices(perspectives)
        probabilities, rates = np.empty((2, len(folds), self.class_count))
        models, annotators = np.broadcast_to(models, len(folds)), np.broadcast_to(annotators, len(folds))
        for model, fold in product(np.unique(models).tolist(), np.unique(folds).tolist()):
            rows, mixing = (models == model) & (folds == fold), self._mixing(model, fold)
            probabilities[rows] = mixing.probabilities(signals[rows], annotators[rows])
            rates[rows] = mixing.rates[annotators[rows]]
        # The likeliest class is hardly ever a rare one, and weighing all classes equally chooses it far too often.
        # Halfway between is close to the best rule for kappa, and still gives the commonest class if nothing is known.
        preferences = probabilities / np.sqrt(rates)
        if self.labelled.scale == "ordinal":
            labels = _on_a_scale(probabilities, rates, preferences.argmax(axis=1))
            return Prediction(probabilities, np.eye(self.class_count)[labels])
        return Prediction(probabilities, preferences / preferences.sum(axis=1, keepdims=True))

    def _fit_sources(self, fit: Fit, features: Features, used: NDArray[np.bool_]) -> Classifier:
        """Fit each source's classifier to its annotations among those `used`. Their scores stand side by side.

        On a scale each source has a second one that uses the order, and the mixing weighs the two. The order alone
        cannot tell the middle from both ends, as when a stance is easier to see than its direction.
        """
        perspectives = self.labelled.annotations["perspective"]
        each = [
            self._fit_source(fit, features, used & (perspectives == name).to_numpy(), ordered)
            for ordered in ([False, True] if self.labelled.scale == "ordinal" else [False])
            for name in self.sources
        ]
        return lambda new: np.stack([classify(new) for classify in each], axis=1)

    def _fit_source(self, fit: Fit, features: Features, annotations: NDArray[np.bool_], ordered: bool) -> Classifier:
        classes, count = self.classes[annotations], self.class_count
        if not len(classes):
            return lambda new: np.zeros((len(new), count))
        rows = self.rows[annotations]
        if not ordered:
            return fit_any_classes(fit, features, rows, classes, count)
        # "Is it above this label?" pools neighbouring classes, of which each may have very few texts.
        cuts = np.unique(np.quantile(classes, ORDINAL_CUTS, method="lower").clip(max=classes.max() - 1))
        questions = [fit_any_classes(fit, features, rows, (classes > cut).astype(np.int64), 2) for cut in cuts]
        return lambda new: np.mean([np.diff(above(new)) for above in questions], axis=0) * np.linspace(-1, 1, count)

    def _signals_of(self, scores: Scores, perspectives: pd.Index) -> Scores:
        """Return (pairs, signals, classes): the scores of the vote's classifier, of all together, and of the pair's
        own, for each kind of classifier."""
        source, signals = self.sources.get_indexer(perspectives), []
        for kind in np.split(scores, scores.shape[1] // len(self.sources), axis=1):
            together = np.einsum("psk,s->pk", kind, self.source_sizes / self.source_sizes.sum())
            personal = np.where(source[:, None] >= 0, kind[np.arange(len(kind)), source], together)
            signals += [kind[:, 0], together, personal]
        return np.stack(signals, axis=1)

    def _indices(self, perspectives: pd.Index) -> tuple[Classes, Classes]:
        """Return (model index, annotator index). Unseen annotators get 0.

        Each aggregate has a mixing model of its own, and the annotators share model -1.
        """
        models = pd.Index(self.labelled.aggregates).get_indexer(perspectives)
        return models, self.labelled.annotators.index.get_indexer(perspectives) + 1

    def _mixing(self, model: int, fold: int) -> Mixing:
        if (model, fold) not in self._mixings:
            models, annotators = self._indices(pd.Index(self.labelled.annotations["perspective"]))
            used = (models == model) & (self.labelled.sampled & (self.labelled.folds != fold))[self.rows]
            count = len(self.labelled.annotators) + 1 if model < 0 else 1
            self._mixings[model, fold] = Mixing.fit(self._signals[used], annotators[used], self.classes[used], count)
        return self._mixings[model, fold]


def _on_a_scale(probabilities: Scores, rates: Scores, unordered: Classes) -> Classes:
    """Return each row's median, or its `unordered` label if both sides of the median are likelier than their rates.

    The text then speaks for either end of the scale, and against what lies between them.
    """
    median = (probabilities.cumsum(axis=1) >= 0.5).argmax(axis=1)
    sides = np.sign(np.arange(rates.shape[1]) - median[:, None])
    below, above = (((probabilities - rates) * (sides == side)).sum(axis=1) > 0 for side in (-1, 1))
    return np.where(below & above, unordered, median)


@dataclass(frozen=True, kw_only=True)
class AnnotatorPredictor(Predictor):
    """Predicts for any perspective from one `score` of a text, so the model is asked once for each text."""

    labelled: LabelledTexts

    @cached_property
    def models(self) -> list[AnnotatorModel]:
        """One for the choice of a label, or one for each label of a set."""
        assert isinstance(self.method, Learner)
        labelled, (features, _) = self.labelled, self.observe(self.labelled.texts)
        bits = to_bits(labelled.annotations["labels"], labelled.label_count).astype(np.int64)
        problems, count = (bits.T, 2) if labelled.scale == "sets" else ([bits.argmax(axis=1)], labelled.label_count)
        return [AnnotatorModel(self.method.fit, features, labelled, classes, count) for classes in problems]

    def score_features(self, features: Features, unanswered: NDArray[np.bool_], folds: Folds | None = None) -> Scores:
        """Return a row of all classifiers' scores for each text. A text that was learnt from goes without its fold."""
        folds = np.full(len(features), NO_FOLD) if folds is None else folds
        scores = np.hstack([model.scores(features, folds).reshape(len(folds), -1) for model in self.models])
        scores[unanswered] = np.nan
        return scores

    def predict_for(self, scores: Scores, perspectives: Sequence[str], folds: Folds) -> Prediction:
        """Predict (texts, labels) for each text's perspective, or for one. An unseen annotator is a typical one."""
        parts = zip(self.models, np.hsplit(np.nan_to_num(scores), len(self.models)), strict=True)
        solutions = [
            model.predict(part.reshape(len(part), -1, model.class_count), pd.Index(perspectives), folds)
            for model, part in parts
        ]
        return self._joined(solutions, is_unanswered(scores))

    def finish(self, scores: Scores, texts: Sequence[str], words_from: Sequence[str] = ()) -> Prediction:
        """Predict the vote."""
        return self.predict_for(scores, self.labelled.aggregates[:1], np.full(len(scores), NO_FOLD))

    def out_of_fold(self) -> Prediction:
        """Predict each training annotation without its text's fold."""
        rows, perspectives = self.labelled.annotations["row"].to_numpy(), self.labelled.annotations["perspective"]
        scores = np.hstack([model.training_scores[rows].reshape(len(rows), -1) for model in self.models])
        return self.predict_for(scores, perspectives, self.labelled.folds[rows])

    def held_out(self, texts: Sequence[str], folds: Folds) -> Prediction:
        """Predict the vote on each text without its fold."""
        return self.predict_for(self.score_features(*self.observe(texts), folds), self.labelled.aggregates[:1], folds)

    def held_out_for(self, texts: pd.Series, perspectives: pd.Series) -> Prediction:
        """Predict pairs of a text and a perspective. A training text, in any spelling, goes without its fold."""
        places, distinct = pd.factorize(texts)
        fold_of = dict(zip(text_keys(self.labelled.texts), self.labelled.folds, strict=True))
        folds = np.array([fold_of.get(key, NO_FOLD) for key in text_keys(distinct)])
        parts = [self.score_features(*self.observe(list(distinct[part])), folds[part]) for part in chunks(len(folds))]
        return self.predict_for(np.vstack(parts)[places], perspectives, folds[places])
