"""`priorscope estimate`: findings from any model's labels, corrected by a person's."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from priorscope.cli import as_flags
from priorscope.cli.asking import answered
from priorscope.common.errors import listing
from priorscope.labelling.estimate.estimates import estimate
from priorscope.labelling.estimate.result import Estimates, destination_of
from priorscope.labelling.pages import clearest_difference, differences_tested

MOST_LINES = 12  # of a table in the terminal


def run(file: Path, out: Path | None, **flags: Any) -> None:
    def attempt(options: dict[str, Any]) -> Estimates:
        return estimate(file, **{key: options[key] for key in flags if options[key] is not None})

    name = out or file.with_name(f"{file.stem}-estimates")
    destination = destination_of(name, [file, *filter(None, [flags["labelled"]])])
    result, options = answered("estimate", {"file": file, "out": out, **flags}, attempt)
    spelt = as_flags({key: options[key] for key in flags if options[key] is not None} | {"out": name})
    page, *others = result.write(destination, shlex.join(["priorscope", "estimate", str(file), *spelt]))
    print(*_summary(result), *destination.notes, f"Open {page}. See also {listing(others)}.", sep="\n")


def _summary(result: Estimates) -> Iterator[str]:
    record = result.record
    yield from (f"Note: {warning}" for warning in result.warnings)
    shift = " under --assume shift" * (record.assume == "shift")
    labelled = f"{len(result.findings.basis.sample):,} labelled ones{shift}"
    shares = result.shares.dropna(subset="share").sort_values("share", ascending=False, kind="stable")
    lines = [
        f"{row.label}: {row.share:.1%} ({row.low:.1%} to {row.high:.1%}); counting the labels gives {row.counted:.1%}"
        for row in shares.itertuples()
    ]
    if record.assume:
        yield f"Shares of {record.rows:,} rows, corrected by {labelled}, with 95% intervals:"
        yield from _first(lines)
    if len(result.by):
        yield differences_tested(result.findings)
        yield from clearest_difference(result.findings)
    if len(result.regression):
        yield f"Coefficients of the {record.family} regression, with {record.positive!r} as 1:"
        terms = result.regression.dropna(subset="estimate").itertuples()
        yield from _first([f"{row.term}: {row.estimate:.3g} ({row.low:.3g} to {row.high:.3g})" for row in terms])


def _first(lines: list[str]) -> list[str]:
    rest = [f"and {len(lines) - MOST_LINES:,} more"] if len(lines) > MOST_LINES else []
    return [f"  {line}" for line in [*lines[:MOST_LINES], *rest] or ["no estimate"]]
