"""What the pages of `predict` and `estimate` share: shares by group, their differences, and sentences on both."""

import html
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from priorscope.common.errors import listing
from priorscope.common.pages import render_page
from priorscope.labelling.output import Destination
from priorscope.stats.design import cluster_codes, positions
from priorscope.stats.findings import Findings
from priorscope.stats.randomness import Basis
from priorscope.stats.significance import ALPHA

ONE_CODER = "Each had one coding, so agreement between coders could not be computed from these data."
TABLES = ("by", "differences")  # a page that shows only a part of one says where the rest is
MOST_PANELS = 30
MOST_POINTS = 60  # groups in a panel that names each
MOST_DIFFERENCES = 15
MOST_TABLE_ROWS = 600
AXIS_ENDS = (0.02, 0.04, 0.06, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1)


class SharePanel(NamedTuple):
    """One class's share in each group. In `points`, `x` runs from 0 to 1 and `joined` tells if a line leads there."""

    label: str
    top: float  # where the axis of shares ends
    points: list[dict[str, Any]]


def framed(page: str) -> str:
    """Put a page in an iframe, so that its styles do not change a notebook's."""
    escaped = html.escape(page.replace('href="#', 'href="about:srcdoc#'))
    return f'<iframe srcdoc="{escaped}" style="width: 100%; height: 40rem; border: 0"></iframe>'


def groups_section(findings: Findings, destination: Destination | None = None) -> Markup:
    """Return the HTML on groups, or nothing without `--by`. The page styles its tables, `quiet` and `scroll`."""
    if findings.full_by.empty:
        return Markup()
    labels = findings.full_shares.dropna(subset="share").sort_values("share", ascending=False, kind="stable")["label"]
    differences = findings.full_differences.dropna(subset="p").sort_values(["p_holm", "p"], kind="stable")
    significant = int((differences["p_holm"] < ALPHA).sum())
    section = render_page(
        "labelling/groups.html",
        columns=[_column(name, rows, list(labels)) for name, rows in findings.full_by.groupby("by", sort=False)],
        tested=differences_tested(findings),
        differences=differences.head(max(MOST_DIFFERENCES, min(MOST_TABLE_ROWS, significant))),
        difference_count=len(differences),
        where={
            name: destination.companion(f".{name}.csv").name if destination else f"result.{name}" for name in TABLES
        },
        alpha=ALPHA,
    )
    return Markup(section)


def what_was_labelled(texts: int, labels: Collection[str], are_sets: bool, using: str) -> str:
    """Return a methods paragraph's first sentence."""
    classes = f"{'any' if are_sets else 'one'} of {len(labels)} classes ({listing(labels, 12)})"
    return f"We labelled {texts:,} texts with {classes}, using {using}."


def what_was_reviewed(rows: int) -> str:
    """Return a methods paragraph's sentence on reviewed rows."""
    use = "which were no random sample, and so only bounded the shares"
    return f"People also reviewed {rows:,} of the model's labels, {use}."


def what_shares_rest_on(findings: Findings) -> str:
    """Say in a sentence when the shares hold."""
    basis = findings.basis
    if basis.whole:
        return "People labelled every row, so the shares are exact."
    if not basis.assume:
        return "The labelled rows allow no estimate of the shares."
    condition = "a class's texts are alike in those rows and in the file"
    if basis.assume == "sample":
        condition = f"those rows are {_kind_of_sample(basis)}"
    return f"The shares are corrected by {len(basis.sample):,} labelled rows, and hold if {condition}."


def how_shares_were_estimated(findings: Findings) -> Iterator[str]:
    """Yield a methods paragraph's sentences on the shares and their differences."""
    basis = findings.basis
    estimated = f"Class shares and their 95% intervals were estimated from {len(basis.sample):,} labelled texts"
    if basis.doubt:
        yield f"The labelled texts failed a test of being a random sample: {basis.doubt}."
    if basis.whole:
        yield "Since every text had a person's label, class shares were counted from those labels."
    elif not basis.assume:
        yield "Class shares were therefore not estimated."
    elif basis.assume == "shift":
        yield (
            f"{estimated} by matching mean predicted probabilities, with a bootstrap. This assumes that a class's "
            "texts are alike in the labelled texts and in all texts (label shift), and needs no random sample."
        )
    else:
        yield (
            f"{estimated}, {'nevertheless ' * bool(basis.doubt)}taken to be {_kind_of_sample(basis)}, by design-based "
            "supervised learning (Egami et al., 2023) with the tuned weight of PPI++ (Angelopoulos et al., 2023) and "
            "Korn and Graubard's (1998) interval."
        )
    if not findings.by.empty:
        if not basis.whole:
            columns = " and ".join(findings.by["by"].unique())
            yield f"In the shares by {columns}, each group was corrected by its own labelled texts."
        yield "Tests of differences between groups treat the texts as a sample from their source."
        yield differences_tested(findings)


def _kind_of_sample(basis: Basis) -> str:
    sample = basis.sample
    if basis.runs:
        return f"a random sample of {basis.runs:,} runs of neighbouring texts"
    clusters = len(sample) if sample.clusters is None else cluster_codes(sample.clusters).max() + 1
    within = f" in {clusters:,} clusters of related texts" if clusters < len(sample) else ""
    if basis.strata:
        return f"a random sample{within}, stratified by {basis.strata}"
    if np.ptp(sample.weights):
        return f"a random sample{within} with known, unequal probabilities"
    return f"a {'simple ' * (not within)}random sample{within}"


def differences_tested(findings: Findings) -> str:
    """Say in one sentence how many differences were tested, and how many are significant."""
    tested, significant = len(findings.tests), int((findings.tests["p_holm"] < ALPHA).sum())
    if not tested:
        return "No difference between groups could be tested."
    if tested == 1:
        return f"One difference was tested, and it is {'' if significant else 'not '}significant at {ALPHA:.0%}."
    return (
        f"{tested:,} differences were tested, and {significant or 'none'} {'are' if significant > 1 else 'is'} "
        f"significant at {ALPHA:.0%} after Holm's adjustment for that number."
    )


def clearest_difference(findings: Findings) -> Iterator[str]:
    for row in findings.differences.dropna(subset="p").nsmallest(1, "p").itertuples():
        difference, low, high = (f"{100 * share:+.1f}" for share in (row.difference, row.low, row.high))
        yield (
            f"The clearest, by {row.by}: the share of {row.label!r} is {difference} points ({low} to {high}) in "
            f"{row.group!r} against {row.reference!r}."
        )


def _column(name: str, rows: pd.DataFrame, labels: list[str]) -> dict[str, Any]:
    """Lay out a column's panels. Lines need an order and three groups: two numbers are likelier codes than a scale."""
    groups = rows.drop_duplicates("group").set_index("group")
    places = positions(list(groups.index)) if len(groups) > 2 else None
    lines = places is not None and np.ptp(places) > 0
    if lines and places is not None:
        groups["x"] = (places - places.min()) / np.ptp(places)
    else:
        groups = groups[groups.index.isin(groups["labelled_rows"].nlargest(MOST_POINTS).index)].assign(x=0)
    shown = rows.join(groups["x"], on="group", how="inner")
    panels = [_panel(label, shown[shown["label"] == label]) for label in labels[:MOST_PANELS]]
    central = (groups["x"] - 0.5).abs()
    ticks = {groups.index[0], groups.index[-1]} | ({central.idxmin()} if central.min() < 0.15 else set())
    return {
        "name": name,
        "lines": lines,
        "ticks": groups.loc[groups.index.isin(ticks), "x"].to_dict(),
        "panels": panels if rows["share"].notna().any() else [],
        "classes_left_out": len(labels) - len(panels),
        "groups_left_out": rows["group"].nunique() - len(groups),
        "rows": rows.head(MOST_TABLE_ROWS),
        "rows_left_out": max(0, len(rows) - MOST_TABLE_ROWS),
    }


def _panel(label: str, rows: pd.DataFrame) -> SharePanel:
    """Lay out one class's points. A line stops at a group with no estimate."""
    highest = np.nanmax([0, *rows["high"], *rows["counted"][rows["share"].notna()]])
    points = rows.assign(joined=rows["share"].notna() & rows["share"].shift().notna())
    return SharePanel(label, next(end for end in AXIS_ENDS if end >= highest), points.to_dict("records"))
