"""`priorscope sample`: draw the rows to label first."""

import shlex
from pathlib import Path

from priorscope.common.errors import PriorscopeError
from priorscope.labelling.estimate.coding_sheet import write_sample


def run(
    file: Path,
    out: Path,
    n: int,
    by: list[str] | None,
    labels: list[str] | None,
    text: str | None,
    seed: int,
    **file_keys: str | None,
) -> None:
    if n < 1:
        raise PriorscopeError("-n must be 1 or more.")
    names = labels[0].split(",") if labels and len(labels) == 1 else labels or []
    classes = list(dict.fromkeys(filter(None, map(str.strip, names))))
    stated = {key: value for key, value in file_keys.items() if value}
    print(*write_sample(file, out, n, by or [], classes, text, seed, **stated), sep="\n")
    source, sheet = shlex.quote(str(file)), shlex.quote(str(out))
    print(
        f"Next: priorscope init {sheet}",
        f"Or, if the file has a model's labels: priorscope estimate {source} --labelled {sheet} --machine COLUMN",
        sep="\n",
    )
