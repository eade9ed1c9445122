"""Whether a result is current: made by a job that finished, from today's settings, files and code.

The workflow and the commands both ask here. Snakemake's own records would not do: they count a failed job's inputs and
parameters as done, so nothing would ask for that job again, and they are lost with `.snakemake/`.
"""

import os
import time
from functools import cached_property
from pathlib import Path

from priorscope.common.files import to_json
from priorscope.config.plan import Plan
from priorscope.workflow.layout import Layout
from priorscope.workflow.lock import RUN_FOLDER
from priorscope.workflow.origin import RESULTS, Origin, code_digests, origin_path, read_origin
from priorscope.workflow.settings import values_of

STAMPS = RUN_FOLDER / "stamps"


class Currency:
    """The answers for one config at one moment. Make another once jobs have run."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._digests: dict[Path, str | None] = {}

    def is_current(self, result: Path) -> bool:
        """Whether the result and all that it was made from are up to date. The file itself may have been deleted."""
        return self._digest(result) is not None

    def is_finished(self, experiment: str) -> bool:
        """Whether all of an experiment's metrics files are there, and current."""
        results = Layout(self.plan).results_of(experiment).values()
        return all(path.exists() and self.is_current(path) for path in results)

    def holds(self, origin: Origin) -> bool:
        """Whether a job that started now would have this origin."""
        try:
            settings = values_of(origin.settings, self.plan, origin.names)
        except (KeyError, AttributeError):  # the config no longer has such a model, dataset or study
            return False
        return (
            to_json(settings) == to_json(origin.settings)  # as text, since the order of `labels` counts
            and origin.code.items() <= self._code.items()
            and all(self._digest(Path(path)) == digest for path, digest in origin.inputs.items())
        )

    def stamp(self, result: Path) -> Path:
        """Return a file that is newer than the result unless that is current. As an input, it reruns the job."""
        # In a folder of its own, because Snakemake lists a folder once and would miss the stamps that come later.
        stamp = STAMPS / result.relative_to(RESULTS).with_suffix("") / "stamp"
        stamp.parent.mkdir(parents=True, exist_ok=True)
        if not self.is_current(result):
            stamp.write_text(f"{time.time_ns()}\n")  # new contents too, since Snakemake compares checksums
        elif not stamp.exists() or stamp.stat().st_mtime:
            stamp.touch()
            os.utime(stamp, (0, 0))
        return stamp

    def _digest(self, result: Path) -> str | None:
        """Return the digest of the result's origin, or None if it is not current."""
        if (path := origin_path(result)) not in self._digests:
            origin = read_origin(path)
            self._digests[path] = origin.digest if origin and origin.finished and self.holds(origin) else None
        return self._digests[path]

    @cached_property
    def _code(self) -> dict[str, str]:
        return code_digests()
