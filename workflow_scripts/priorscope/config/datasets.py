"""The `datasets` section."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, field_validator, model_validator

from priorscope.common.errors import suggest
from priorscope.config.base import Axis, Section, Several, as_list
from priorscope.config.files import DataFile, File
from priorscope.config.hub import HubOrId

SEED_NAME = "data"  # what the draws of `init`'s configs and of the API are seeded from
SPLITS = ("train", "dev", "test")
# What each loader reads from `files`. GoEmotions' ratings may go on in `ratings_2` and so on.
LOADER_FILES = {
    "goemotions": ("ratings_1", *SPLITS, "chains"),
    "mfrc": ("ratings", "splits", "chains"),
    "lewidi": ("train",),
    "convabuse": ("ratings", *SPLITS),
    "brighter": ("ratings", *SPLITS),
}
OPTIONAL_LOADER_FILES = {"lewidi": ("dev", "test", "annotators")}
LABEL_FILES = ("train_labels", "test_labels")
WITHOUT_ANNOTATORS = ("threshold", "first_of_each_text", "split")
WITH_NAMED_ANNOTATORS = ("machines", "attributes", "exact_annotators")
WITHOUT_LOADER: tuple[str, ...] = (
    *SPLITS,
    "text",
    "label",
    "id",
    "annotator",
    "annotator_columns",
    "label_columns",
    "chain",
)
WITHOUT_LOADER += ("cluster", "sampling_probability")


def _template(text: str) -> str:
    if text.count("{text}") != 1 or text.count("{label}") != 1 or text.index("{label}") < text.index("{text}"):
        raise ValueError("a template needs {text} once and, after it, {label} once.")
    if "{chain}" in text:
        raise ValueError("leave {chain} out: with `prompting: [cot]`, a line of reasoning is added before the label.")
    return text


TemplateText = Annotated[str, AfterValidator(_template)]


def distinct_words(labels: Mapping[str, list[str]] | None) -> Mapping[str, list[str]] | None:
    words = [word.strip() for group in (labels or {}).values() for word in group]
    if len(set(words)) < len(words) or not all(words) or any("\n" in word for word in words):
        raise ValueError("each label word must be one line, not blank, and belong to one label.")
    return labels


class NamedTemplate(Section):
    template: TemplateText
    instruction: str | None = None


class DatasetWording(Section):
    """The keys that make prompts from rows. Changing them rereads no file."""

    instruction: str | None = None
    """Opens the prompt. `{labels}`, `{labels_or}` and `{labels_and}` list the words. The annotator study has a
    default."""
    template: TemplateText = "Input: {text}\nLabel: {label}"
    """One demonstration. Any other `{word}` stays as it is, with a warning."""
    separator: str = "\n\n"
    """Follows the instruction and each demonstration."""
    templates: dict[str, NamedTemplate] = Field(default_factory=dict)
    """Name: `{template, instruction}`, for an experiment's `templates`."""


class DatasetDescription(Section):
    """The keys that only figures, tables and the report read."""

    title: str = ""
    """Its name in figures and printed tables."""
    category: str = "Other"
    """Datasets are averaged by it."""
    metric: Literal["jaccard", "micro_f1", "macro_f1"] = "micro_f1"
    """The annotator study's headline for generated answers; or `jaccard`, `macro_f1`. On single labels the default
    means kappa."""
    citation: str = ""
    """For the report."""
    licence: str = ""
    """For the report."""
    notice: str = ""
    """Printed on every figure and table drawn from it."""


class DatasetSource(Section):
    """The keys that make rows from files."""

    train: Several[File] = Field(default_factory=list)
    """A file, or a list of them. Required without `hub` or a `loader`."""
    dev: Several[File] = Field(default_factory=list)
    """Evaluated along with `test`. Demux stops early on the dev texts that are not."""
    test: Several[File] = Field(default_factory=list)
    """Without it or `dev`, `train` is split."""
    hub: HubOrId = None
    """In place of `train` and `test`: a Hugging Face dataset's id or folder, or [its keys](#hub). It takes no key from
    a built-in dataset of the same name."""
    reviewed: Several[File] = Field(default_factory=list)
    """Files of rows that were picked for checking, such as part of what `predict` wrote. `predict` learns its labels
    from them too, but no score or estimate."""
    files: dict[str, File] = Field(default_factory=dict)
    """Further files, by name: `train_labels` and `test_labels`, with a label per line, or those that a `loader` reads,
    as in the package's catalogue. `lewidi` needs only `train`, and also reads `annotators`, the task's file of
    demographics."""
    loader: Literal["goemotions", "mfrc", "lewidi", "convabuse", "brighter"] | None = None
    """The layout of a built-in annotator corpus: `goemotions`, `mfrc`, `lewidi`, `convabuse` or `brighter`."""

    text: str = "{text}"
    """A format over columns. `{{` is a brace."""
    label: str = "label"
    """The label column."""
    labels: dict[str, Axis[str]] | None = None
    """Value in the file: word or words (the first is shown, all are summed), or a list of values. Unset takes the
    file's."""
    id: str | None = None
    """The column that becomes `example_id`."""
    annotator: str | None = None
    """The annotator column."""
    annotator_columns: list[str] = Field(default_factory=list)
    """Or a column per annotator."""
    label_columns: list[str] = Field(default_factory=list)
    """A 0/1 column per label. Implies `multilabel`."""
    chain: str | None = None
    """The training file's column of reasoning chains."""
    multilabel: bool = False
    """A label cell is a set. Without annotators, the sets are those of the one annotator `aggregate`."""
    ordinal: bool = False
    """The labels are ordered, as `labels` lists them. Numbers need no list."""
    machines: Several[str] = Field(default_factory=list)
    """Annotators that are models: judged against the people, and in no vote."""
    attributes: list[str] | dict[str, dict[str, str]] = Field(default_factory=list)
    """Columns that describe the annotator, such as a side or a country; or the values, as `{side: {ann: left, bob:
    right}}`."""
    exact_annotators: bool = False
    """Annotators whose names differ only in case are different people."""
    conflicts: Literal["error", "first", "union"] = "error"
    """Of an annotator's different labels for one text, `first` keeps the first, and `union` joins them into one set."""

    replace: list[tuple[str, str]] = Field(default_factory=list)
    """Pairs of old and new text, applied in order."""
    threshold: float | None = None
    """The label is a number: 1 from here up, else 0. Not with annotators."""
    drop_labels: Several[str] = Field(default_factory=list)
    """Leave out rows with these labels, such as `[NA, ""]` for R's missing value and an empty cell."""
    until_last_label: bool = False
    """Leave out each file's rows after the last filled label cell. For a half-coded sheet in which an empty cell is a
    class or the empty set."""
    max_characters: PositiveInt | None = None
    """A run leaves out longer texts. `predict` keeps their labels and learns from them, but none is a demonstration,
    and the language model reads only their start and end."""
    first_of_each_text: bool = False
    """Leave out repeats within a split. Not with annotators."""
    blank_texts: Literal["error", "drop", "keep"] = "error"
    """Or `drop`, or `keep`."""
    split: Literal["grouped", "stratified"] = "grouped"
    """Keeps equal texts together; `stratified`, without annotators, is the first paper's split."""
    test_fraction: float = Field(default=0.2, gt=0, lt=1)
    """The share of `train` that is held out, if it is split."""

    cluster: str | None = None
    """The column of rows that belong together, such as a document."""
    near_copies: Literal["group", "warn", "ignore"] = "group"
    """Texts that nearly repeat each other count as one. `warn` and `ignore` keep a published split as it is; the
    built-in datasets have `ignore`."""
    sampling_probability: str | None = None
    """The column with each labelled row's chance of having been picked."""
    seed_name: str | None = None
    """What random draws are seeded from, in place of the dataset's name. `init` writes `data`, which the API uses
    too."""

    @field_validator("labels", mode="before")
    @classmethod
    def _words(cls, labels: Any) -> Any:
        if not isinstance(labels, list):
            return labels
        if not all(isinstance(value, str | int) for value in labels) or len(set(labels)) < len(labels):
            raise ValueError("a list of labels must hold distinct words.")
        return {value: [value] for value in labels}

    _distinct_words = field_validator("labels")(distinct_words)

    @field_validator("labels")
    @classmethod
    def _words_are_not_fields(cls, labels: dict[str, list[str]] | None) -> dict[str, list[str]] | None:
        for value, words in (labels or {}).items():
            if field := next((word for word in words if word != value and re.search(r"\{\w+\}", word)), None):
                raise ValueError(
                    f"{field!r} is not filled in, since a label's words are the same for every row. "
                    "Put each row's options into `text`, and name them with words such as A and B."
                )
        return labels

    @field_validator("attributes", mode="before")
    @classmethod
    def _columns_or_values(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return as_list(given)
        if not all(isinstance(values, Mapping) for values in given.values()):
            raise ValueError("give a list of columns, or each annotator's value, as in `{side: {ann: left}}`.")
        return given

    @model_validator(mode="before")
    @classmethod
    def _ticks_are_sets(cls, given: Any) -> Any:
        ticks = given.get("label_columns") if isinstance(given, Mapping) else None
        return {"multilabel": True, **given} if ticks and isinstance(ticks, list) else given

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.hub:
            self._refuse(("train", "test", "loader", "files"), "cannot stand beside `hub`, which names its own splits.")
        elif not self.train and not self.loader:
            raise ValueError("`train` is required, or else `hub`.")
        if self.annotator_columns and (self.annotator or self.label_columns):
            raise ValueError("`annotator_columns` cannot be combined with `annotator` or `label_columns`.")
        if self.has_annotators:
            self._refuse(WITHOUT_ANNOTATORS, "does not apply to a dataset with annotators or label sets.")
        else:
            self._refuse(("chain", "conflicts"), "needs `annotator` or `annotator_columns`.")
        if not (self.annotator or self.annotator_columns or self.loader):
            self._refuse(WITH_NAMED_ANNOTATORS, "needs `annotator` or `annotator_columns`.")
        if self.attribute_columns and not self.annotator:
            raise ValueError("`attributes` can name columns only with `annotator`. State them: `{side: {ann: left}}`.")
        if self.label_columns and not self.has_annotators:
            raise ValueError("`label_columns` needs `annotator`, or `multilabel: true`.")
        if self.label_columns and self.drop_labels:
            raise ValueError("`drop_labels` does not apply to `label_columns`. Use the file's `skip`.")
        if self.conflicts == "union" and not self.multilabel:
            raise ValueError("`conflicts: union` needs `multilabel: true`.")
        if self.ordinal and self.multilabel:
            raise ValueError("`ordinal` does not apply to label sets.")
        if self.loader:
            self._refuse(WITHOUT_LOADER, "does not apply with a `loader`, which reads `files` in its own layout.")
        return self

    @model_validator(mode="after")
    def _known_files(self) -> Self:
        needed = LOADER_FILES[self.loader] if self.loader else ()
        known = (*needed, *OPTIONAL_LOADER_FILES.get(str(self.loader), ())) if self.has_annotators else LABEL_FILES
        for name in self.files:
            if re.sub(r"_\d+$", "_1", name) not in known:
                raise ValueError(f"nothing reads {name!r} in `files`. {suggest(name, known) if known else ''}".strip())
        if missing := [name for name in needed if name not in self.files]:
            raise ValueError(f"the loader {self.loader!r} needs `files` with {', '.join(missing)}.")
        return self

    def _refuse(self, keys: tuple[str, ...], problem: str) -> None:
        for key in keys:
            if getattr(self, key) != type(self).model_fields[key].get_default(call_default_factory=True):
                raise ValueError(f"`{key}` {problem}")

    @property
    def has_annotators(self) -> bool:
        """Label sets with no annotator column count too: they are those of the one annotator `aggregate`."""
        return bool(self.annotator or self.annotator_columns or self.loader or self.multilabel)

    @property
    def has_attributes(self) -> bool:
        """LeWiDi's files may describe their annotators themselves."""
        return bool(self.attributes) or self.loader == "lewidi"

    @property
    def has_evaluation_files(self) -> bool:
        return bool(self.dev or self.test or self.files.keys() & {"dev", "test", "splits"})

    @property
    def attribute_columns(self) -> list[str]:
        return self.attributes if isinstance(self.attributes, list) else []

    def all_files(self) -> Iterator[DataFile]:
        if self.hub:
            yield self.hub.saved()
        yield from (*self.train, *self.dev, *self.test, *self.reviewed, *self.files.values())


class Dataset(DatasetDescription, DatasetWording, DatasetSource):
    groups: list[Axis[str]] = Field(default_factory=list)
    """Its usual groups of annotators."""

    @model_validator(mode="after")
    def _annotator_keys(self) -> Self:
        if not self.has_annotators:
            self._refuse(("groups", "metric"), "needs `annotator` or `annotator_columns`.")
        return self


BUILT_IN_TEMPLATES = {
    "plain": "Input: {text}\nLabel: {label}",
    "question": "Q: {text}\nA: {label}",
    "bare": "{text}\nCategory: {label}",
}
