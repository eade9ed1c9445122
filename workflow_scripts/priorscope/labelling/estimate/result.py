"""What `estimate` gives: its tables, its page and methods paragraph, and how they are saved."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from priorscope.common.errors import PriorscopeError
from priorscope.common.files import write_json
from priorscope.common.pages import render_page
from priorscope.common.records import Record
from priorscope.common.tables import as_records
from priorscope.labelling.estimate.formula import REGRESSION_COLUMNS
from priorscope.labelling.output import SUFFIXES, Destination
from priorscope.labelling.pages import (
    ONE_CODER,
    framed,
    groups_section,
    how_shares_were_estimated,
    what_shares_rest_on,
    what_was_labelled,
    what_was_reviewed,
)
from priorscope.stats.findings import Findings


class EstimateRecord(Record):
    """`X.json`, but for the tables."""

    priorscope: str  # its version. It comes first, and so marks the file as ours
    command: str = ""
    inputs: dict[str, str]  # each file's sha256
    human: str
    machine: str | None  # None where the predictions are the probabilities that `predict` wrote
    model: str | None
    assume: str | None  # what the figures assume of the labelled rows. None if they allow no figure
    multilabel: bool
    cluster: str | None
    sampling_probability: str | None
    recode: dict[str, str]
    formula: str | None
    family: str | None
    positive: str | None
    rows: int
    rows_without_model_label: int
    labelled_rows: int
    labelled_clusters: int
    reviewed_rows: int
    agreement: float  # the weighted share of the labelled rows to which the model gives the person's label
    warnings: list[str]


@dataclass(frozen=True, repr=False)
class Estimates:
    """What `estimate` gives. `shares`, `by`, `differences` and `regression` have the columns of the command's files."""

    record: EstimateRecord
    findings: Findings
    full_regression: pd.DataFrame

    @property
    def shares(self) -> pd.DataFrame:
        return self.findings.shares

    @property
    def by(self) -> pd.DataFrame:
        return self.findings.by

    @property
    def differences(self) -> pd.DataFrame:
        return self.findings.differences

    @property
    def regression(self) -> pd.DataFrame:
        return self.full_regression[REGRESSION_COLUMNS]

    @property
    def warnings(self) -> list[str]:
        return self.record.warnings

    @property
    def methods(self) -> str:
        """A paragraph for a paper's methods section."""
        return " ".join(_methods(self.record, self.findings, not self.regression.empty))

    def _repr_html_(self) -> str:
        return framed(self.page())

    def save(self, out: str | Path) -> list[Path]:
        """Write the command's files, whose names start with `out`. Returns their paths."""
        return self.write(destination_of(Path(out), map(Path, self.record.inputs)))

    def write(self, destination: Destination, command: str = "") -> list[Path]:
        """Write the files, and return their paths, the page's first."""
        result = replace(self, record=self.record.model_copy(update={"command": command}))
        found, tables = self.findings, self.findings.tables | {"regression": self.regression}
        paths = destination.write_companions(result.page(destination), tables)
        full = (found.full_shares, found.full_by, found.full_differences, self.full_regression)
        figures = {name: as_records(table) for name, table in zip(tables, full, strict=True)}
        record = result.record.model_dump() | figures | {"methods": self.methods, "written": destination.written}
        write_json(destination.companion(".json"), record)
        return [*paths, destination.companion(".json")]

    def page(self, destination: Destination | None = None) -> str:
        return render_page(
            "labelling/estimate/page.html",
            title=f"Estimates for {next(iter(self.record.inputs), 'a data frame')}",
            record=self.record,
            shares=self.findings.full_shares.sort_values("share", ascending=False, kind="stable"),
            groups=groups_section(self.findings, destination),
            regression=self.full_regression,
            holds_if=what_shares_rest_on(self.findings),
            methods=self.methods,
        )


def destination_of(out: Path, inputs: Iterable[Path]) -> Destination:
    """Return the destination for files whose names start with `out`, unless `predict` has written such files."""
    stem = out.with_suffix("") if out.suffix in (".csv", ".html", ".json") else out
    if stem.name in ("", ".."):
        raise PriorscopeError("--out is the start of the files' names, such as results/posts.")
    destination = Destination(stem.with_name(f"{stem.name}.csv"), inputs, companions_only=True)
    if any(name == f"{stem.name}{suffix}" for name in destination.written for suffix in SUFFIXES):
        raise PriorscopeError(f"{destination.companion('.html')} belongs to a file of `predict`. Choose another --out.")
    return destination


def _methods(record: EstimateRecord, findings: Findings, has_regression: bool) -> Iterator[str]:
    labels, model = findings.shares["label"], record.model or "[the model and its revision]"
    yield what_was_labelled(record.rows, labels, record.multilabel, model)
    if blank := record.rows_without_model_label:
        treatment = "counted as the empty set" if record.multilabel else "given a prediction that favours no class"
        yield f"The model gave no label to {blank:,} of the texts. Such texts were kept, and {treatment}."
    clustered = f" (clustered by {record.cluster})" if record.cluster else ""
    same = f"the same {'labels' if record.multilabel else 'label'} to {record.agreement:.1%} of those"
    weighting = ", weighted by the inverse of their sampling probabilities" if record.sampling_probability else ""
    yield f"People labelled {record.labelled_rows:,} of the texts{clustered}, and the model gave {same}{weighting}."
    yield ONE_CODER
    if record.reviewed_rows:
        yield what_was_reviewed(record.reviewed_rows)
    yield from how_shares_were_estimated(findings)
    if has_regression:
        over_clusters = " over clusters" if record.cluster or findings.basis.runs else ""
        yield (
            f"The {record.family} regression ({record.formula}, with the class '{record.positive}' coded as 1) solves "
            f"the corrected estimating equations, and has sandwich standard errors{over_clusters}."
        )
    yield f"The software was priorscope {record.priorscope}."
