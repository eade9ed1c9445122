"""The chooser and the labeller for annotators or label sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from priorscope.common.errors import PriorscopeError, quoted, suggest
from priorscope.common.records import Keys
from priorscope.common.tables import read_frame
from priorscope.config.experiments import ANNOTATOR_LEARNERS, DEFAULT_FOLDS, Annotators
from priorscope.data.annotations import AGGREGATE, NONE
from priorscope.data.fields import text_keys
from priorscope.data.names import natural_order
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.crossfit import NO_FOLD
from priorscope.fewshot.evidence import Scores, is_unanswered
from priorscope.fewshot.learners import LEARNERS
from priorscope.fewshot.models import open_models
from priorscope.fewshot.training import labelled_texts, units
from priorscope.labelling.predict.chooser import Chooser
from priorscope.labelling.predict.labeller import Labeller, Predicted, chosen_labels
from priorscope.labelling.predict.new_texts import UNMATCHED, Places
from priorscope.stats.agreement import Bits, disagreement, to_bits, to_masks
from priorscope.stats.bootstrap import KappaBootstrap
from priorscope.stats.quality import ByClass, ExpectedAgreement, PerspectiveQuality
from priorscope.stats.selection import Outcomes, row_weights
from priorscope.studies.annotators import aggregation, metrics
from priorscope.studies.annotators.annotator_model import AnnotatorPredictor
from priorscope.studies.annotators.everyone import EVERYONE
from priorscope.studies.annotators.headline import KAPPAS
from priorscope.studies.annotators.learning import make_predictor, predicted_rows
from priorscope.studies.annotators.references import people_scores
from priorscope.studies.annotators.samples import draw_samples
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Rows, without_reviews

FLAGS = ["model", "method"]
PAIR = ["perspective", "example_id"]


@dataclass(frozen=True)
class AnnotatorLabeller(Labeller):
    """Gives the vote's labels, and each annotator's in a column of their own."""

    predictor: AnnotatorPredictor
    taught: AnnotatorPredictor | None
    annotations: pd.DataFrame  # `row`, the text's place in `labelled`; `annotator`; `labels`, a bit mask

    def annotators(self, wanted: Sequence[str] | None) -> list[str]:
        known = sorted((self.taught or self.predictor).labelled.annotators.index, key=natural_order)
        if wanted is None or not known:
            return known or super().annotators(wanted)
        wanted = [name for each in wanted for name in ([each] if each in known else each.split(","))]
        if unknown := [name for name in wanted if name not in known]:
            raise PriorscopeError(f"--annotators: nobody is called {quoted(unknown[0])}. {suggest(unknown[0], known)}")
        return list(dict.fromkeys(wanted))

    def columns(self, predicted: Predicted, labels: Bits, yours: Places, annotators: Sequence[str]) -> pa.Table:
        """Return the vote, the expected share of annotators for each label, and each annotator's label.

        In that share, an annotator weighs as much as they have labelled.
        """
        own, taught = self.split(predicted.scores)
        scores, folds = self._out_of_fold(own, yours)
        answered, weights, by_annotator = ~is_unanswered(scores), self.predictor.labelled.annotators, {}
        shares = predicted.comparable if weights.empty else np.zeros(labels.shape)
        for name, weight in (weights / weights.sum()).items():
            shares += weight * self.predictor.predict_for(scores, [name], folds).probabilities
        for name in annotators:
            prediction = (self.taught or self.predictor).predict_for(taught if self.taught else scores, [name], folds)
            masks, given = to_masks(self.decide(prediction)), self._labels_by.get(name, {})
            for row in np.flatnonzero(np.isin(yours, list(given))):
                masks[row] = given[yours[row]]
            by_annotator[name] = self._cells(masks, answered)
        table = {"label": self._cells(to_masks(labels), answered), **self._probability_columns(shares)}
        return pa.table(table | {f"label_by_{name}": cells for name, cells in by_annotator.items()})

    @cached_property
    def _labels_by(self) -> dict[object, dict[int, int]]:
        by_annotator = self.annotations.groupby("annotator")
        return {name: dict(zip(rows["row"], rows["labels"], strict=True)) for name, rows in by_annotator}

    def _out_of_fold(self, scores: Scores, yours: Places) -> tuple[Scores, NDArray[np.int64]]:
        """Return the scores, with held-out ones for the labelled rows, and each row's fold."""
        scores, folds, found = scores.copy(), np.full(len(scores), NO_FOLD), yours != UNMATCHED
        if found.any():
            rows = self.labelled.iloc[yours[found]]
            folds[found] = self.folds_of(rows)
            scores[found] = self.predictor.score_features(*self.predictor.observe(rows["text"].tolist()), folds[found])
        return scores, folds

    def _cells(self, masks: NDArray[np.int64], answered: NDArray[np.bool_]) -> pa.Array:
        distinct, places = np.unique(masks, return_inverse=True)
        empty = NONE if self.dataset.multilabel else ""
        cells = self.written(to_bits(distinct, len(self.dataset.labels)), empty).to_pylist()
        return pa.array([*cells, ""], pa.string()).take(np.where(answered | (masks > 0), places, len(cells)))


class AnnotatorChooser(Chooser[Annotators, AnnotatorLabeller]):
    """A setting has the keys `FLAGS`, since the learners have one prompt."""

    def __post_init__(self) -> None:
        if others := [key.replace("_", "-") for key in self.flags if key not in FLAGS]:
            raise PriorscopeError(f"--{others[0]} does not apply to annotators and label sets, which have one prompt.")
        if "method" in self.flags and self.flags["method"] not in self.learners:
            raise PriorscopeError(f"For annotators and label sets, --method must be one of {', '.join(self.learners)}.")
        if not self.experiment.models and "model" not in self.flags:
            raise PriorscopeError("The experiment has no `models`. Name one there, or with --model.")
        super().__post_init__()

    def run_settings(self, runs: pd.DataFrame) -> tuple[Keys, list[Keys]] | None:
        """Rank by kappa over all annotators' held-out labels."""
        runs = runs[runs["group"] == EVERYONE].dropna(subset="rows")
        for key, value in self.flags.items():
            runs = runs[runs[key] == value]
        if runs.empty:
            return None
        if (runs["perspective"] != AGGREGATE).any():
            runs = runs[runs["perspective"] != AGGREGATE]
        runs = runs.assign(total=runs["weighted_kappa"].fillna(runs["kappa"]) * runs["rows"].astype(float))
        ranked = runs.groupby(FLAGS)["total"].sum().sort_values(ascending=False, kind="stable")
        settings = [dict(zip(FLAGS, values, strict=True)) for values in ranked.index]
        return settings[0], settings

    def default_settings(self) -> list[Keys]:
        """Return the experiment's learners, or else `init`'s. Without a run, `predict_with` says all or the last."""
        model = str(self.flags.get("model") or self.experiment.models[0])
        if "method" in self.flags:
            return [{"model": model, "method": self.flags["method"]}]
        names = self.usable_learners(self.experiment.methods, model) or self.usable_learners(ANNOTATOR_LEARNERS, model)
        settings: list[Keys] = [{"model": model, "method": name} for name in names]
        return settings if self.run or self.experiment.predict_with == "best" else settings[-1:]

    def fit(self, setting: Keys) -> AnnotatorLabeller:
        learner, record = LEARNERS[str(setting["method"])], self.dataset.record
        opened = open_models(
            learner, self.experiment, lambda: self.open_model(str(setting["model"])), self.open_encoder
        )

        def learning_from(samples: Rows[SampledDataset]) -> AnnotatorPredictor:
            predictor = make_predictor(self.plan.datasets[self.dataset.name], samples, *opened)
            return replace(predictor, cell=replace(predictor.cell, most_characters=self.most_characters))

        predictors = (
            learning_from(without_reviews(self.samples)),
            learning_from(self.samples) if self.has_reviews else None,
        )
        labelled, annotations = self._labelled
        truth = to_bits(labelled["label"], len(record.labels))
        return AnnotatorLabeller(setting, *predictors, record, labelled, truth, self.options.likeliest, annotations)

    def evaluate(self, settings: Sequence[Keys]) -> list[Outcomes]:
        """Predict with each setting, or read several from the run, since its other models may not be at hand."""
        rows, predict = self._evaluated, self._labels_in_run if self.predictions and len(settings) > 1 else self._labels
        draws, numbers = pd.factorize(rows["perspective"])[0], pd.factorize(units(rows))[0]
        folds = np.where(rows["fold"] < 0, numbers % (self.experiment.folds or DEFAULT_FOLDS), rows["fold"])
        common = (draws, np.arange(len(rows)), numbers, folds, row_weights(rows), rows["labels"].to_numpy())
        return [Outcomes(*common, to_masks(predict(setting))) for setting in settings]

    def score(self, outcomes: Outcomes) -> float:
        """Return kappa, with the disagreement summed over the annotators or, without any, the vote's."""
        record, sums = self.dataset.record, np.zeros(2)
        by_people = self._evaluated["perspective"].to_numpy()[outcomes.rows] != AGGREGATE
        for each in (outcomes[by_people] if by_people.any() else outcomes).by_draw():
            truth, said = to_bits(each.truth, len(record.labels)), to_bits(each.predicted, len(record.labels))
            sums += np.array(disagreement(truth, said, record.scale)) @ each.weights
        return float(1 - sums[0] / sums[1]) if sums[1] else 0.0

    def quality(self, selected: Outcomes) -> ExpectedAgreement:
        return expected_agreement(self._evaluated, selected, self.dataset.record, len(self.settings))

    @property
    def cross_validated(self) -> bool:
        return self.samples.record.cross_validated

    @cached_property
    def samples(self) -> Rows[SampledDataset]:
        """The learners' texts, with no groups to prompt."""
        only_learning = self.experiment.model_copy(update={"prompting": [], "aggregates": []})
        return draw_samples(only_learning, self.drawn_from, learns=True)

    @cached_property
    def _labelled(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The texts with their vote as `label`, and the annotations."""
        record, frame = self.dataset.record, without_reviews(self.samples).frame
        annotations = aggregation.by_people(self.dataset.frame, record)
        count, name = len(record.labels), self.dataset.seed_name
        votes, _ = aggregation.aggregate(annotations, count, record.multilabel, name, record.ordinal)
        items = aggregation.items_of(annotations).assign(label=votes, cell="")
        is_drawn = items["key"].isin(text_keys(predicted_rows(self.samples)["text"]))
        labelled = labelled_texts(items, frame[frame["part"] != "query"], is_drawn | self.cross_validated)
        return labelled, annotations.assign(row=items.index.get_indexer(annotations["item"]))

    @cached_property
    def _evaluated(self) -> pd.DataFrame:
        """The vote's and the annotators' evaluation rows, with their text's fold, cluster and sampling probability."""
        rows = self.samples.frame.loc[self.samples.frame["part"] == "query", [*PAIR, "text", "labels"]]
        texts = self._labelled[0].drop_duplicates("key").set_index("key")
        columns = texts.columns.intersection(["fold", "cluster", "sampling_probability"])
        return rows.assign(key=text_keys(rows["text"])).join(texts[columns], on="key").reset_index(drop=True)

    def _labels(self, setting: Keys) -> Bits:
        labeller, rows = self.labeller(setting), self._evaluated
        return labeller.decide(labeller.predictor.held_out_for(rows["text"], rows["perspective"]))

    def _labels_in_run(self, setting: Keys) -> Bits:
        path = self.predictions[str(setting["model"])]
        run = {"dataset": self.dataset.name, "group": EVERYONE, "stage": "posterior", "method": setting["method"]}
        rows = self._evaluated[PAIR].merge(read_frame(path, [*PAIR, "predicted", "probabilities"], **run), how="left")
        if self.options.likeliest:
            return chosen_labels(np.stack(rows["probabilities"]), self.dataset.record.multilabel)
        return metrics.membership(rows["predicted"].tolist(), self.dataset.record.label_names)


def expected_agreement(
    evaluated: pd.DataFrame, chosen: Outcomes, record: DatasetRecord, settings: int
) -> ExpectedAgreement:
    """Return kappa with the vote and with each annotator, from their `evaluated` rows and the `chosen` predictions."""
    scale, count, evaluated = record.scale, len(record.labels), evaluated.iloc[chosen.rows]
    truth, said = to_bits(chosen.truth, count), to_bits(chosen.predicted, count)
    metric, bootstrap = KAPPAS.get(scale, "kappa"), KappaBootstrap(chosen.units.max() + 1)
    people = people_scores(evaluated[evaluated["perspective"] != AGGREGATE], count, scale)

    rows = {}
    for name, places in evaluated.groupby("perspective", sort=False).indices.items():
        among_people = people.get(None if name == AGGREGATE else name, {}).get(metric, np.nan)
        rows[name] = PerspectiveQuality(
            name=name,
            texts=len(places),
            kappa=bootstrap.level(chosen[places], *disagreement(truth[places], said[places], scale)),
            people=None if np.isnan(among_people) else among_people,
        )
    vote, annotators = rows.pop(AGGREGATE), sorted(rows.values(), key=lambda row: -row.texts)
    votes, mean = (evaluated["perspective"] == AGGREGATE).to_numpy(), None
    if annotators:
        who = pd.factorize(evaluated["perspective"])[0][~votes]
        mean = bootstrap.level(chosen[~votes], *disagreement(truth[~votes], said[~votes], scale, who))
    shares = chosen.weights[votes] / chosen.weights[votes].mean()
    by_class = ByClass.counted(record.label_names, truth[votes], said[votes], shares)
    return ExpectedAgreement.taken_from(
        by_class, metric=metric, vote=vote, mean=mean, annotators=annotators, settings=settings
    )
