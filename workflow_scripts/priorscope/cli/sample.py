"""`priorscope sample`: draw the rows to label first."""

import shlex
from typing import Any

from priorscope.cli.asking import answered
from priorscope.common.errors import PriorscopeError
from priorscope.labelling.estimate.coding_sheet import find_texts, write_sample


def run(**options: Any) -> None:
    file, out, labels = options["file"], options["out"], options["labels"]
    if options["n"] < 1:
        raise PriorscopeError("-n must be 1 or more.")
    names = labels[0].split(",") if labels and len(labels) == 1 else labels or []
    classes = list(dict.fromkeys(filter(None, map(str.strip, names))))
    reading = ("text", "sheet", "encoding", "delimiter")
    found, _ = answered("sample", options, lambda given: find_texts(file, **{key: given[key] for key in reading}))
    print(*write_sample(out, options["n"], options["by"] or [], classes, *found, options["seed"]), sep="\n")
    source, sheet = shlex.quote(str(file)), shlex.quote(str(out))
    print(
        f"Next: priorscope init {sheet}",
        f"Or, if the file has a model's labels: priorscope estimate {source} --labelled {sheet} --machine COLUMN",
        sep="\n",
    )
