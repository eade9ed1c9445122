"""Warnings that a model is not answering with the labels: it gives them no probability, or writes something else."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from priorscope.backends.requests import MOST_REMEMBERED, Reply
from priorscope.common.errors import listing, shortened
from priorscope.fewshot.evidence import Scores, is_unanswered
from priorscope.fewshot.generation import Readings
from priorscope.fewshot.prompt import TEST, TRAIN

LEAST_PROBABILITY = 0.01  # of all labels together
LONGEST_EXAMPLE = 200  # characters
PROMPT_KEYS = ("dataset", "label_space", "template", "shots")
UNLIKELY_LABELS = f"The labels together get under {LEAST_PROBABILITY:.0%} of the probability on most rows"
NO_CLASS = "did not name exactly one class"
UNLIKELY_ADVICE = (
    "The model was about to write something else, so its choice among them may mean little. Give it demonstrations, an "
    "`instruction` that lists the labels, or `chat_template: true` if it is a local chat model; turn a served model's "
    "thinking off; or use `decoding: generate`. `priorscope check` shows the prompt."
)


@dataclass
class Examples:
    count: int = 0
    first: str = ""

    def add(self, replies: Iterable[Reply]) -> None:
        for reply in replies:
            self.count += 1
            self.first = self.first or shortened((reply.text or "").strip(), LONGEST_EXAMPLE)

    def among(self, total: int) -> str:
        return f"{self.count:,} of {total:,} answers ({self.count / total:.1%})"


@dataclass
class Tally:
    """Counts the replies about rows to classify. Probes are left out, since they need not have a label."""

    scored: int = 0
    unlikely: int = 0  # scored rows whose labels have under `LEAST_PROBABILITY`
    written: int = 0
    unread: Examples = field(default_factory=Examples)  # written answers that are no class, other than refusals
    cut_off: int = 0  # those of them that ran out of tokens
    in_sentence: Examples = field(default_factory=Examples)
    seen: set[int] = field(default_factory=set)  # hashes of texts

    def are_new(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        """Whether each text is counted for the first time. `predict` reads the labelled rows' replies several times."""
        hashes = list(map(hash, texts))
        are_new = np.array([each not in self.seen for each in hashes], dtype=bool)
        if len(self.seen) < MOST_REMEMBERED:
            self.seen.update(hashes)
        return are_new

    def count_scores(self, log_probabilities: Scores) -> None:
        self.scored += len(log_probabilities)
        self.unlikely += int(np.sum(np.nansum(np.exp(log_probabilities), axis=1) < LEAST_PROBABILITY))

    def count_answers(
        self, replies: Sequence[Reply], readings: Readings, counted: NDArray[np.bool_] | bool = True
    ) -> None:
        counted = np.broadcast_to(counted, len(replies))
        unread = [reply for reply in compress(replies, counted & is_unanswered(readings.scores)) if not reply.refused]
        self.written += int(counted.sum())
        self.unread.add(unread)
        self.cut_off += sum(not reply.finished for reply in unread)
        self.in_sentence.add(compress(replies, counted & readings.in_sentence))

    def off_label_notes(self) -> Iterator[str]:
        """Warn if the model gives the labels little probability, or writes answers that are no label."""
        if self.unlikely > self.scored / 2:
            yield f"{UNLIKELY_LABELS}. {UNLIKELY_ADVICE}"
        if self.unread.count:
            cut_off = f", or ran out of tokens ({self.cut_off:,}; raise `max_tokens`)" if self.cut_off else ""
            yield (
                f"{self.unread.among(self.written)} {NO_CLASS}{cut_off}, counting those on labelled "
                f"rows. The first was {self.unread.first!r}. Such a row gets no label, and counts as wrong. A firmer "
                "`instruction`, which also says what to answer in doubt, makes this rarer."
            )

    def take_notes(self) -> list[str]:
        """Return all warnings on what was counted since the last call."""
        notes = list(self.off_label_notes())
        if self.in_sentence.count:
            notes.append(
                f"{self.in_sentence.among(self.written)} named their class in a sentence, which can be misread. "
                f"The first was {self.in_sentence.first!r}."
            )
        vars(self).update(vars(Tally()))
        return notes


def unlikely_settings(scores: pa.Table) -> list[str]:
    """The kinds of prompt in one dataset's scores on most of whose rows the labels are unlikely."""
    keys = [key for key in PROMPT_KEYS if key in scores.column_names]
    is_scored_row = pc.and_(pc.is_in(scores["role"], pa.array([TEST, TRAIN])), scores["log_probabilities"].is_valid())
    rows = scores.select([*keys, "log_probabilities", "unlisted", "refused"]).filter(is_scored_row)
    values = rows["log_probabilities"].combine_chunks()
    totals = np.bincount(pc.list_parent_indices(values), np.exp(values.flatten()), len(rows))
    is_void = pc.or_(rows["refused"], pc.equal(rows["unlisted"], pc.list_value_length(values))).to_numpy()
    frame = rows.select(keys).to_pandas().assign(share=is_void | (totals < LEAST_PROBABILITY))
    settings = frame.groupby(keys, sort=False, as_index=False, dropna=False)["share"].mean()
    unlikely = settings[settings["share"] > 1 / 2]
    telling = [key for key in keys if len(unlikely) < len(settings) and settings[key].nunique() > 1]
    return list(dict.fromkeys(_described(setting, telling) for _, setting in unlikely.iterrows()))


def unlikely_notes(settings: list[str]) -> list[str]:
    return [f"{UNLIKELY_LABELS} of {listing(settings)}. {UNLIKELY_ADVICE}"] if settings else []


def _described(setting: pd.Series, keys: list[str]) -> str:
    details = ", ".join(f"{key} {setting[key]}" for key in keys)
    return f"{setting['dataset']} ({details})" if details else str(setting["dataset"])
