"""A dataset's file: where it is, and how to read it."""

import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from priorscope.common.files import digest, file_name
from priorscope.config.base import Section, Several

LOCATIONS = ("path", "url", "hub", "package", "bundled")
PACKAGE = Path(__file__).parents[1]
# Where the Snakefile is: inside an installed wheel, or at the top of a checkout.
WORKFLOW = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]

Format = Literal["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "sav", "dta", "fasttext", "lines", "staicc"]


class InMemory(str):
    """A data frame's rows, in place of a file's `path`. The string is what messages call them."""

    table: Any  # pyarrow's


def as_file(value: Any) -> Any:
    if isinstance(value, str):
        return {"url" if value.startswith(("http://", "https://")) else "path": value}
    return value


class DataFile(Section):
    """Where a file is, and how to read it. A path or an address may stand in place of these keys."""

    path: str | None = None
    """A local file."""
    url: str | None = None
    """An address."""
    hub: str | None = None
    """A Hugging Face dataset repository."""
    package: str | None = Field(default=None, pattern=r"^\w[\w.-]*==[\w.]+$")
    """A wheel, as `name==version`. It is downloaded with pip, never installed."""
    bundled: str | None = None
    """A file inside priorscope."""
    file: str | None = None
    """The path within it."""
    revision: str = "main"
    """Its revision."""
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}$")
    """Checked after a download."""
    member: str | None = None
    """The file within a zip or tar archive."""
    format: Format | None = None
    """`csv`, `tsv`, `jsonl`, `json`, `parquet`, `xlsx`, `sav`, `dta`, `fasttext`, `lines` or `staicc`. Unset goes by
    suffix."""
    encoding: str | None = None
    """Unset is detected from the whole file, by chardet."""
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    """Unset is detected, and spaces after it are skipped."""
    quoting: Literal["csv", "backslash", "none"] | None = None
    """`csv` takes off the quotes around a cell; `backslash` also reads a quote after a backslash as text, as R writes
    it; `none` keeps every quote. Unset is `csv`, or for tabs and R's tables whichever fits the whole file."""
    columns: list[str] | None = None
    """The column names of a file with no header."""
    header_rows: int = Field(default=1, ge=1, le=100)
    """The header, and the rows under it that are not data."""
    subheadings: bool = False
    """The second header row names the columns under one heading, as `heading: subheading`."""
    row_names: bool = False
    """The header has no cell for the first column, as in R's `write.table`."""
    pad_rows: bool = False
    """Rows may end without their last, empty cells."""
    pattern: str = "(?P<text>.*)"
    """For `lines`: a regular expression whose groups are the columns."""
    sheet: str | None = None
    """For a workbook."""
    orient: Literal["index", "columns", "split"] | None = None
    """For JSON that is keyed by id (`index`) or by column (`columns`), or in pandas's `split` layout."""
    rename: dict[str, str] = Field(default_factory=dict)
    """Column in the file: the name to use."""
    fill_down: Several[str] = Field(default_factory=list)
    """Columns in which an empty cell takes the value above it."""
    gather: dict[str, list[str] | dict[str, str]] = Field(default_factory=dict)
    """New column: the columns whose filled cells make its labels; or, as `{column: label}`, the label that a mark in
    each stands for."""
    responses: dict[str, str] = Field(default_factory=dict)
    """New column: a column or JMESPath expression that gives a list. A record becomes a row per member."""
    fields: dict[str, str] = Field(default_factory=dict)
    """New column: a JMESPath expression over the row."""
    only: dict[str, str] = Field(default_factory=dict)
    """Column: value. Other rows are left out."""
    skip: dict[str, Several[str]] = Field(default_factory=dict)
    """Column: values. Rows that have one are left out."""
    label_separator: str | None = Field(default=None, min_length=1)
    """Between the labels of a set. Unset is a comma, a semicolon or a vertical bar."""
    recode: dict[str, str] = Field(default_factory=dict)
    """Label in the file, alone or in a set: the value to use. `""` makes an empty cell a class."""
    unescape_formulas: bool | None = None
    """Take off the apostrophe that priorscope's CSV files put before `=`, `+`, `-` and `@`. Unset is `true` for
    `reviewed` files only."""
    replaces: str | None = None
    """The catalogue address that it stands in for. Set for you, and reported."""

    @field_validator("path", mode="wrap")
    @classmethod
    def _keeps_its_rows(cls, path: object, as_text: Callable[[object], str | None]) -> str | None:
        return path if isinstance(path, InMemory) else as_text(path)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            b"text".decode(encoding or "utf-8", "replace")
        except (LookupError, ValueError):
            raise ValueError(f"{encoding!r} is not an encoding. Examples are utf-8, cp1252 and gb18030.") from None
        return encoding

    @field_validator("delimiter")
    @classmethod
    def _usable_delimiter(cls, delimiter: str | None) -> str | None:
        if delimiter in ('"', "\n", "\r"):
            raise ValueError("a quote or a line break cannot separate cells.")
        return delimiter

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"this is not a regular expression: {error}.") from None
        return pattern

    @model_validator(mode="after")
    def _one_location(self) -> Self:
        if sum(getattr(self, key) is not None for key in LOCATIONS) != 1:
            raise ValueError("a file needs exactly one of `path`, `url`, `hub` and `package`.")
        if (self.hub is None) != (self.file is None):
            raise ValueError("`hub` and `file` go together.")
        if self.subheadings and self.header_rows < 2:
            raise ValueError("`subheadings` needs `header_rows` of 2 or more.")
        return self

    @property
    def address(self) -> str:
        if self.hub:
            return f"https://huggingface.co/datasets/{self.hub}/resolve/{self.revision}/{self.file}"
        return self.path or self.url or self.package or f"priorscope/{self.bundled}"

    @property
    def download_name(self) -> str | None:
        """Where a remote file goes under the downloads folder."""
        if self.path or self.bundled:
            return None
        name = "package.whl" if self.package else PurePosixPath(self.address.partition("?")[0]).name
        return f"{self.sha256[:16] if self.sha256 else digest(self.address)}/{file_name(name)}"

    def local_path(self, cache_dir: str) -> Path:
        if self.download_name:
            return Path(cache_dir, "downloads", self.download_name).expanduser()
        return Path(self.path).expanduser() if self.path else PACKAGE / str(self.bundled)


File = Annotated[DataFile, BeforeValidator(as_file)]
