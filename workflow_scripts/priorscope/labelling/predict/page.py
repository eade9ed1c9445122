"""`X.html`: one page on a labelled file, for people."""

import pandas as pd

from priorscope.common.pages import render_page
from priorscope.labelling.output import Destination
from priorscope.labelling.pages import groups_section, what_shares_rest_on
from priorscope.labelling.predict.methods import methods_paragraph
from priorscope.labelling.predict.record import Labelling
from priorscope.stats.findings import Findings
from priorscope.stats.quality import ExpectedAgreement

ROWS_TO_CHECK = 25
MOST_CLASSES_IN_MATRIX = 12  # with more, the commonest confusions are listed
MOST_LISTED = 20  # confusions, or annotators


def labelling_page(
    record: Labelling, findings: Findings, to_check: pd.DataFrame, destination: Destination | None = None
) -> str:
    labels, shares = list(record.labels), findings.full_shares
    confusions = [
        (count, labels[true], labels[predicted])
        for true, counts in enumerate(record.expected.confusion)
        for predicted, count in enumerate(counts)
        if count and true != predicted
    ]
    if record.scale != "ordinal":
        shares = shares.sort_values("share", ascending=False, kind="stable")
    return render_page(
        "labelling/predict/page.html",
        record=record,
        title=record.output.path if record.output else "Labelled texts",
        by_kappa=isinstance(record.expected, ExpectedAgreement),
        shares=shares,
        largest=max([0.01, *shares["high"].dropna()]),
        groups=groups_section(findings, destination),
        labels=labels,
        has_matrix=len(labels) <= MOST_CLASSES_IN_MATRIX and record.scale != "sets",
        without_label=_without_label(record),
        confusions=sorted(confusions, reverse=True)[:MOST_LISTED],
        most_listed=MOST_LISTED,
        rows=to_check,
        holds_if=what_shares_rest_on(findings),
        methods_paragraph=methods_paragraph(record, findings),
    )


def _without_label(record: Labelling) -> list[float]:
    """Count each class's tested rows that got no label. The list is empty if there are none."""
    pairs = zip(record.expected.classes, record.expected.confusion, strict=False)
    rows = [abs(round(each.rows - sum(counts), 6)) for each, counts in pairs]
    return rows if any(rows) and record.scale != "sets" else []
