"""A prompt is an optional instruction, the demonstrations and the query, joined by a separator."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from priorscope.backends.requests import AS_TEXT, LINE_END
from priorscope.config.datasets import BUILT_IN_TEMPLATES, DatasetWording
from priorscope.config.experiments import DEFAULT

CHAIN_LINE = "Reasoning: {chain}\n"
FIELD = r"\{(\w+)\}"
TAG = r"<[^<>{}\s]+>|\[[^\[\]{}\s]+\]"  # what a special token looks like: <|im_start|>, </s> or [INST]
FIELDS = {"template": ("text", "label"), "instruction": ("labels", "labels_or", "labels_and")}


class Example(NamedTuple):
    """A demonstration as the prompt spells it."""

    text: str
    label: str
    chain: str = ""


class Prefix(NamedTuple):
    text: str = ""
    turns: tuple[int, ...] = ()  # as in `Request`


@dataclass(frozen=True)
class Template:
    block: str  # one example, with {text} and {label}
    instruction: str = ""
    separator: str = "\n\n"
    unlisted: str | None = None  # the instruction before the label words were filled in, which are data

    @classmethod
    def named(cls, name: str, wording: DatasetWording, default_instruction: str = "") -> "Template":
        """One of a dataset's templates, or a built-in one. It has the dataset's instruction unless it states one."""
        instruction = default_instruction if wording.instruction is None else wording.instruction
        if name == DEFAULT:
            return cls(wording.template, instruction, wording.separator)
        if name not in wording.templates:
            return cls(BUILT_IN_TEMPLATES[name], instruction, wording.separator)
        chosen = wording.templates[name]
        return cls(
            chosen.template, instruction if chosen.instruction is None else chosen.instruction, wording.separator
        )

    def listing(self, words: Sequence[str]) -> "Template":
        """With the label words filled into the instruction."""
        lists = {"labels": ", ".join(words), "labels_or": _series(words, "or"), "labels_and": _series(words, "and")}
        return replace(self, instruction=self._fill(self.instruction, lists), unlisted=self.instruction)

    def with_chains(self) -> "Template":
        """With a line of reasoning before the label's line."""
        start = self.block.rfind("\n", self.block.index("{text}"), self.block.index("{label}")) + 1
        if start:
            return replace(self, block=self.block[:start] + CHAIN_LINE + self.block[start:])
        return replace(self, block=self.block.replace("{text}", "{text}\n" + CHAIN_LINE))

    def label_first(self) -> "Template":
        """With the label's part above the text's. They divide at the first line break, or else space, between them."""
        before_text, _, rest = self.block.partition("{text}")
        between, _, after_label = rest.partition("{label}")
        after_text, divider, cue = between.partition("\n" if "\n" in between else " ")
        if not divider:
            after_text, cue = "", between
        cue = cue.lstrip("\n")
        return replace(self, block=f"{cue}{{label}}{after_label}\n{before_text}{{text}}{after_text}")

    def prefix(self, examples: Iterable[Example]) -> Prefix:
        """Everything before the query."""
        text, turns = self.instruction and self.instruction + self.separator, []
        for example in examples:
            block, asked = self._fill(self.block, example._asdict()), self.query(example.text)
            ends = len(asked), max(len(asked), len(block.rstrip())), len(block + self.separator)
            turns += [len(text) + end for end in ends]
            text += block + self.separator
        return Prefix(text, tuple(turns))

    def query(self, text: str) -> str:
        """The block up to where the model takes over: the chain if there is one, else the label."""
        return self._fill(re.split(r"\{chain\}|\{label\}", self.block)[0], {"text": text})

    @property
    def opening(self) -> str:
        """The words before the text, by which the start of another example is recognised."""
        return self.block.partition("{text}")[0].strip()

    @property
    def cue(self) -> str:
        """What stands between the text, or the chain, and the label."""
        return re.split(r"\{text\}|\{chain\}", self.block.partition("{label}")[0])[-1]

    @property
    def closing(self) -> str:
        """What follows a label, up to the end of its line."""
        return (self.block.partition("{label}")[2] + self.separator).partition("\n")[0]

    @property
    def label_end(self) -> str:
        """What shows that a label is over: the rest of its block, or else what leads to the next text."""
        after_label = self.block.partition("{label}")[2]
        follows = after_label if after_label.strip() else after_label + self.separator + self.opening
        return follows.partition("\n")[0].rstrip(" ") or LINE_END

    @cached_property
    def markup(self) -> tuple[str, ...]:
        """The tags in the wording, which may be special tokens of a model."""
        return tags_in(f"{self.unlisted or self.instruction} {self.block} {self.separator}")

    def as_text(self, data: str) -> str:
        """Mark the wording's tags where data spells them, so that they stay text there."""
        for tag in self.markup:
            data = data.replace(tag, AS_TEXT + tag)
        return data

    def _fill(self, pattern: str, values: dict[str, str]) -> str:
        """Fill in the fields in one pass, so that braces in the values, and any other braces, stay text."""
        return re.sub(FIELD, lambda match: self.as_text(values[match[1]]) if match[1] in values else match[0], pattern)


def tags_in(text: str) -> tuple[str, ...]:
    return tuple(sorted(set(re.findall(TAG, text))))


def stray_fields(wording: DatasetWording) -> list[str]:
    """Notes on what looks like a field in a dataset's wording, but reaches the model as it is written."""
    notes = []
    for part in (wording, *wording.templates.values()):
        for key, known in FIELDS.items():
            for name in re.findall(FIELD, getattr(part, key) or ""):
                if name not in known:
                    fields = ", ".join("{" + field + "}" for field in known)
                    notes.append(
                        f"{{{name}}} in the {key} is not filled in, and the model reads it as written. "
                        f"The {key}'s fields are {fields}; a file's columns go in `text`."
                    )
    return list(dict.fromkeys(notes))


def _series(words: Sequence[str], conjunction: str) -> str:
    if len(words) < 3:
        return f" {conjunction} ".join(words)
    return f"{', '.join(words[:-1])}, {conjunction} {words[-1]}"
