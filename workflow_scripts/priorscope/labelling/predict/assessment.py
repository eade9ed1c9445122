"""What the labelled rows say about a newly labelled file: its shares, its plausible labels, and how far to trust it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from priorscope.common.tables import as_records
from priorscope.config.experiments import GENERATE
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import BY_PREFIX, PROBABILITY
from priorscope.fewshot.crossfit import NO_FOLD
from priorscope.fewshot.evidence import Scores
from priorscope.fewshot.folds import are_demonstrations
from priorscope.fewshot.training import near_copy_notes
from priorscope.labelling.init.language import language_notes
from priorscope.labelling.output import MODEL
from priorscope.labelling.predict.caveats import overruled_reviews, weak_classes
from priorscope.labelling.predict.chooser import AnyChooser
from priorscope.labelling.predict.labeller import Labeller
from priorscope.labelling.predict.new_texts import UNMATCHED, NewTexts, Places
from priorscope.labelling.predict.record import ClassShare, FileRecord, Labelling, PredictOptions
from priorscope.stats.agreement import Bits, Values
from priorscope.stats.conformal import label_thresholds, least_plausible
from priorscope.stats.design import WHOLE, Sample
from priorscope.stats.findings import NOT_A_SAMPLE, Findings, find
from priorscope.stats.near_copies import differ_in_repeats
from priorscope.stats.quality import Expectation, ExpectedAgreement
from priorscope.stats.selection import row_weights
from priorscope.stats.shares import could_be_sample

FEW_LABELLED_ROWS = 50
FEW_NEW_ROWS = 10
ANSWERS_ARE_CERTAIN = (
    "A generated answer has probability 1, so `review_rank` only puts the rows without an answer first. "
    "`--method affine` learns how often each answer is right."
)
UNUSED_PROBABILITIES = (
    f"The labelled rows have unequal values of `{PROBABILITY}`, which are not used, so the shares may be biased. "
    f"Add `{PROBABILITY}: {PROBABILITY}` to the dataset."
)
BLANK_AS_EMPTY_SET = (
    "No row was left to label, since a row with no label counts as the empty set. If such rows have not been read yet, "
    'these shares are wrong: write `none` in those that have, and give the dataset `drop_labels: [""]`.'
)
MORE_REPEATS = (
    "This file repeats texts far more often than the labelled rows do, so those are no random sample of it, and the "
    "intervals are too narrow. Remove the repeats, or label a random sample of its rows: `priorscope sample` draws one."
)


@dataclass(frozen=True)
class HeldOut:
    """Labelled rows as the classifier sees them when it has not learnt from them."""

    rows: pd.DataFrame
    truth: Bits
    probabilities: Scores
    thresholds: Values | float  # the probability from which a label is plausible

    @staticmethod
    def rows_needed(labeller: Labeller, new: NewTexts, places: Places) -> pd.DataFrame:
        """Return the labelled rows that are `in_sample` or whose text the file has, with each one's `place` in it."""
        rows, found = labeller.labelled.assign(place=UNMATCHED), np.flatnonzero(places != UNMATCHED)
        rows["place"] = pd.Series(found, places[found]).groupby(level=0).first().reindex(rows.index, fill_value=-1)
        rows["in_sample"] = (rows["evaluated"] | (rows["place"] != UNMATCHED)) & (rows["split"] != REVIEWED)
        rows = rows[rows["in_sample"] | rows["key"].isin(new.index["key"])]
        return rows.assign(in_prompt=labeller.is_in_prompt(rows))

    @classmethod
    def of(cls, labeller: Labeller, rows: pd.DataFrame, predicted: Scores, coverage: float) -> "HeldOut":
        """Complete the probabilities, which lack the demonstrations, and fit the conformal thresholds.

        A demonstration gets the mean of its class. They are drawn by class, so the other rows alone would understate a
        rare class's share.
        """
        truth, in_prompt = labeller.truth[rows.index], rows["in_prompt"].to_numpy()
        probabilities, usable = np.empty(truth.shape), rows["in_sample"].to_numpy() & ~in_prompt
        probabilities[~in_prompt] = predicted
        for row in np.flatnonzero(in_prompt):
            same_class = usable & (truth == truth[row]).all(axis=1)
            probabilities[row] = probabilities[same_class if same_class.any() else usable].mean(axis=0)
        given, values, weights = truth[usable], probabilities[usable], row_weights(rows[usable])
        if labeller.dataset.multilabel:
            return cls(rows, truth, probabilities, label_thresholds(given, values, coverage, weights))
        return cls(rows, truth, probabilities, least_plausible(values[given], coverage, weights))

    def in_place_of(self, probabilities: Scores, places: Places, keys: NDArray[np.uint64]) -> Scores:
        """Give the held-out probabilities to each new row that is a labelled one, or has its text."""
        first = np.flatnonzero(~self.rows["key"].duplicated())
        by_text = np.append(first, -1)[pd.Index(self.rows["key"].iloc[first]).get_indexer(keys)]
        found = np.where(places != UNMATCHED, self.rows.index.get_indexer(places), by_text)
        return np.where(found[:, None] >= 0, self.probabilities[found], probabilities)

    def sample(self, by: Sequence[str], with_demonstrations: bool) -> Sample:
        kept = (self.rows["in_sample"] & (with_demonstrations | ~self.rows["in_prompt"])).to_numpy()
        rows = self.rows[kept]
        return Sample(
            self.truth[kept],
            self.probabilities[kept],
            rows["place"].to_numpy(),
            {column: rows[BY_PREFIX + column] for column in by if BY_PREFIX + column in rows},
            rows.get("cluster"),
            rows.get("sampling_probability"),
        )


def assess(
    chooser: AnyChooser,
    new: NewTexts,
    held_out: HeldOut,
    options: PredictOptions,
    labelled_by: dict[str, int],
    with_one_plausible_label: int,
) -> tuple[Labelling, Findings]:
    labeller, population, plan = chooser.chosen, new.population, chooser.plan
    predictor, dataset, labelled = labeller.predictor, labeller.dataset, labeller.labelled
    assume = options.assume or chooser.assume
    sample = held_out.sample(options.by, with_demonstrations=assume == "sample")
    exclusive, reference = not dataset.multilabel, options.reference
    findings = find(dataset.label_names, sample, population, exclusive=exclusive, assume=assume, reference=reference)
    expected, curve = chooser.expected(), chooser.learning_curve()
    warnings = [*predictor.model.take_notes(), *_warnings_on_data(chooser, labeller), *findings.notes]
    warnings += _warnings_on_result(labeller, new, held_out, expected, labelled_by)
    if assume == "sample" and not could_be_sample(sample, population):
        warnings.insert(0, NOT_A_SAMPLE.format(option="--assume shift"))
    is_review, is_learnt = labelled["split"] == REVIEWED, (labelled["fold"] != NO_FOLD) & labeller.learns
    record = Labelling(
        priorscope=version("priorscope"),
        input=FileRecord(path=new.rows.name, sha256=new.rows.sha256),
        rows=new.rows.count,
        labelled_by=labelled_by,
        setting={"experiment": chooser.name, "dataset": chooser.dataset.name, **labeller.setting},
        method_title=predictor.method.title,
        learns=labeller.learns,
        generated=predictor.cell.decoding == GENERATE and labeller.service is not None,
        decide=options.decide,
        model=labeller.service.provenance() if labeller.service else {},
        encoder=labeller.encoder.provenance() if labeller.encoder else {},
        prompt=labeller.prompt(with_texts=False),
        prompt_with_texts=labeller.prompt(with_texts=True),
        labels=dataset.labels,
        scale=dataset.scale,
        data_files=dataset.files,
        config={
            "experiments": {chooser.name: chooser.experiment.pick()},
            "datasets": {chooser.dataset.name: plan.datasets[chooser.dataset.name].pick()},
            "models": {
                model: plan.models[model].pick() for model in [*chooser.experiment.models, *plan.encoders(chooser.name)]
            },
            "methods": {method: entry.pick() for method, entry in plan.methods.items()},
        },
        labelled_rows=(~is_review).sum(),
        training_rows=(is_learnt & ~is_review).sum(),
        demonstrations=are_demonstrations(labelled["text"].tolist(), predictor.cell.demonstrations.shared).sum(),
        reviewed_rows=is_review.sum(),
        sample_rows=len(sample),
        sample_clusters=None if sample.clusters is None else len(np.unique(sample.clusters)),
        weighted=sample.sampling_probability is not None,
        folds=chooser.experiment.folds if chooser.cross_validated else None,
        expected=expected,
        learning_curve=curve,
        assume=assume,
        shares=[ClassShare(**row) for row in as_records(findings.shares)],
        coverage=options.coverage,
        rows_with_one_plausible_label=with_one_plausible_label,
        warnings=[*weak_classes(labeller, expected.classes), *warnings, *overruled_reviews(labelled)],
    )
    return record, findings


def _warnings_on_data(chooser: AnyChooser, labeller: Labeller) -> Iterator[str]:
    source = chooser.plan.datasets[chooser.dataset.name]
    if source.has_annotators:
        yield from labeller.dataset.notes
    yield from language_notes(labeller.labelled["text"].tolist(), chooser.new_texts)
    if not labeller.service and "method" not in chooser.flags:
        for note in dict.fromkeys(chooser.off_label_notes()):
            yield f"The language model was not chosen, perhaps for this reason: {note}"
    if not chooser.dataset.record.has_evaluation_files:
        yield from near_copy_notes(labeller.labelled, chooser.new_texts)


def _warnings_on_result(
    labeller: Labeller,
    new: NewTexts,
    held_out: HeldOut,
    expected: Expectation | ExpectedAgreement,
    labelled_by: dict[str, int],
) -> Iterator[str]:
    if expected.rows < FEW_LABELLED_ROWS:
        yield f"Only {expected.rows} labelled rows test these labels, so every figure is rough. Label more."
    if (labeller.labelled["split"] == REVIEWED).any() and not labeller.learns:
        yield f"{labeller.predictor.method.title} sees no training labels, so the reviewed rows taught it nothing."
    if labeller.predictor.cell.decoding == GENERATE and not labeller.learns:
        yield ANSWERS_ARE_CERTAIN
    chances = labeller.labelled.get(BY_PREFIX + PROBABILITY, pd.Series())
    if chances[chances != ""].nunique() > 1 and PROBABILITY not in labeller.labelled:
        yield UNUSED_PROBABILITIES
    if not labelled_by[MODEL] and labeller.dataset.multilabel and not held_out.truth.any(axis=1).all():
        yield BLANK_AS_EMPTY_SET
    if differ_in_repeats(held_out.rows.loc[held_out.rows["in_sample"], "key"].to_numpy(), new.index["key"].to_numpy()):
        yield MORE_REPEATS
    given = held_out.rows["place"].to_numpy()[:, None] != UNMATCHED
    by_model = new.population.counts[WHOLE][0] - (held_out.truth & given).sum(axis=0)
    is_constant = ((by_model <= 0) | (by_model >= labelled_by[MODEL])).all()
    if labelled_by[MODEL] and not by_model.any() and not labeller.dataset.multilabel:
        yield "The model labelled no row, so the shares come from the labelled rows alone."
    elif (
        labelled_by[MODEL] >= FEW_NEW_ROWS
        and is_constant
        and sum((each.f1 or 0) > 0.5 for each in expected.classes) < 2
    ):
        yield "The model gave every row the same label, so it seems to have learnt nothing. Label more rows."
