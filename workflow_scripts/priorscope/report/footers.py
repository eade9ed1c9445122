"""The footer of an experiment's metrics file."""

from pydantic import Field

from priorscope.common.records import Details, Record


class ReportedDataset(Record):
    labels: dict[str, list[str]]
    files: dict[str, str]
    prompt: str = ""  # an experiment with no model has none
    is_priors_prompt: bool = False


class NotesFooter(Record):
    notes: list[str]


class MetricsFooter(NotesFooter):
    """All that figures and the report need from earlier steps, so that they read no file from before the metrics."""

    models: dict[str, Details]
    datasets: dict[str, ReportedDataset]
    off_label: list[str] = Field(default_factory=list)  # those notes that say that a model missed the labels
    # By model, the settings in which the labels get almost no probability. Models without any are left out.
    unlikely: dict[str, list[str]] = Field(default_factory=dict)
