"""What `predict` gives, and how it is saved."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd
import pyarrow as pa

from priorscope.labelling.output import Destination, write_rows
from priorscope.labelling.predict.page import labelling_page
from priorscope.labelling.predict.record import FileRecord, Labelling
from priorscope.stats.findings import Findings


@dataclass(frozen=True)
class Labelled:
    """A labelled file. Without held-out predictions for the labelled rows, it has nothing but the rows and notes."""

    tables: Iterable[pa.Table]  # the file's rows with our columns, a chunk at a time
    count: int
    notes: list[str]
    record: Labelling | None = None
    findings: Findings | None = None
    to_check: pd.DataFrame = field(default_factory=pd.DataFrame)

    def save(self, destination: Destination, command: str = "") -> None:
        """Write the rows and the files beside them. What the user should know is added to the destination's notes."""
        out = destination.path
        destination.write(out, lambda path: destination.notes.extend(write_rows(path, self.tables, out.suffix)))
        if not (self.record and self.findings):
            destination.write_companions(None, {})
            destination.companion(".json").unlink(missing_ok=True)
            return
        output = FileRecord(path=str(out), sha256=destination.written[out.name])
        record = self.record.model_copy(update={"command": command, "output": output})
        page = labelling_page(record, self.findings, self.to_check, destination)
        destination.write_companions(page, self.findings.tables)
        written = dict(sorted(destination.written.items()))
        record.model_copy(update={"written": written}).write(destination.companion(".json"))
