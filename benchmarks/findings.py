"""Do the intervals of shares, differences and coefficients hold? And how long does `estimate` take on a large file?

    python benchmarks/findings.py coverage [CASE ...] [--draws 500]
    python benchmarks/findings.py million

The real cases need PRIORSCOPE_REFERENCE (politeness) and PRIORSCOPE_MIRROR (sotu).
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from priorscope import PriorscopeError
from priorscope.stats.design import WHOLE, Population, Sample
from priorscope.stats.findings import find
from priorscope.stats.regression import ModelMatrices, Side, corrected_regression, plain_regression
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer

LABELLED = 300


class Draw(NamedTuple):
    """A file with every row's true class, and its labelled rows. The last class is regressed on each covariate."""

    truth: np.ndarray
    predictions: np.ndarray
    by: dict
    sample: Sample
    clusters: np.ndarray | None = None
    covariates: tuple = ()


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
    frame = pd.read_csv(Path(os.environ["PRIORSCOPE_MIRROR"], "measuring/cap_sotu/df_cap_sotu_test.csv"))
    vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(frame["text_original"])
    return frame, vectors


def sotu(random):
    """22 topics. A ridge regression on TF-IDF learns from each draw's rows, and predicts those out of fold."""
    frame, vectors = sotu_file()
    truth, rows = pd.factorize(frame["label_text"])[0], random.choice(len(frame), LABELLED, replace=False)
    kernel, targets = (vectors @ vectors[rows].T).toarray() + 1, np.eye(truth.max() + 1)[truth[rows]]
    duals = []
    for fold in range(5):
        learnt, dual = np.arange(LABELLED) % 5 != fold, np.zeros(targets.shape)
        dual[learnt] = np.linalg.solve(kernel[rows[learnt]][:, learnt] + np.eye(learnt.sum()), targets[learnt])
        duals.append(dual)
    scores = kernel @ np.mean(duals, axis=0)
    for fold, dual in enumerate(duals):
        scores[rows[fold::5]] = kernel[rows[fold::5]] @ dual
    by = {"party": frame["pres_party"].to_numpy(), "decade": frame["year"].to_numpy() // 10 * 10}
    return in_file(truth, softmax(8 * scores, axis=1), by, rows)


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


CASES = {case.__name__: case for case in (politeness, sotu, rare, retweets, unequal, clusters, biased)}


def cells(draw):
    """For each kind of figure, the columns true, estimate, low, high, and the interval of the labelled rows alone."""
    classes = draw.predictions.shape[1]
    population = Population(len(draw.truth), classes, draw.by, draw.clusters).add(draw.predictions)
    findings = find([str(label) for label in range(classes)], draw.sample, population)
    true = Population(len(draw.truth), classes, draw.by).add(np.eye(classes)[draw.truth])
    bounds = ["low", "high", "alone_low", "alone_high"]
    yield "shares", np.column_stack([true.means(WHOLE)[0], findings.full_shares[["share", *bounds]]])
    for column in draw.by:
        shares, differences = (table[table["by"] == column] for table in (findings.full_by, findings.full_differences))
        means, reference = true.means(column), true.groupings[column].names.index(differences["reference"].iloc[0])
        gaps = np.delete(means - means[reference], reference, axis=0)
        yield f"shares by {column}", np.column_stack([means.ravel(), shares[["share", *bounds]]])
        yield f"differences by {column}", np.column_stack([gaps.ravel(), differences[["difference", *bounds]]])
    for number, covariate in enumerate(draw.covariates, 1):
        yield f"logistic coefficient {number}", coefficient(draw, covariate)


def coefficient(draw, covariate):
    count, rows, weights = len(draw.truth), draw.sample.rows, draw.sample.weights
    terms, label = np.column_stack([np.ones(count), covariate]), 1.0 * (draw.truth == draw.predictions.shape[1] - 1)
    model = ModelMatrices(["Intercept", "x"], "logistic", Side(terms, np.zeros(count)), Side(terms, np.ones(count)))
    units = np.arange(count) if draw.clusters is None else draw.clusters
    true = plain_regression(model, label, np.ones(count), units).estimate[1]
    try:
        fit = corrected_regression(model, draw.predictions[:, -1], rows, label[rows], weights, units)
    except PriorscopeError:
        return np.array([[true, *[np.nan] * 5]])
    alone = plain_regression(model.of_rows(rows), label[rows], weights, units[rows])
    return np.array([[true, fit.estimate[1], fit.low[1], fit.high[1], alone.low[1], alone.high[1]]])


def summary(results):
    """From (draws, cells, columns). A cell's coverage is over the draws in which it got an estimate."""
    true, estimate, low, high, alone_low, alone_high = np.moveaxis(np.array(results), 2, 0)
    given = ~np.isnan(estimate)
    covered = ((low <= true + 1e-12) & (true <= high + 1e-12)).sum(axis=0) / given.sum(axis=0)
    return {
        "cells": true.shape[1],
        "estimated": given.mean(),
        "cover": covered.mean(),
        "worst cell": covered.min(),
        "slope": (true * estimate)[given].sum() / (true**2)[given].sum(),  # through the origin
        "width": np.nanmean(high - low),
        "width alone": np.nanmean((alone_high - alone_low)[given]),
    }


def coverage(names, draws):
    for name in names or CASES:
        random, results = np.random.default_rng(0), defaultdict(list)
        for _ in range(draws):
            for kind, values in cells(CASES[name](random)):
                results[kind].append(values)
        table = pd.DataFrame({kind: summary(values) for kind, values in results.items()}).T
        print(f"{name}\n{table.round(3).to_string()}\n", flush=True)


def million():
    random, rows = np.random.default_rng(0), 1_000_000
    truth, names = random.integers(10, size=rows), np.array([f"topic {label}" for label in range(10)])
    frame = pd.DataFrame(
        {
            "text": "A sentence of ordinary length, such as an answer to a survey or a short post, stands here.",
            "state": np.char.add("state ", random.integers(50, size=rows).astype(str)),
            "person": np.where(random.random(rows) < 0.005, names[truth], ""),
            "model": names[np.where(random.random(rows) < 0.8, truth, random.integers(10, size=rows))],
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "posts.csv"), index=False)
        command = ["estimate", "posts.csv", "--human", "person", "--machine", "model", "--by", "state"]
        start = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("priorscope"), *command], cwd=folder, check=True)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["coverage", "million"])
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--draws", type=int, default=500)
    options = parser.parse_args()
    coverage(options.cases, options.draws) if options.benchmark == "coverage" else million()
