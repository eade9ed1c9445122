"""Where a predictor gets its log-probabilities: from a model as it goes, or from an experiment's scores file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from priorscope.backends.choice import require_text_scores
from priorscope.backends.requests import STATE_DEPTHS, Gaps, Reply, Request, States
from priorscope.backends.service import Service
from priorscope.common.tables import matrix
from priorscope.config.experiments import GENERATE, ProbeKeys
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.channel import channel_prompts, text_given_label
from priorscope.fewshot.demonstrations import Answer
from priorscope.fewshot.evidence import Scores
from priorscope.fewshot.generation import read_answers
from priorscope.fewshot.learners import Encode, Learner
from priorscope.fewshot.methods import AnyMethod
from priorscope.fewshot.probes import Probing, answered_probes
from priorscope.fewshot.prompt import LABEL_ALONE, LABEL_AND_TEXT, NOT_A_DEMONSTRATION, ROLES, TEST, TRAIN
from priorscope.fewshot.tally import Tally


@dataclass(frozen=True)
class ScoredProbes:
    """A cell's probes with their replies, as arrays with one entry for each probe."""

    kinds: NDArray[np.str_]
    repeats: NDArray[np.int64]
    answers: Sequence[Answer | None]  # the true answer, where the probe asks about a demonstration
    log_probabilities: Scores  # (probes, continuations)
    query_rows: NDArray[np.int64]  # with retrieval, the position of the text whose demonstrations it probes

    def of_query(self, row: int) -> "ScoredProbes":
        """Return the probes of one query, which are neighbours."""
        part = slice(*np.searchsorted(self.query_rows, [row, row + 1]))
        return ScoredProbes(*(getattr(self, each.name)[part] for each in fields(self)))


class Scorer(Protocol):
    """A source of replies to a cell's prompts."""

    def score(self, cell: Cell, texts: Sequence[str]) -> Scores:
        """(texts, continuations) raw log-probabilities. A row is NaN if a server refused it or listed no label.

        If the cell generates, the class that the answer names has probability 1, and a row that names none is NaN.
        """

    def take_notes(self) -> list[str]:
        """What the user should know about the replies since the last call."""

    def score_probes(self, cell: Cell, test_texts: Sequence[str]) -> ScoredProbes: ...

    def score_label_first(self, cell: Cell, texts: Sequence[str]) -> Scores:
        """(texts, continuations) log-probabilities of the text, given the label."""

    def score_with_states(self, cell: Cell, texts: Sequence[str]) -> tuple[Scores, States]:
        """Return `score` and the hidden states, (texts, last token and query mean, depths, hidden size)."""


@dataclass(frozen=True)
class LiveModel:
    """Answers from the score store, and computes what that lacks."""

    service: Service
    probing: Probing
    keeps_states: bool = True  # whether new hidden states go into the store, at some 20 KB each
    tally: Tally = field(default_factory=Tally)

    def score(self, cell: Cell, texts: Sequence[str]) -> Scores:
        are_new = self.tally.are_new(texts)
        if cell.decoding == GENERATE:
            replies = self.service.answer(cell.requests(texts))
            readings = read_answers(cell, replies)
            self.tally.count_answers(replies, readings, are_new)
            return readings.scores
        scores = self._answer(cell, cell.requests(texts))
        self.tally.count_scores(scores[are_new])
        return scores

    def score_probes(self, cell: Cell, test_texts: Sequence[str]) -> ScoredProbes:
        answered = list(answered_probes(cell, self.probing, test_texts))
        prompts = [prompt for prompt, _ in answered]
        return ScoredProbes(
            np.array([prompt.role for prompt in prompts], dtype=str),
            np.array([prompt.repeat for prompt in prompts], dtype=np.int64),
            [answer for _, answer in answered],
            self._answer(cell, [prompt.request for prompt in prompts]),
            np.array([prompt.query_row for prompt in prompts], dtype=np.int64),
        )

    def score_label_first(self, cell: Cell, texts: Sequence[str]) -> Scores:
        require_text_scores(self.service.model)
        prompts = list(channel_prompts(cell, texts))
        scores = self._answer(cell, [prompt.request for prompt in prompts])
        roles = np.array([prompt.role for prompt in prompts])
        return text_given_label(cell, scores[roles == LABEL_AND_TEXT], scores[roles == LABEL_ALONE])

    def score_with_states(self, cell: Cell, texts: Sequence[str]) -> tuple[Scores, States]:
        replies, states = self.service.answer_with_states(cell.requests(texts), self.keeps_states)
        scores = np.array([reply.log_probabilities for reply in replies], dtype=float)
        self.tally.count_scores(scores[self.tally.are_new(texts)])
        return scores, states

    def take_notes(self) -> list[str]:
        gaps, self.service.gaps = self.service.gaps, Gaps()
        return gaps.notes() + self.tally.take_notes()

    def _answer(self, cell: Cell, requests: Sequence[Request]) -> Scores:
        replies = self.service.answer(requests)
        values = np.array([reply.log_probabilities for reply in replies], dtype=float)
        values[[reply.is_void for reply in replies]] = np.nan
        return values.reshape(len(requests), len(cell.answers.continuations))


@dataclass(frozen=True)
class RecordedModel:
    """What a model replied to one cell's prompts, as `scores/<model>.parquet` has it."""

    rows: pa.Table
    answers: Sequence[Answer]  # what the numbers in the file's `label` column stand for

    def score(self, cell: Cell, texts: Sequence[str]) -> Scores:
        if cell.decoding == GENERATE:
            return read_answers(cell, [self.written[self._row_of_text[text]] for text in texts]).scores
        return self._log_probabilities[[self._row_of_text[text] for text in texts]]

    def score_probes(self, cell: Cell, test_texts: Sequence[str]) -> ScoredProbes:
        if cell.retrieves:
            assert list(test_texts) == self.rows["text"].filter(self._roles == TEST).to_pylist(), "in the file's order"
        return self._probes

    def score_label_first(self, cell: Cell, texts: Sequence[str]) -> Scores:
        row_of_text = self._rows_by_text(LABEL_AND_TEXT), self._rows_by_text(LABEL_ALONE)
        return text_given_label(
            cell, *(self._log_probabilities[[rows[text] for text in texts]] for rows in row_of_text)
        )

    def score_with_states(self, cell: Cell, texts: Sequence[str]) -> tuple[Scores, States]:
        flat = matrix(self.rows["states"].take([self._row_of_text[text] for text in texts]))
        return self.score(cell, texts), flat.reshape(len(texts), 2, len(STATE_DEPTHS), -1)

    def take_notes(self) -> list[str]:
        return []  # the scoring job has put them in its file

    @cached_property
    def written(self) -> list[Reply]:
        """Each row's generated answer."""
        columns = self.rows.select(["generated", "finished", "refused"]).to_pydict().values()
        return [Reply(None, text, finished, refused=refused) for text, finished, refused in zip(*columns, strict=True)]

    @cached_property
    def _roles(self) -> NDArray[np.str_]:
        return np.array(self.rows["role"].to_pylist(), dtype=str)

    @cached_property
    def _log_probabilities(self) -> Scores:
        values = matrix(self.rows["log_probabilities"])
        values[self.rows["unlisted"].to_numpy() == values.shape[1]] = np.nan
        values[self.rows["refused"].to_numpy()] = np.nan
        return values

    @cached_property
    def _row_of_text(self) -> dict[str, int]:
        return self._rows_by_text(TEST, TRAIN)

    def _rows_by_text(self, *roles: str) -> dict[str, int]:
        rows = np.flatnonzero(np.isin(self._roles, roles))
        return dict(zip(self.rows["text"].take(rows).to_pylist(), rows.tolist(), strict=True))

    @cached_property
    def _probes(self) -> ScoredProbes:
        rows = ~np.isin(self._roles, ROLES)
        positions = self.rows["label"].to_numpy()[rows].tolist()
        answers = [None if position == NOT_A_DEMONSTRATION else self.answers[position] for position in positions]
        repeats, query_rows = (self.rows[column].to_numpy()[rows] for column in ("repeat", "query_row"))
        return ScoredProbes(self._roles[rows], repeats, answers, self._log_probabilities[rows], query_rows)


@dataclass(frozen=True)
class LiveEncoder:
    service: Service
    keeps_states: bool = True

    def __call__(self, texts: Sequence[str]) -> States:
        """Return the mean states, (texts, depths, hidden size)."""
        _, states = self.service.answer_with_states([Request("", text) for text in texts], self.keeps_states)
        return states.reshape(len(texts), len(STATE_DEPTHS), -1)


def recorded_encoder(rows: pa.Table) -> Encode:
    """Return an encoder that reads its states from a scores file."""
    row_of_text = {text: row for row, text in enumerate(rows["text"].to_pylist())}
    states = matrix(rows["states"]).reshape(len(rows), len(STATE_DEPTHS), -1)
    return lambda texts: states[[row_of_text[text] for text in texts]]


NO_MODEL = RecordedModel(pa.table({}), ())  # for the methods that read texts alone


def open_models(
    method: AnyMethod, probe_keys: ProbeKeys, open_model: Callable[[], Service], open_encoder: Callable[[], Service]
) -> tuple[Scorer, AnyMethod]:
    """Return a live predictor's model and method. Only a model or an encoder that the method reads is opened."""
    probing = Probing.of(probe_keys, method.probes, method.own_probes)
    model = NO_MODEL if method.reads == "texts" else LiveModel(open_model(), probing)
    if isinstance(method, Learner) and method.needs_encoder:
        method = replace(method, encode=LiveEncoder(open_encoder()))
    return model, method
