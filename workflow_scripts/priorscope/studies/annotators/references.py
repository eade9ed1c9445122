"""What a score is read against: a predictor that knows only base rates, and the other annotators.

A prior is compared with the aggregate's rates, since it is shown those labels. For one label's F1, the reference gives
that label to every text.

With at least `FEWEST_TEXTS` texts, "Base rates alone" is the better of that predictor and the best constant answer on
those texts. The trends' control, "Training rates alone", is the predictor by itself.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from priorscope.common.records import Keys
from priorscope.data.annotations import AGGREGATE
from priorscope.data.reviewed import REVIEWED
from priorscope.fewshot.training import TRAINING
from priorscope.stats.agreement import Bits, Scale, mean_absolute_error, to_bits
from priorscope.studies.annotators import metrics
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Rows

FEWEST_TEXTS = 10  # for the best constant answer; on a handful of texts it would be the answer itself
MOST_LABELS_TO_ENUMERATE = 12
GUESSES = 100  # answers that stand for a perspective's rates; each is paired with every text


def perspective_rows(samples: Rows[SampledDataset]) -> Iterator[Keys]:
    """For each perspective of each group, the scores that others reach on its evaluation labels."""
    record, scale = samples.record, samples.record.scale
    queries, count = samples.frame[samples.frame["part"] == "query"], len(record.labels)
    learnt = samples.frame.loc[samples.frame["part"].isin([TRAINING, REVIEWED]), "perspective"].value_counts()
    for group, rows in queries.groupby("group", sort=False):
        known = record.groups[group]
        vote = rows[rows["perspective"] == AGGREGATE].set_index("example_id")["labels"]
        people = people_scores(rows[rows["perspective"].isin(known.members)], count, scale)
        for perspective, labelled in rows.groupby("perspective", sort=False):
            truth, is_annotator = to_bits(labelled["labels"], count), perspective in known.members
            answers = record.training_answers.get(perspective, record.training_answers[AGGREGATE])
            voted = to_bits(vote[labelled["example_id"]], count)
            references = {
                "aggregate": metrics.scores(truth, voted, scale),
                **{  # for the tests that split the texts
                    f"half_{half}_aggregate": metrics.scores(truth[half::2], voted[half::2], scale)
                    for half in range(2)
                    if half < len(truth)
                },
                "none": metrics.similarity(truth, np.zeros_like(truth), scale),
                "base_rate": base_rate_scores(truth, dict(answers), scale),
                # The prior's demonstrations have the aggregate's labels, so these are the rates that it could know.
                "prior_base_rate": base_rate_scores(truth, dict(record.training_answers[AGGREGATE]), scale),
                "constant": best_constant_scores(truth, scale) if len(truth) >= FEWEST_TEXTS else {},
                "people": people.get(perspective if is_annotator else None, {}),
            }
            yield {
                "dataset": samples.name,
                "group": group,
                "perspective": perspective,
                "is_annotator": is_annotator,
                "labels_per_text": truth.sum(axis=1).mean(),
                "group_alpha": known.alpha,
                "scale": scale,
                "texts": len(truth),
                "training_texts": learnt.get(perspective, 0),
                "answers": labelled["labels"].nunique(),
                **{
                    f"{reference}_{metric}": values.get(metric, np.nan)
                    for reference, values in references.items()
                    for metric in (metrics.SET_METRICS if reference == "none" else metrics.SCORES)
                },
            }


def label_rows(samples: Rows[SampledDataset]) -> Iterator[Keys]:
    """For each label, the F1 of giving it to every text, which no blind guess exceeds, and the other annotators'."""
    queries, labels = samples.frame[samples.frame["part"] == "query"], samples.record.label_names
    for group, rows in queries.groupby("group", sort=False):
        members, count = samples.record.groups[group].members, len(labels)
        pairs = _pairs(rows[rows["perspective"].isin(members)])
        pairs_of = dict(iter(pairs.groupby("perspective")))
        for perspective, labelled in rows.groupby("perspective", sort=False):
            truth, own_pairs = to_bits(labelled["labels"], count), pairs_of.get(perspective, pairs)
            people = metrics.f1(to_bits(own_pairs["labels"], count), to_bits(own_pairs["labels_other"], count), axis=0)
            for label, blind, other in zip(labels, metrics.f1(truth, np.ones_like(truth), axis=0), people, strict=True):
                keys = {"dataset": samples.name, "group": group, "perspective": perspective, "label": label}
                yield keys | {"base_rate": blind, "people": other if len(own_pairs) else np.nan}


def base_rate_scores(truth: Bits, answers: Mapping[int, int], scale: Scale) -> dict[str, float]:
    """The scores of a predictor that reads no text, and knows how often each answer (a mask) was given in training.

    It may always give the commonest answer, or guess at those rates. Each metric gets the better of the two.
    """
    bits, times = to_bits(np.array(list(answers)), truth.shape[1]), np.array(list(answers.values()))
    rates = times @ bits / times.sum()
    commonest = rates > 0.5 if scale == "sets" else np.arange(len(rates)) == rates.argmax()
    constant = metrics.scores(truth, np.tile(commonest, (len(truth), 1)), scale, np.tile(rates, (len(truth), 1)))
    guesses = bits[np.searchsorted(times.cumsum() / times.sum(), (np.arange(GUESSES) + 0.5) / GUESSES)]
    guessed = metrics.similarity(truth.repeat(GUESSES, axis=0), np.tile(guesses, (len(truth), 1)), scale)
    return constant | {metric: max(constant[metric], value) for metric, value in guessed.items()}


def best_constant_scores(truth: Bits, scale: Scale) -> dict[str, float]:
    """For each metric, the score of the one answer that does best when it is given to all of these texts.

    Of many labels not every set is tried, but the commonest few labels, each label alone, and each true set.
    """
    (texts, count), rates = truth.shape, truth.mean(axis=0)
    answers = np.eye(count, dtype=bool)
    if scale == "sets" and count <= MOST_LABELS_TO_ENUMERATE:
        answers = to_bits(np.arange(2**count), count)
    elif scale == "sets":
        commonest = np.argsort(np.argsort(-rates)) < np.arange(count + 1)[:, None]
        answers = np.unique(np.vstack([commonest, answers, truth]), axis=0)
    sets, times = np.unique(truth, axis=0, return_counts=True)
    shared, sizes = sets @ answers.T.astype(float), sets.sum(axis=1)[:, None] + answers.sum(axis=1)
    scores = {
        "jaccard": times @ np.where(sizes, shared / (sizes - shared).clip(min=1), 1) / texts,
        "micro_f1": 2 * times @ shared / (times @ sizes).clip(min=1),
        "macro_f1": answers @ (2 * rates / (1 + rates)) / metrics.averaged_labels(truth, scale).sum(),
        "accuracy": times / texts,
    }
    best = {metric: float(values.max()) for metric, values in scores.items()}
    if scale == "ordinal":
        best["mean_absolute_error"] = min(mean_absolute_error(truth, np.tile(each, (texts, 1))) for each in answers)
    return best | {"average_precision": metrics.average_precision(truth, np.tile(rates, (texts, 1)))}


def people_scores(annotations: pd.DataFrame, count: int, scale: Scale) -> dict[str | None, dict[str, float]]:
    """How well the other annotators of the same texts predict each annotator. Under None, all such pairs together.

    For average precision, which needs a ranking, a label's score is the share of the others who chose it.
    """
    pairs = _pairs(annotations)
    if pairs.empty:
        return {}
    truth, others = to_bits(pairs["labels"], count), to_bits(pairs["labels_other"], count)
    shares = pd.DataFrame(others).groupby([pairs["example_id"], pairs["perspective"]]).transform("mean").to_numpy()
    parts = {None: pairs.index, **pairs.groupby("perspective").indices}
    return {name: metrics.scores(truth[part], others[part], scale, shares[part]) for name, part in parts.items()}


def _pairs(annotations: pd.DataFrame) -> pd.DataFrame:
    """Each annotation beside each other annotator's of the same text."""
    rows = annotations[["example_id", "perspective", "labels"]]
    pairs = rows.merge(rows, on="example_id", suffixes=("", "_other"))
    return pairs[pairs["perspective"] != pairs["perspective_other"]].reset_index(drop=True)
