"""Answers that the model writes itself, in place of scored ones: where it stops, and how they are read.

The annotator study reads them as its paper does, strictly. For one label per text, a sentence may name the class.

There, a first or last line that is just a label counts, with or without the cue, quotes, Markdown or a full stop,
unless the two differ. Else the answer must name exactly one class, as a whole word in any case, with no negator before
it in its clause. Of GPT-4's 816 free-text answers in four languages in the repository of SIB-200
(github.com/dadelani/sib-200), these rules read 645 as a class, and 585 of those are right. Of GPT-3.5's they read 598,
with 510 right.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from priorscope.backends.requests import Reply, Request
from priorscope.data.label_sets import NONE
from priorscope.data.names import name_key
from priorscope.fewshot.answers import AnswerSpace, LabelSets
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.demonstrations import Answer
from priorscope.fewshot.evidence import Scores

IMPOSSIBLE = -1000.0  # a log-probability that is finite, as the methods need, and whose exponential is exactly 0
MARKUP = re.compile('[*`"“”]|^#+ |^- ')
# A character of a script that has spaces between words. Thai, Lao, Burmese, Khmer, Chinese and Japanese have none,
# and Korean joins particles to them.
LETTER = r"[^\W\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af]"
# A negator, and the rest of its clause: English, German, French, Spanish, Portuguese, Russian and Chinese.
NEGATORS = r"\b(not?|non|never|nothing|neither|nor|without|cannot|nicht|kein\w*|pas|não|не|нет)\b|n['\u2019]t\b|[不没]"
NEGATION = re.compile(rf"({NEGATORS})((?!\bbut\b)[^,.;:!?。])*$|[非无未]$")
MINUS_SIGN = re.compile(r"[\u2212\u2010-\u2013](?=\d)")
INSTRUCTION = "Answer with just {labels_or}."  # without one, a chat model tends to explain


class Readings(NamedTuple):
    scores: Scores  # (replies, continuations): the class that a reply names has probability 1, and none is NaN
    in_sentence: NDArray[np.bool_]  # whether the class was found among other words, which is less certain


def generation_requests(cell: Cell, texts: Sequence[str], chain_tokens: int) -> list[Request]:
    """Return requests to write an answer up to its line's end or, with a chain of thought, up to the next example."""
    template, tokens = cell.template, cell.answers.most_tokens
    if "{chain}" in template.block:
        stop = [f"\n{template.opening}" if template.opening else "\n\n"]
        tokens += chain_tokens
    else:
        stop = ["\n", template.closing] if template.closing.strip() else ["\n"]
    return cell.to_generate(texts, tuple(stop), tokens)


def read_reply(cell: Cell, text: str, finished: bool) -> Answer | None:
    """The answer in a generated text, or None if it has none. One that was cut off before its end has none."""
    template = cell.template
    if "{chain}" not in template.block:
        return parse_answer(cell.answers, text, template.cue) if finished else None
    _, cue_found, after_cue = text.partition(template.cue.rstrip() or "\n")
    line, line_ended, _ = after_cue.partition("\n")
    if not cue_found or not (finished or line_ended):
        return None
    return parse_answer(cell.answers, line.strip().removesuffix(template.closing.strip()))


def parse_answer(answers: AnswerSpace, written: str, cue: str = "") -> Answer | None:
    """Return the labels written, or None unless every word is one. Case, a repeated cue and a full stop are ignored."""
    labels = {name_key(word): label for label, words in enumerate(answers.words) for word in words}
    text = " ".join(written.casefold().split())
    if text not in labels:
        text = _without_cue(text, name_key(cue))
    if text not in labels:
        text = text.removesuffix(".")
    if not isinstance(answers, LabelSets):
        words = [name_key(text)]
    elif text == NONE:
        words = []
    else:
        words = [name_key(word) for word in text.split(",")]
    if any(word not in labels for word in words):
        return None
    return tuple(sorted({labels[word] for word in words}))


def _without_cue(text: str, cue: str) -> str:
    """Remove a repeated cue. After a cue such as `-`, an answer `-1` repeats nothing: the sign is its own."""
    rest = text.removeprefix(cue)
    is_sign = cue.endswith(("-", "+", ".")) and rest[:1].isdigit()
    return text if is_sign else rest.strip()


def read_answers(cell: Cell, replies: Sequence[Reply]) -> Readings:
    reader, first_words = ClassReader(cell), np.cumsum([0, *cell.answers.spelling_counts])
    scores, in_sentence = np.full((len(replies), len(cell.answers.continuations)), np.nan), np.zeros(len(replies), bool)
    for row, reply in enumerate(replies):
        if (label := reader.read(reply.text or "", reply.finished)) is not None:
            scores[row] = IMPOSSIBLE
            scores[row, first_words[label]] = 0
            in_sentence[row] = not reader.on_own_lines(reply.text or "", reply.finished)
    return Readings(scores, in_sentence)


class ClassReader:
    """Finds the one class that an answer names."""

    def __init__(self, cell: Cell) -> None:
        self.cue, self.closing = name_key(cell.template.cue), cell.template.closing.strip()
        self.exact = {word: label for label, words in enumerate(cell.answers.words) for word in words}
        self.classes: dict[str, set[int]] = {}  # several, where labels differ only by case
        for word, label in self.exact.items():
            self.classes.setdefault(_plain(word), set()).add(label)
        # The longest comes first, so that "not spam" is not also "spam". A symbol in a sentence is just punctuation.
        words = sorted((word for word in self.classes if re.search(r"\w", word)), key=len, reverse=True)
        self.mention = re.compile("|".join(map(_as_whole_word, words)) or "(?!)")

    def read(self, text: str, finished: bool) -> int | None:
        """Return the class on a line of its own, or else the one class that the answer names and does not deny."""
        if (alone := self.on_own_lines(text, finished)) or not finished:
            return _only(alone)
        sentences = _plain(text)
        mentions = list(self.mention.finditer(sentences))
        if any(NEGATION.search(sentences, 0, mention.start()) for mention in mentions):
            return None
        return _only({label for mention in mentions for label in self.classes[mention[0]]})

    def on_own_lines(self, text: str, finished: bool) -> set[int]:
        """The classes that are all of the first or the last line. A line that was cut off does not count."""
        first, line_ended, rest = text.lstrip().partition("\n")
        lines = [first, rest.rstrip().rpartition("\n")[2]] if finished else [first] if line_ended else []
        return {label for label in map(self._alone, lines) if label is not None}

    def _alone(self, line: str) -> int | None:
        """Return the class that is all of a line, but for the cue, the template's ending, Markdown and quotes."""
        if line.strip() in self.exact:
            return self.exact[line.strip()]
        for written in (line.strip(), line.strip().removesuffix(self.closing), MARKUP.sub("", line.strip())):
            answer = _without_cue(name_key(written), self.cue)
            for word in map(_plain, (written, answer, answer.removesuffix("."))):
                if word in self.classes:
                    return _only(self.classes[word])
        return None


def _plain(text: str) -> str:
    """Normalise a text so that `Hate_speech`, `hate-speech` and `hate speech` are one word. A minus sign stays."""
    return re.sub(r"(?<=[^\W\d])[-_](?=[^\W\d])", " ", MINUS_SIGN.sub("-", name_key(text)))


def _as_whole_word(word: str) -> str:
    """A pattern that does not match inside a longer word or number."""
    before = f"(?<!{LETTER})" if re.match(LETTER, word) else ""
    after = f"(?!{LETTER})" if re.match(LETTER, word[-1]) else ""
    if word[-1].isdigit():
        before, after = rf"{before}(?<![-+.])", rf"{after}(?![.,]\d)"
    if re.fullmatch("[a-z]{1,2}", word):  # "no" and "A" are ordinary words too, as in "no way" and "A review"
        after += r"(?! \w)"
    return before + re.escape(word) + after


def _only(labels: set[int]) -> int | None:
    return min(labels) if len(labels) == 1 else None
