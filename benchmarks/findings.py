"""Do the intervals of shares, differences and coefficients hold? And how long does `estimate` take on a large file?

    python benchmarks/findings.py coverage [CASE ...] [--draws 400] [--out docs/results/coverage.csv]
    python benchmarks/findings.py million

The real cases need PRIORSCOPE_REFERENCE (politeness) and PRIORSCOPE_MIRROR (sotu, reviewed and predict). Those named
predict run `label()` and `estimate()` whole, at 1 to 3 seconds a draw. `--out` keeps the file's rows of other cases.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from findings_cases import CASES, Draw, beside
from priorscope import PriorscopeError
from priorscope.stats.design import WHOLE, Population
from priorscope.stats.findings import find
from priorscope.stats.regression import ModelMatrices, Side, corrected_regression, plain_regression


def cells(draw):
    """Return whether the rows were taken for anything but a simple random sample, and each kind of figure."""
    classes = draw.predictions.shape[1]
    population = Population(len(draw.truth), classes, draw.by, draw.clusters).add(draw.predictions)
    findings = find(list(map(str, range(classes))), draw.sample, population)
    true = Population(len(draw.truth), classes, draw.by).add(np.eye(classes)[draw.truth])

    kinds = {"shares": beside(true.means(WHOLE), findings.full_shares, "share")}
    for column in draw.by:
        shares, differences = (table[table["by"] == column] for table in (findings.full_by, findings.full_differences))
        means, names = true.means(column), true.groupings[column].names
        reference = names.index(differences["reference"].iloc[0]) if len(differences) else 0
        gaps = np.delete(means - means[reference], reference, axis=0) * (not draw.coin)
        kinds[f"shares by {column}"] = beside(means, shares, "share")
        kinds[f"differences by {column}"] = beside(gaps, differences, "difference")
    for number, covariate in enumerate(draw.covariates, 1):
        kinds[f"logistic coefficient {number}"] = coefficient(draw, covariate, findings.basis)
    return bool(findings.basis.doubt or findings.basis.runs or findings.basis.strata), kinds


def coefficient(draw, covariate, basis):
    count, rows, weights = len(draw.truth), basis.sample.rows, basis.sample.weights
    terms, outcome = np.column_stack([np.ones(count), covariate]), 1.0 * (draw.truth == draw.predictions.shape[1] - 1)
    model = ModelMatrices(["Intercept", "x"], "logistic", Side(terms, np.zeros(count)), Side(terms, np.ones(count)))
    units = np.arange(count) if draw.clusters is None else draw.clusters
    true = plain_regression(model, outcome, np.ones(count), units).estimate[1]
    fit = None
    with suppress(PriorscopeError):
        fit = corrected_regression(model, draw.predictions[:, -1], rows, outcome[rows], weights, units)
    if fit is None or basis.assume != "sample":
        return np.array([[true, *[np.nan] * 5]])
    alone = plain_regression(model.of_rows(rows), outcome[rows], weights, units[rows])
    return np.array([[true, fit.estimate[1], fit.low[1], fit.high[1], alone.low[1], alone.high[1]]])


def summary(results):
    """From (draws, cells, columns): true, estimate, low, high, and the interval of the labelled rows alone.

    `cover` is over the cells that got an estimate, and `wrong` is the share of all cells whose interval misses.
    """
    true, found, low, high, alone_low, alone_high = np.moveaxis(np.array(results), 2, 0)
    given, missed = ~np.isnan(found), (true < low - 1e-12) | (high < true - 1e-12)
    figures = {"no figure": 1 - given.mean(), "wrong": missed.mean()}
    if not given.any():
        return figures
    often = given.sum(axis=0) >= given.sum(axis=0).max() / 4
    return figures | {
        "cover": 1 - missed[given].mean(),
        "worst cell": 1 - (missed.sum(axis=0)[often] / given.sum(axis=0)[often]).max(),
        "worst bias": np.abs(np.nanmean((found - true)[:, often], axis=0)).max(),
        "error": np.abs(found - true)[given].mean(),
        "width": (high - low)[given].mean(),
        "width alone": pd.Series((alone_high - alone_low)[given]).mean(),
    }


def coverage(names, draws, out):
    for name in names or CASES:
        random, results, other = np.random.default_rng(0), defaultdict(list), 0
        for _ in range(draws):
            drawn = CASES[name](random)
            is_other, kinds = cells(drawn) if isinstance(drawn, Draw) else drawn
            other += is_other
            for kind, values in kinds.items():
                results[kind].append(values)
        table = pd.DataFrame({kind: summary(values) for kind, values in results.items()}).T
        table = table.assign(**{"not taken as random": other / draws, "draws": draws}).round(4)
        print(f"{name}\n{table.to_string()}\n", flush=True)
        if out:
            tables = dict(list(pd.read_csv(out).groupby("case"))) if out.exists() else {}
            tables[name] = table.rename_axis("figure").reset_index().assign(case=name)
            pd.concat(tables[case] for case in CASES if case in tables).set_index(["case", "figure"]).to_csv(out)


def million():
    random, rows = np.random.default_rng(0), 1_000_000
    truth, names = random.integers(10, size=rows), np.array([f"topic {each}" for each in range(10)])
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
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--out", type=Path, help="a CSV file for the table of coverage")
    options = parser.parse_args()
    coverage(options.cases, options.draws, options.out) if options.benchmark == "coverage" else million()
