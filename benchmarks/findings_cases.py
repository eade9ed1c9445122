"""The cases of `findings.py coverage`: files whose true classes are known, and ways of choosing the rows to label."""

import logging
import os
import tempfile
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from priorscope import estimate, label
from priorscope.fewshot.crossfit import CalibratedFit
from priorscope.fewshot.learners import Features
from priorscope.stats.design import Sample
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score

LABELLED = 300


class Draw(NamedTuple):
    """A file with every row's true class, and its labelled rows. The last class is regressed on each covariate."""

    truth: np.ndarray
    predictions: np.ndarray
    by: dict
    sample: Sample
    clusters: np.ndarray | None = None
    covariates: tuple = ()
    coin: bool = False  # whether the groups were drawn by a coin, so that their true difference is 0


def in_file(truth, predictions, by, rows, probability=None, clusters=None, covariates=()):
    one_hot = truth[rows, None] == np.arange(predictions.shape[1])
    sample = Sample(one_hot, predictions[rows], rows, sampling_probability=probability)
    return Draw(truth, predictions, by, sample, clusters, covariates)


@cache
def politeness_file():
    return pd.read_csv(Path(os.environ["PRIORSCOPE_REFERENCE"], "published/politeness/politeness_dataset.csv"))


def politeness(random):
    """GPT-4o's labels, with hedging and the first person plural."""
    frame = politeness_file()
    hedged, plural, truth = (frame[name].to_numpy() for name in ("Feature_3", "Feature_10", "Prediction_human"))
    machine = np.eye(2)[(frame["Prediction_gpt-4o"] == "polite").to_numpy(dtype=int)]
    rows = random.choice(len(frame), LABELLED, replace=False)
    return in_file(truth, machine, {"hedge": hedged}, rows, covariates=(hedged, plural))


@cache
def sotu_file():
    """The sentences in the order of their years, and the products of their TF-IDF vectors."""
    frame = pd.read_csv(Path(os.environ["PRIORSCOPE_MIRROR"], "measuring/cap_sotu/df_cap_sotu_test.csv"))
    frame = frame.sort_values("year", kind="stable")
    vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english", dtype=np.float32).fit_transform(
        frame["text_original"]
    )
    return frame, (vectors @ vectors.T).toarray()


def sotu_topics(topic=None):
    """Each sentence's topic of 22, or whether it has this one."""
    topics = sotu_file()[0]["label_text"]
    return pd.factorize(topics)[0] if topic is None else (topics == topic).to_numpy(int)


def learnt(truth, rows):
    """The probabilities of a ridge regression on TF-IDF that learns from these rows, and predicts them out of fold."""
    kernel, targets = sotu_file()[1][rows] + 1, np.eye(truth.max() + 1, dtype=np.float32)[truth[rows]]
    duals = np.zeros((5, *targets.shape), np.float32)
    for fold, dual in enumerate(duals):
        kept = np.arange(len(rows)) % 5 != fold
        dual[kept] = np.linalg.solve(kernel[np.ix_(kept, rows[kept])] + np.eye(kept.sum()), targets[kept])
    by_fold = softmax(8 * (kernel.T @ duals), axis=2)
    probabilities = by_fold.mean(axis=0, dtype=float)  # as in `predict`
    probabilities[rows] = by_fold[np.arange(len(rows)) % 5, rows]
    return probabilities


def at_random(random, truth):
    return random.choice(len(truth), LABELLED, replace=False)


def by_class(random, truth):
    """Equally many rows of each class, or all of a small one."""
    each = LABELLED // (truth.max() + 1)
    return random.permutation(np.hstack([random.permutation(np.flatnonzero(truth == k))[:each] for k in set(truth)]))


def in_blocks(random, truth, count=10):
    size = LABELLED // count
    starts = random.choice(len(truth) // size, count, replace=False) * size
    return (starts[:, None] + np.arange(size)).ravel()


def in_one_stretch(random, truth):
    return random.integers(len(truth) - LABELLED) + np.arange(LABELLED)


def sotu(random, pick=at_random, topic=None, columns=("party", "decade")):
    frame, truth = sotu_file()[0], sotu_topics(topic)
    by = {"party": frame["pres_party"].to_numpy(), "decade": frame["year"].to_numpy() // 10 * 10}
    rows = pick(random, truth)
    draw = in_file(truth, learnt(truth, rows), {column: by[column] for column in columns}, rows)
    return draw._replace(sample=replace(draw.sample, cross_fitted=True))


def ridge(features, classes):
    """A quick learner for `CalibratedFit`, whose one feature is a sentence's place in the file."""
    rows, kernel = features.blocks[0], sotu_file()[1]
    products = kernel[rows] + 1
    scores = 5 * products.T @ np.linalg.solve(products[:, rows] + np.eye(len(rows)), np.eye(2)[classes])
    return lambda new: scores[new.blocks[0]]


def cross_fitted(truth, rows):
    """The probabilities that `predict` writes. They do not learn from reviewed rows, as `predict_reviews` checks."""
    fit = CalibratedFit(ridge, Features(rows), truth[rows], 2, np.arange(len(rows)) % 5, np.ones(len(rows), bool))
    probabilities = fit.predict(Features(np.arange(len(truth)))).probabilities
    probabilities[rows] = fit.out_of_fold().probabilities
    return probabilities


def reviewed(random, count):
    """The `count` rows of which the classifier is least sure get their true label."""
    truth, party = sotu_topics("Macroeconomics"), sotu_file()[0]["pres_party"].to_numpy()
    rows = at_random(random, truth)
    predictions = cross_fitted(truth, rows)
    doubtful = np.argsort(predictions.max(axis=1))
    checked = doubtful[~np.isin(doubtful, rows)][:count]
    draw = in_file(truth, predictions, {"party": party}, rows, covariates=(party == party[0],))
    reviews = checked, truth[checked, None] == np.arange(2)
    return draw._replace(sample=replace(draw.sample, reviewed=reviews, cross_fitted=True))


def shuffled(case, random):
    """The case's file in random order, with the labelled rows as its first."""
    draw = case(random)
    order = np.append(draw.sample.rows, random.permutation(np.delete(np.arange(len(draw.truth)), draw.sample.rows)))
    by = {column: cells[order] for column, cells in draw.by.items()}
    sample = replace(draw.sample, rows=np.arange(len(draw.sample)))
    return Draw(draw.truth[order], draw.predictions[order], by, sample)


def classified(random, logits):
    """True classes drawn with these log-odds, and the probabilities of a classifier that leans to the last class."""
    truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    scores = 2 * np.eye(logits.shape[1])[truth] + random.normal(size=logits.shape)
    return truth, softmax(2 * scores + np.arange(logits.shape[1]), axis=1)


def two_groups(groups):
    return np.log([[0.6, 0.3, 0.1], [0.4, 0.35, 0.25]])[groups]


def rare(random):
    """A class of 1%: 0.5% in one group and 1.5% in the other."""
    groups = random.integers(2, size=10_000)
    truth, predictions = classified(random, np.log([[0.6, 0.395, 0.005], [0.45, 0.535, 0.015]])[groups])
    return in_file(truth, predictions, {"group": groups}, random.choice(len(groups), LABELLED, replace=False))


def retweets(random):
    """Originals have 1 to 50 copies, by Zipf's law. The labelled rows are another file of that kind."""

    def tweets(rows):
        originals = np.repeat(np.arange(rows), random.zipf(2, rows).clip(max=50))[:rows]
        groups = random.integers(2, size=rows)
        truth, predictions = classified(random, two_groups(groups))
        return truth[originals], predictions[originals], {"group": groups[originals]}, originals

    (labels, predicted, by, originals), (truth, predictions, file_by, clusters) = tweets(LABELLED), tweets(3000)
    sample = Sample(labels[:, None] == np.arange(3), predicted, by=by, clusters=originals)
    return Draw(truth, predictions, file_by, sample, clusters)


def unequal(random):
    """Rows that the classifier gives to the last class are five times as likely to be labelled."""
    groups = random.integers(2, size=10_000)
    truth, predictions = classified(random, two_groups(groups))
    probability = np.where(predictions.argmax(axis=1) == 2, 5.0, 1.0)
    probability *= LABELLED / probability.sum()
    rows = np.flatnonzero(random.random(len(groups)) < probability)
    return in_file(truth, predictions, {"group": groups}, rows, probability[rows], covariates=(groups,))


def clusters(random):
    """40 of 600 documents are labelled whole. Each has its own mix of classes, and its own bias in the classifier."""
    documents = np.repeat(np.arange(600), random.integers(2, 14, size=600))
    groups = random.integers(2, size=600)[documents]
    truth, predictions = classified(random, two_groups(groups) + random.normal(size=(600, 3))[documents])
    predictions = softmax(np.log(predictions) + 1.5 * random.normal(size=(600, 3))[documents], axis=1)
    rows = np.flatnonzero(np.isin(documents, random.choice(600, 40, replace=False)))
    return in_file(truth, predictions, {"group": groups}, rows, clusters=documents, covariates=(groups,))


def biased(random):
    """In a group of 15% the last class is rarer, and the model gives it far too often."""
    groups = 1 * (random.random(5000) < 0.15)
    truth = 1 * (random.random(5000) < np.where(groups, 0.2, 0.45))
    said = random.random(5000) < np.where(truth, 0.9, np.where(groups, 0.6, 0.05))
    rows = random.choice(5000, LABELLED, replace=False)
    return in_file(truth, np.eye(2)[1 * said], {"group": groups}, rows, covariates=(groups,))


def refusals(random, classes, blank):
    """The model refuses 90% of the last class and 1% of the others, with a blank or a label. Else it is 97% right."""
    groups = random.integers(2, size=5000)
    truth = classified(random, two_groups(groups)[:, :classes])[0]
    answers = np.where(random.random(5000) < 0.97, truth, (truth + random.integers(1, classes, 5000)) % classes)
    refused = random.random(5000) < np.where(truth == classes - 1, 0.9, 0.01)
    said = np.eye(classes + 1)[np.where(refused, classes, answers)]
    return in_file(truth, said[:, :classes] if blank else said, {"group": groups}, at_random(random, truth))


def coin(random, labelled, rows):
    truth, predictions = classified(random, np.tile(np.log([0.6, 0.4]), (rows, 1)))
    by = {"coin": random.integers(2, size=rows)}
    return in_file(truth, predictions, by, random.choice(rows, labelled, replace=False))._replace(coin=True)


def two_classes(random, share, skill, pick=at_random):
    """The second class has this share, or one for each row. Its scores are higher by `skill` standard deviations."""
    truth = 1 * (random.random(5000) < share)
    scores = np.outer(skill * truth + random.normal(size=5000), [0, max(skill, 0.1)])
    by = {"half": np.arange(5000) % 2}
    return in_file(truth, softmax(scores - [0, skill**2 / 2], axis=1), by, pick(random, truth))


def only_labels(case, random):
    """The case with the model's labels in place of its probabilities, as `estimate` mostly gets them."""
    draw = case(random)
    said = np.eye(draw.predictions.shape[1])[draw.predictions.argmax(axis=1)]
    return in_file(draw.truth, said, draw.by, draw.sample.rows)


def by_group(random):
    """150 rows of each group are labelled, though one has 85% of the file, and no probability is stated."""
    groups = 1 * (random.random(5000) < 0.15)
    truth, predictions = classified(random, two_groups(groups))
    return in_file(truth, predictions, {"group": groups}, by_class(random, groups), covariates=(groups,))


def quotas(random, counts, by_group=False):
    """Set numbers of three classes are labelled, and the model's labels are weak. The groups differ in class."""
    groups = random.integers(2, size=5000)
    truth = classified(random, np.log([[0.75, 0.2, 0.05], [0.45, 0.35, 0.2]])[groups])[0]
    said = np.eye(3)[np.where(random.random(5000) < 0.4, truth, random.integers(3, size=5000))]
    rows = np.hstack([random.choice(np.flatnonzero(truth == k), count, False) for k, count in enumerate(counts)])
    return in_file(truth, said, {"group": groups} if by_group else {}, rows)


def first_rows(random, truth):
    return np.arange(LABELLED)


def sentences(topic):
    frame = sotu_file()[0].drop_duplicates("text_original")
    truth = np.where(frame["label_text"] == topic, "yes", "no")
    return pd.DataFrame({"text": frame["text_original"], "truth": truth, "party": frame["pres_party"]})


def labelled_by_tfidf(rows, file, **options):
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        new = file.drop(columns="truth")
        return label(rows, new, text="text", label="truth", method="tfidf", cache_dir=folder, **options)


def predict_reviews(random):
    """100 of 300 sentences are labelled, and then the first rows to check. Both commands must give the same figures."""
    file = sentences("Other").sample(300, random_state=random)
    rows, truth, kinds = file.sample(100, random_state=random), file["truth"] == "yes", {}
    first = labelled_by_tfidf(rows, file, by="party")
    for count in 0, 100, 200:
        checked = file[first.rows["review_rank"] <= count].rename(columns={"truth": "label"})
        result = labelled_by_tfidf(rows, file, by="party", reviewed=checked) if count else first
        pd.testing.assert_frame_equal(result.rows.filter(like="probability_"), first.rows.filter(like="probability_"))
        again = estimate(result.rows, by="party")
        for name in "shares", "by", "differences":
            pd.testing.assert_frame_equal(getattr(again, name), getattr(result, name), check_dtype=False, atol=1e-5)
        kinds[f"share, {count} reviewed"] = beside(truth.mean(), again.findings.full_shares[1:], "share")
    return again.findings.basis.assume != "sample", kinds


def predict_shift(random):
    """A class has half of 200 labelled rows, and 11% of another file of 600. Is the promised macro-F1 reached?"""
    rows = sentences("Defense").groupby("truth").sample(100, random_state=random)
    file = sentences("Defense").drop(rows.index).sample(600, random_state=random)
    result = labelled_by_tfidf(rows, file)
    promised, reached = result.expected.macro_f1, f1_score(file["truth"], result.rows["label"], average="macro")
    return any("random sample" in note for note in result.warnings), {
        "share": beside((file["truth"] == "yes").mean(), result.shares.query("label == 'yes'"), "share"),
        "macro-F1": beside(reached, pd.DataFrame([promised.model_dump()]), "value"),
    }


RISING = np.linspace(0.15, 0.85, 5000)
CASES = {case.__name__: case for case in (politeness, sotu, rare, retweets, unequal, clusters, biased, by_group)} | {
    "politeness_first_rows": partial(shuffled, politeness),
    "sotu_first_rows": partial(shuffled, sotu),
    "even_classes": partial(two_classes, share=0.5, skill=0.5),
    "blank_2": partial(refusals, classes=2, blank=True),
    "refused_3": partial(refusals, classes=3, blank=False),
    "coin_200_of_1000": partial(coin, labelled=200, rows=1000),
    "coin_300_of_400": partial(coin, labelled=300, rows=400),
    **{f"reviewed_{count}": partial(reviewed, count=count) for count in (0, 100, 500)},
    "reviewed_all": partial(reviewed, count=None),
    **{f"by_class_skill_{each}": partial(two_classes, share=0.15, skill=each, pick=by_class) for each in (0, 0.5, 2)},
    "by_class_labels": partial(only_labels, partial(two_classes, share=0.15, skill=2, pick=by_class)),
    "by_class_share_0.4": partial(two_classes, share=0.4, skill=1, pick=by_class),
    "by_class_with_groups": partial(quotas, counts=(100, 100, 100), by_group=True),
    "round_quotas": partial(quotas, counts=(130, 100, 70)),
    "other_quotas": partial(quotas, counts=(131, 98, 71)),
    "sotu_by_class_2": partial(sotu, pick=by_class, topic="Macroeconomics", columns=()),
    "sotu_by_class_22": partial(sotu, pick=by_class, columns=()),
    **{f"sorted_skill_{skill}": partial(two_classes, share=RISING, skill=skill, pick=first_rows) for skill in (0.5, 2)},
    "sotu_stretch_2": partial(sotu, pick=in_one_stretch, topic="Other", columns=()),
    "sotu_stretch_22": partial(sotu, pick=in_one_stretch, columns=()),
    "sotu_blocks": partial(sotu, pick=in_blocks, columns=["party"]),
    "predict_reviews": predict_reviews,
    "predict_shift": predict_shift,
}


def beside(truths, table, figure):
    """Return the columns of `summary`."""
    figures = table.reindex(columns=[figure, "low", "high", "alone_low", "alone_high"]) if len(table) else np.nan
    return np.column_stack([np.ravel(truths), np.broadcast_to(figures, (np.size(truths), 5))])
