"""What a column's name and its cells say about it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import pandas as pd

from priorscope.common.errors import PriorscopeError, suggest
from priorscope.data.exports import Export, Role
from priorscope.data.files.grids import SUBHEADING_MARK
from priorscope.data.label_sets import JOINER, TICK_SIGNS, TICKED, UNTICKED, likely_separator, members
from priorscope.data.names import MISSING_MARKS, bare_name, match_names, name_key
from priorscope.data.sample_design import SAMPLE_COLUMNS
from priorscope.data.sanity import nearly_all_distinct

PERSON = r"(annotator|rater|coder|worker|labell?er|judge)"
NAMES = {
    "text": r"text|sentence|review|tweet|comment|post|message|content|body",
    "label": r"(gold[ _-]?)?labels?|class|category|sentiment|target|annotation|rating|tags?|y",
    "annotator": PERSON + r"[ _-]?(id|name)?",
    "id": r"((text|item|instance|example|post|tweet|comment|doc)[ _-]?)?id",
    "chain": r"chain|cot|reasoning|rationale",
    "code": r"codes?|code[ _]?name|coding|themes?|categories",  # less sure than `label`, as it may be a country's
}
FINAL = r"final|gold|consensus|agreed|adjudicat|resol(ved|ution)|reconcil|corrected|revised|majority|truth|master"
MODEL = r"gpt|\b(llms?|claude|gemini|gemma|llama|mistral|mixtral|qwen|deepseek|openai|(ro|de)?berta?)(\b|\d)"
PREDICTED = r"\bpred(icted|ictions?)?\b|\b(model|machine|auto|ai) (labels?|codes?|class|category)\b"
PERHAPS_MODEL = r"\b(model|machine|ai)\b"
HUMAN = r"\b(human|manual|hand|person|expert)\b"
NOT_PROSE = (
    r"(https?://\S+|[-+\d.,:/TZ ]*|[-\dA-Za-z_]*\d[-\dA-Za-z_]*|\{.*\})"  # addresses, numbers, dates, ids and JSON
)
MOST_CLASSES = 50  # in a column whose name does not say that it holds labels
SAMPLED_ROWS = 2000

Gather = list[str] | dict[str, str]  # as under a File's `gather`


def is_named(column: str, role: str) -> bool:
    return bool(re.fullmatch(NAMES[role], bare_name(column)))


def is_person(column: str) -> bool:
    return bool(re.match(PERSON, name_key(column)))


def has_words(name: str, pattern: str) -> bool:
    return bool(re.search(pattern, re.sub(r"[\W_]+", " ", name_key(name))))


@dataclass
class Columns:
    """What the guesses need to know about each column."""

    cells: pd.DataFrame
    export: Export
    gathered: dict[str, Gather] = field(default_factory=dict)  # the columns that were made from several
    texts: int | None = None  # how many distinct ones there are, once their column is known

    @cached_property
    def usable(self) -> list[str]:
        unused = [*self.models, *SAMPLE_COLUMNS[1:]]
        filled = [name for name in self.cells if name not in unused and (self.cells[name] != "").any()]
        return [name for name in filled if not self.export.ignores(name)]

    @cached_property
    def models(self) -> list[str]:
        """Those with a model's labels. One that is only called `model` must have another column's labels too."""
        named = [name for name in self.cells if has_words(name, f"{MODEL}|{PREDICTED}|{PERHAPS_MODEL}")]
        others = [name for name in self.cells if name not in named]
        return [
            name
            for name in named
            if self.is_coded(name) and not has_words(name, f"{HUMAN}|{FINAL}")
            if has_words(name, f"{MODEL}|{PREDICTED}")
            or any(len(self.values[name] & self.values[other]) > 1 for other in others)
        ]

    @property
    def is_sample(self) -> bool:
        """Whether `priorscope sample` wrote the table."""
        return set(SAMPLE_COLUMNS) <= set(self.cells)

    @cached_property
    def values(self) -> dict[str, set[str]]:
        """Each column's distinct values, or enough of them to tell that they are no classes."""
        distinct = {name: list(self.cells[name].unique()[: 20 * MOST_CLASSES]) for name in self.cells}
        distinct |= {name: JOINER.join(distinct[name]).split(JOINER) for name in self.gathered}
        return {
            name: {name_key(cell[:200]) for cell in cells if cell.strip() not in MISSING_MARKS} - {""}
            for name, cells in distinct.items()
        }

    @cached_property
    def prose(self) -> dict[str, float]:
        """How many characters of prose a column has per row. A value that repeats counts once."""
        sample = self.cells.iloc[:: max(1, len(self.cells) // SAMPLED_ROWS)]
        distinct = {name: sample[name].drop_duplicates().str.slice(0, 500) for name in self.cells}
        return {
            name: cells[~cells.str.fullmatch(NOT_PROSE)].str.len().sum() / len(sample)
            for name, cells in distinct.items()
        }

    def pool(self, role: Role, taken: list[str | None]) -> list[str]:
        stated = self.export.candidates(role, [name for name in self.cells if self.values[name]])
        return [name for name in (self.usable if stated is None else stated) if name not in taken]

    def sole(self, role: Role, taken: list[str | None]) -> str | None:
        """The column that the export names for a role, or the only one whose name says so."""
        pool = self.pool(role, taken)
        named = pool if role in self.export.roles else [name for name in pool if is_named(name, role)]
        return named[0] if len(named) == 1 else None

    def exact(self, name: str) -> str:
        """The column that the user means."""
        found = match_names([name], self.cells.columns)
        bare = [column for column in self.usable if bare_name(column) == name_key(name)]
        under = [column for column in self.usable if name_key(column).startswith(name_key(name) + SUBHEADING_MARK)]
        bare = bare or list(filter(self.is_coded, under))
        if name not in found and len(bare) != 1:
            raise PriorscopeError(f"There is no column {name!r}. {suggest(name, self.cells.columns)}")
        return found.get(name) or bare[0]

    def is_coded(self, name: str) -> bool:
        """Whether it has few values, or sets of few."""
        most = min(MOST_CLASSES, len(self.cells) // 2)
        count = len(self.values[name])
        if count > most and self.prose[name]:
            count = self._members(name) or count
        return 1 < count <= most and not self.is_identifier(name)

    def is_identifier(self, name: str) -> bool:
        """Whether nearly every text has a value of its own."""
        texts = self.texts or len(self.cells)
        if not nearly_all_distinct(self.cells[name].nunique(), texts):
            return False
        return nearly_all_distinct(self._members(name) or texts, texts)

    def _members(self, name: str) -> int | None:
        """How many labels the cells have among them, if they are sets. Dates have slashes."""
        cells = [cell.replace(JOINER, "|") for cell in self.cells[name].iloc[:SAMPLED_ROWS].unique()[:200]]
        separator, is_certain = likely_separator([cell[:500] for cell in cells]) or ("", False)
        if not is_certain or separator == "/":
            return None
        return len({name_key(label) for cell in cells for label in members(cell, separator)})

    def mark(self, name: str) -> str | None:
        """What nearly all of its filled cells hold, if it has empty ones too. Any tick counts as `x`."""
        if name in self.gathered or len(self.values[name]) > MOST_CLASSES:
            return None
        marks: Counter[str] = Counter()
        for cell, count in self.cells[name].value_counts().items():
            key = name_key(str(cell)).rstrip(".")
            marks["" if str(cell).strip() in MISSING_MARKS else "x" if key in TICK_SIGNS else key] += count
        if not marks.pop("", 0) or not marks:
            return None
        [(mark, count)] = marks.most_common(1)
        return mark if count >= 0.8 * marks.total() else None

    def is_marked(self, name: str) -> bool:
        """Whether its cells are either empty or marked. Among ticks may be a few remarks, but no second class."""
        others = {value.rstrip(".") for value in self.values[name]} - {"?"}
        if self.filled(name) == len(self.cells) or (mark := self.mark(name)) is None:
            return False
        return len(others) == 1 or (mark == "x" and not others & {*UNTICKED, "y", "o", "-"})

    def filled(self, name: str) -> int:
        return int((self.cells[name].str.strip() != "").sum())

    def is_ticks(self, name: str) -> bool:
        """Among many ticks, a few other cells are slips, which reading the file will point at."""
        if self.values[name] <= TICKED | UNTICKED:
            return bool(self.values[name])
        return self.mark(name) == "x" and self.is_marked(name)


def is_label_name(column: str) -> bool:
    return is_named(column, "label") or is_named(column, "code")


def sharing_values(columns: Columns, names: list[str], fewest: int) -> list[str]:
    """Those that have values in common with another, as annotators' columns do."""
    pairs = (
        pair for pair in combinations(names, 2) if len(columns.values[pair[0]] & columns.values[pair[1]]) >= fewest
    )
    sharing = {name for pair in pairs for name in pair}
    return [name for name in names if name in sharing]
