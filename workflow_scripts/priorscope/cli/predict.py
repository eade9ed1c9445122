"""`priorscope predict`: label a file, and say how far to trust the labels."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from priorscope.cli import as_flags
from priorscope.common.errors import listing
from priorscope.labelling.output import Destination
from priorscope.labelling.pages import clearest_difference, differences_tested, what_shares_rest_on
from priorscope.labelling.predict.pipeline import labelled_file
from priorscope.labelling.predict.record import Labelling
from priorscope.labelling.predict.result import Labelled
from priorscope.workflow.project import input_files, read_plan


def run(file: Path, out: Path | None, configs: list[Path], **flags: Any) -> None:
    plan = read_plan(configs)
    out = out or file.with_name(f"{file.stem}-labelled.csv")
    destination = Destination(out, [file, *configs, *input_files(plan)])
    with labelled_file(plan, str(file), flags, print, for_workbook=out.suffix == ".xlsx") as labelled:
        command = _repeating_command(labelled.record, file, out, configs, flags) if labelled.record else ""
        labelled.save(destination, command)
    work, *notes = labelled.notes
    print(f"Wrote {labelled.count:,} rows to {out}. {work}", *destination.notes, *notes, sep="\n")
    for line in _summary(labelled, destination):
        print(line)


def _repeating_command(record: Labelling, file: Path, out: Path, configs: list[Path], flags: dict[str, Any]) -> str:
    """Return the command with every choice spelt out, so that it does not depend on which setting is best by then."""
    given = {key: value for key, value in flags.items() if value is not None}
    spelt = {"out": out, "configfile": configs} | record.setting | given
    spelt |= {"coverage": record.coverage}
    if not record.prompt:
        del spelt["model"]
    return shlex.join(["priorscope", "predict", str(file), *as_flags(spelt)])


def _summary(labelled: Labelled, destination: Destination) -> Iterator[str]:
    record, findings = labelled.record, labelled.findings
    if not (record and findings):
        return
    yield from (f"Warning: {warning}" for warning in record.warnings)
    yield record.gist
    if record.learns and record.labelled_rows > record.training_rows + record.demonstrations:
        yield record.use_of_labels
    largest = findings.shares.dropna(subset="share").sort_values("share", ascending=False, kind="stable")
    shares = [f"{row.label} {row.share:.1%} ({row.low:.1%} to {row.high:.1%})" for row in largest.itertuples()]
    if shares:
        yield f"Shares: {listing(shares, 6)}"
    yield what_shares_rest_on(findings)
    files = [".shares.csv", ".json"]
    if not findings.by.empty:
        yield differences_tested(findings)
        yield from clearest_difference(findings)
        files[1:1] = [".by.csv", ".differences.csv"]
    page, *others, last = map(destination.companion, [".html", *files])
    yield f"Open {page} for the rows to check and more. See also {', '.join(map(str, others))} and {last}."
