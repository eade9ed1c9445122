"""What the labelled rows say about a newly labelled file: its shares, its plausible labels, and how far to trust it."""

from collections.abc import Iterator
from importlib.metadata import version

import numpy as np

from priorscope.common.tables import as_records
from priorscope.config.experiments import GENERATE
from priorscope.data.fields import NO_LABEL_YET
from priorscope.data.reviewed import REVIEWED
from priorscope.data.sample_design import PROBABILITY
from priorscope.fewshot.crossfit import NO_FOLD
from priorscope.fewshot.folds import are_demonstrations
from priorscope.fewshot.training import near_copy_notes
from priorscope.labelling.init.language import language_notes
from priorscope.labelling.output import MODEL
from priorscope.labelling.predict.caveats import overruled_reviews, weak_classes
from priorscope.labelling.predict.chooser import AnyChooser
from priorscope.labelling.predict.decisions import Decisions
from priorscope.labelling.predict.held_out import HeldOut
from priorscope.labelling.predict.labeller import Labeller
from priorscope.labelling.predict.new_texts import UNMATCHED, NewTexts
from priorscope.labelling.predict.one_label import OneLabelChooser
from priorscope.labelling.predict.record import ClassShare, FileRecord, Labelling, PredictOptions
from priorscope.stats.design import WHOLE, Population
from priorscope.stats.findings import Findings
from priorscope.stats.near_copies import differ_in_repeats
from priorscope.stats.quality import Expectation, ExpectedAgreement
from priorscope.stats.shift import plausible_shares

FEW_LABELLED_ROWS = 50
FEW_NEW_ROWS = 10
ANSWERS_ARE_CERTAIN = (
    "A generated answer has probability 1, so `review_rank` only puts the rows without an answer first. "
    "`--method affine` learns how often each answer is right."
)
WEIGHTED_SHARES = (
    "The labelled rows have a column of unequal sampling probabilities, so the shares weight them by its inverse. "
    f"Name it under the dataset's `{PROBABILITY}` to weight the expected quality too."
)
BLANK_AS_EMPTY_SET = (
    "No row was left to label, since a row with no label counts as the empty set. If such rows have not been read yet, "
    'these shares are wrong: write `none` in those that have, and give the dataset `drop_labels: [""]`.'
)
BEFORE_REVIEWS = (
    "The labels have learnt from the reviewed rows, but the expected quality leaves that gain out. Those rows were "
    "picked with the help of your other labels, so a test on these would flatter it."
)
MORE_REPEATS = (
    "This file repeats texts far more often than the labelled rows do, so those are no random sample of it, and the "
    "intervals are too narrow. Remove the repeats, or label a random sample of its rows: `priorscope sample` draws one."
)


def assess(chooser: AnyChooser, decisions: Decisions, options: PredictOptions) -> tuple[Labelling, Findings, Decisions]:
    """Return the record, the findings and the decisions, which a learner makes again if the shares have shifted."""
    labeller, plan, new = chooser.chosen, chooser.plan, decisions.new
    predictor, dataset, labelled = labeller.predictor, labeller.dataset, labeller.labelled
    held_out, findings = decisions.held_out, decisions.findings(chooser.assume)
    assert held_out
    basis, labelled_by, is_shifted = findings.basis, decisions.counts(), False
    expected: Expectation | ExpectedAgreement
    if basis.assume == "shift" and isinstance(chooser, OneLabelChooser):
        # A class with no weight would leave macro-F1, and a constant label would then score 1.
        least = held_out.truth.any(axis=0) / len(held_out.rows) / 2
        mixtures, is_shifted = [np.maximum(shares, least) for shares in plausible_shares(findings.shares)], True
        if labeller.learns:
            held_out = held_out.deciding_for(mixtures[0], labeller.likeliest)
        decisions = decisions.again(held_out.weighed_to(mixtures[0]))
        findings = decisions.findings(chooser.assume)
        expected = chooser.expected_under_shift(held_out, mixtures, new.population.effective_rows())
    else:
        expected = chooser.expected()
    curve = chooser.learning_curve()
    warnings = [*findings.notes, *predictor.model.take_notes(), *_warnings_on_data(chooser, labeller)]
    warnings += _warnings_on_result(labeller, new, decisions.population, held_out, expected, labelled_by)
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
        sample_rows=len(basis.sample),
        sample_clusters=None if basis.sample.clusters is None else len(np.unique(basis.sample.clusters)),
        weighted=PROBABILITY in labelled,
        shifted=is_shifted,
        folds=chooser.experiment.folds if chooser.cross_validated else None,
        expected=expected,
        learning_curve=curve,
        assume=basis.assume,
        assume_is_stated=basis.stated,
        shares=[ClassShare(**row) for row in as_records(findings.shares)],
        coverage=options.coverage,
        rows_with_one_plausible_label=decisions.with_one_plausible_label,
        warnings=[*weak_classes(labeller, expected.classes), *warnings, *overruled_reviews(labelled)],
    )
    return record, findings, decisions


def _warnings_on_data(chooser: AnyChooser, labeller: Labeller) -> Iterator[str]:
    source = chooser.plan.datasets[chooser.dataset.name]
    if source.has_annotators:
        yield from (note for note in labeller.dataset.notes if NO_LABEL_YET not in note)
    yield from language_notes(labeller.labelled["text"].tolist(), chooser.new_texts)
    if not labeller.service and "method" not in chooser.flags:
        for note in dict.fromkeys(chooser.off_label_notes()):
            yield f"The language model was not chosen, perhaps for this reason: {note}"
    if not chooser.dataset.record.has_evaluation_files:
        yield from near_copy_notes(labeller.labelled, chooser.new_texts)


def _warnings_on_result(
    labeller: Labeller,
    new: NewTexts,
    population: Population,
    held_out: HeldOut,
    expected: Expectation | ExpectedAgreement,
    labelled_by: dict[str, int],
) -> Iterator[str]:
    if expected.rows < FEW_LABELLED_ROWS:
        yield f"Only {expected.rows} labelled rows test these labels, so every figure is rough. Label more."
    if (labeller.labelled["split"] == REVIEWED).any() and not labeller.learns:
        yield f"{labeller.predictor.method.title} sees no training labels, so the reviewed rows taught it nothing."
    if labeller.taught:
        yield BEFORE_REVIEWS
    if labeller.predictor.cell.decoding == GENERATE and not labeller.learns:
        yield ANSWERS_ARE_CERTAIN
    if PROBABILITY in held_out.rows and PROBABILITY not in labeller.labelled:
        yield WEIGHTED_SHARES
    if not labelled_by[MODEL] and labeller.dataset.multilabel and not held_out.truth.any(axis=1).all():
        yield BLANK_AS_EMPTY_SET
    if differ_in_repeats(held_out.rows.loc[held_out.rows["in_sample"], "key"].to_numpy(), new.index["key"].to_numpy()):
        yield MORE_REPEATS
    given = held_out.rows["place"].to_numpy()[:, None] != UNMATCHED
    by_model = population.counts[WHOLE][0] - (held_out.truth & given).sum(axis=0)
    is_constant = ((by_model <= 0) | (by_model >= labelled_by[MODEL])).all()
    if labelled_by[MODEL] and not by_model.any() and not labeller.dataset.multilabel:
        yield "The model labelled no row, so the shares come from the labelled rows alone."
    elif (
        labelled_by[MODEL] >= FEW_NEW_ROWS
        and is_constant
        and held_out.factors is None  # a shifted file may well have one class only
        and sum((each.f1 or 0) > 0.5 for each in expected.classes) < 2
    ):
        yield "The model gave every row the same label, so it seems to have learnt nothing. Label more rows."
