"""The settings that `predict` may choose from for annotators or label sets, and the labeller for each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from priorscope.backends.choice import backend_for
from priorscope.backends.service import Service
from priorscope.common.errors import PriorscopeError
from priorscope.common.records import Keys
from priorscope.common.tables import read_frame
from priorscope.config.experiments import ANNOTATOR_LEARNERS, Annotators
from priorscope.config.plan import Plan, resolve_model
from priorscope.data.annotations import AGGREGATE
from priorscope.data.fields import text_keys
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.learners import LEARNERS
from priorscope.fewshot.models import open_models
from priorscope.fewshot.training import labelled_texts, units
from priorscope.labelling.predict.labellers import AnnotatorLabeller, chosen_labels
from priorscope.stats.agreement import disagreement, to_bits, to_masks
from priorscope.stats.bootstrap import KappaBootstrap
from priorscope.stats.quality import ByClass, CurvePoint, ExpectedAgreement, PerspectiveQuality
from priorscope.stats.selection import Outcomes, row_weights
from priorscope.stats.shares import Assumption
from priorscope.studies.annotators import aggregation, metrics
from priorscope.studies.annotators.everyone import EVERYONE
from priorscope.studies.annotators.headline import KAPPAS
from priorscope.studies.annotators.learning import make_predictor, predicted_rows
from priorscope.studies.annotators.references import people_scores
from priorscope.studies.annotators.samples import draw_samples
from priorscope.studies.annotators.settings import Learning, step_settings
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Rows

FLAGS = ["model", "method"]
PAIR = ["perspective", "example_id"]


@dataclass
class Chooser:
    plan: Plan
    experiment: Annotators
    dataset: Rows[DatasetRecord]
    open_model: Callable[[str], Service]
    open_encoder: Callable[[], Service]
    likeliest: bool
    new_texts: Sequence[str]
    _labellers: dict[tuple[object, ...], AnnotatorLabeller] = field(default_factory=dict)

    assume: ClassVar[Assumption] = "sample"

    @property
    def notes(self) -> list[str]:
        return self.dataset.record.notes

    def of_run(self, runs: pd.DataFrame, flags: Keys) -> tuple[Keys, list[Keys]] | None:
        """The run's best setting by kappa over all annotators' held-out labels, and all that the flags allow."""
        runs = runs[runs["group"] == EVERYONE].dropna(subset="rows")
        for key, value in self._checked(flags).items():
            runs = runs[runs[key] == value]
        if runs.empty:
            return None
        if (runs["perspective"] != AGGREGATE).any():
            runs = runs[runs["perspective"] != AGGREGATE]
        runs = runs.assign(total=runs["weighted_kappa"].fillna(runs["kappa"]) * runs["rows"].astype(float))
        ranked = runs.groupby(FLAGS)["total"].sum().sort_values(ascending=False, kind="stable")
        settings = [dict(zip(FLAGS, values, strict=True)) for values in ranked.index]
        return settings[0], settings

    def without_run(self, flags: Keys) -> list[Keys]:
        model = str(self._checked(flags).get("model") or self.experiment.models[0])
        if "method" in flags:
            return [{"model": model, "method": flags["method"]}]
        has_states = backend_for(self.plan.models.get(model) or resolve_model(model)).gives_states
        usable = [name for name, learner in LEARNERS.items() if has_states or learner.reads != "states"]
        names = [name for name in self.experiment.methods if name in usable]
        names = names or [name for name in ANNOTATOR_LEARNERS if name in usable]
        return [
            {"model": model, "method": name} for name in names[0 if self.experiment.predict_with == "best" else -1 :]
        ]

    def labeller(self, setting: Keys) -> AnnotatorLabeller:
        if (key := tuple(setting.values())) not in self._labellers:
            learner, model = LEARNERS[str(setting["method"])], str(setting["model"])
            opened = open_models(learner, self.experiment, lambda: self.open_model(model), self.open_encoder)
            predictor = make_predictor(self.plan.datasets[self.dataset.name], self.samples, *opened)
            labelled, annotations = self._labelled
            truth = to_bits(labelled["label"], len(self.dataset.record.labels))
            record = self.dataset.record
            self._labellers[key] = AnnotatorLabeller(predictor, record, labelled, truth, self.likeliest, annotations)
        return self._labellers[key]

    def completed(self, setting: Keys) -> Keys:
        return setting

    def outcomes(self, settings: Sequence[Keys], predictions: Mapping[str, Path]) -> list[Outcomes]:
        """Several settings' come from the run's `predictions`, if it has some: its other models may be far away."""
        rows, said = self._evaluated, []
        for setting in settings:
            if predictions and len(settings) > 1:
                said.append(self._said_in_run(predictions[str(setting["model"])], setting))
            else:
                labeller = self.labeller(setting)
                said.append(labeller.decide(labeller.predictor.held_out_for(rows["text"], rows["perspective"])))
        draws, numbers = pd.factorize(rows["perspective"])[0], pd.factorize(units(rows))[0]
        folds = np.where(rows["fold"] < 0, numbers % self._learning.folds, rows["fold"])
        common = (draws, np.arange(len(rows)), numbers, folds, row_weights(rows), rows["labels"].to_numpy())
        return [Outcomes(*common, to_masks(labels)) for labels in said]

    def score(self, outcomes: Outcomes) -> float:
        """Kappa, with the disagreement summed over the annotators or, without any, the vote's."""
        record, sums = self.dataset.record, np.zeros(2)
        by_people = self._evaluated["perspective"].to_numpy()[outcomes.rows] != AGGREGATE
        for each in (outcomes[by_people] if by_people.any() else outcomes).by_draw():
            truth, said = to_bits(each.truth, len(record.labels)), to_bits(each.predicted, len(record.labels))
            sums += np.array(disagreement(truth, said, record.scale)) @ each.weights
        return float(1 - sums[0] / sums[1]) if sums[1] else 0.0

    def expected(
        self, best: Keys, chosen: Outcomes, settings: int, results: Mapping[str, Path], predictions: Mapping[str, Path]
    ) -> tuple[ExpectedAgreement, list[CurvePoint]]:
        return expected_agreement(self._evaluated, chosen, self.dataset.record, settings), []

    @cached_property
    def samples(self) -> Rows[SampledDataset]:
        sampling = step_settings(self.plan, self.experiment, {})[0]
        only_learning = {"shots": {}, "aggregates": [], "learning": self._learning}
        return draw_samples(sampling.model_copy(update=only_learning), self.dataset)

    @property
    def _learning(self) -> Learning:
        return Learning.of(self.plan, self.experiment)

    @cached_property
    def _labelled(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The texts with their vote as `label`, and the annotations."""
        record, frame = self.dataset.record, self.samples.frame
        annotations = aggregation.by_people(self.dataset.frame, record)
        count, name = len(record.labels), self.dataset.seed_name
        votes, _ = aggregation.aggregate(annotations, count, record.multilabel, name, record.ordinal)
        items = aggregation.items_of(annotations).assign(label=votes, cell="")
        is_drawn = items["key"].isin(text_keys(predicted_rows(self.samples)["text"]))
        labelled = labelled_texts(
            items, frame[frame["part"] != "query"], is_drawn | self.samples.record.cross_validated
        )
        return labelled, annotations.assign(row=items.index.get_indexer(annotations["item"]))

    @cached_property
    def _evaluated(self) -> pd.DataFrame:
        """The vote's and the annotators' evaluation rows, with their text's fold, cluster and sampling probability."""
        rows = self.samples.frame.loc[self.samples.frame["part"] == "query", [*PAIR, "text", "labels"]]
        texts = self._labelled[0].drop_duplicates("key").set_index("key")
        columns = texts.columns.intersection(["fold", "cluster", "sampling_probability"])
        return rows.assign(key=text_keys(rows["text"])).join(texts[columns], on="key").reset_index(drop=True)

    def _said_in_run(self, path: Path, setting: Keys) -> np.ndarray:
        run = {"dataset": self.dataset.name, "group": EVERYONE, "stage": "posterior", "method": setting["method"]}
        rows = self._evaluated[PAIR].merge(read_frame(path, [*PAIR, "predicted", "probabilities"], **run), how="left")
        if self.likeliest:
            return chosen_labels(np.stack(rows["probabilities"]), self.dataset.record.multilabel)
        return metrics.membership(rows["predicted"].tolist(), self.dataset.record.label_names)

    def _checked(self, flags: Keys) -> Keys:
        if others := [key.replace("_", "-") for key in flags if key not in FLAGS]:
            raise PriorscopeError(f"--{others[0]} does not apply to annotators and label sets, which have one prompt.")
        if "method" in flags and flags["method"] not in LEARNERS:
            raise PriorscopeError(f"For annotators and label sets, --method must be one of {', '.join(LEARNERS)}.")
        if not self.experiment.models and "model" not in flags:
            raise PriorscopeError("The experiment has no `models`. Name one there, or with --model.")
        return flags


def expected_agreement(
    evaluated: pd.DataFrame, chosen: Outcomes, record: DatasetRecord, settings: int
) -> ExpectedAgreement:
    """`evaluated` are the vote's and the annotators' evaluation rows, and `chosen` has their predicted labels."""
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
