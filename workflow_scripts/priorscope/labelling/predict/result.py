"""What `predict` gives, and how it is saved."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa

from priorscope.common.files import write_text
from priorscope.common.spreadsheets import write_csv
from priorscope.labelling.output import Destination, write_rows
from priorscope.labelling.predict.page import labelling_page
from priorscope.labelling.predict.record import FileRecord, Labelling
from priorscope.stats.findings import Findings


@dataclass(frozen=True)
class Labelled:
    """Without held-out predictions for the labelled rows, it has nothing but the rows and notes."""

    tables: Iterable[pa.Table]  # the file's rows with our columns, a chunk at a time
    count: int
    notes: list[str]
    record: Labelling | None = None
    findings: Findings | None = None
    to_check: pd.DataFrame = field(default_factory=pd.DataFrame)

    def save(self, destination: Destination, command: str = "") -> None:
        """What the user should know is added to the destination's notes."""
        suffix = destination.path.suffix
        destination.write(
            destination.path, lambda path: destination.notes.extend(write_rows(path, self.tables, suffix))
        )
        writers: dict[str, Callable[[Path], object]] = {}
        if self.record and self.findings:
            output = FileRecord(path=str(destination.path), sha256=destination.written[destination.path.name])
            record = self.record.model_copy(update={"command": command, "output": output})
            frames = {"shares": self.findings.shares}
            if not self.findings.by.empty:
                frames |= {"by": self.findings.by, "differences": self.findings.differences}
            writers = {f".{name}.csv": partial(write_csv, frame=frame) for name, frame in frames.items()}
            writers[".html"] = partial(write_text, text=labelling_page(record, self.findings, self.to_check))
        destination.write_companions(writers)
        if writers:
            record.model_copy(update={"written": dict(sorted(destination.written.items()))}).write(
                destination.companion(".json")
            )
        else:
            destination.companion(".json").unlink(missing_ok=True)
