"""The noisy channel (Min et al., 2022): with each label before its text, which label makes the text likeliest?

log P(text | label) is log P(label, text) less log P(label). Both requests have the usual continuation for each label
word, and the first contains the second, so a local model computes nothing twice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from priorscope.fewshot.cell import Cell, abridged
from priorscope.fewshot.evidence import Scores
from priorscope.fewshot.prompt import LABEL_ALONE, LABEL_AND_TEXT, Prompt


def channel_prompts(cell: Cell, texts: Sequence[str]) -> Iterator[Prompt]:
    """Yield two prompts for each text: for the label with the text, and for the label alone."""
    turned = replace(cell, template=cell.template.label_first())
    after_label, _, after_text = turned.template.block.partition("{label}")[2].partition("{text}")
    for row, (text, (prefix, cue)) in enumerate(zip(texts, turned.contexts(texts), strict=True)):
        with_text = after_label + cell.template.as_text(abridged(text, cell.most_characters)) + after_text
        # A space before the text is part of its first token.
        for role, rest in ((LABEL_AND_TEXT, with_text), (LABEL_ALONE, after_label.rstrip(" "))):
            continuations = tuple(word + rest for word in cell.answers.continuations)
            yield Prompt(cell.to_score(prefix, cue, continuations), role, text, query_row=row)


def text_given_label(cell: Cell, label_and_text: Scores, label_alone: Scores) -> Scores:
    """Return (texts, continuations) log P(text | word), weighted so that the sum over a class's words is their mean."""
    counts = cell.answers.spelling_counts
    scores: Scores = label_and_text - label_alone - np.log(np.repeat(counts, counts))
    return scores
