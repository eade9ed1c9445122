"""The words that findings and captions use, explained for a reader who knows neither paper."""

import re
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from priorscope.report.finding import WIDTH


class Term(NamedTuple):
    name: str
    meaning: str
    pattern: str  # where a text uses it

    def lines(self) -> list[str]:
        return textwrap.wrap(f"{self.name}: {self.meaning}", WIDTH, subsequent_indent="  ", break_on_hyphens=False)


SHARED = [
    Term("Shots", "the labelled examples in a prompt, also called demonstrations.", "shot|demonstration"),
    Term("Seed", "one random draw of those examples.", "seed"),
    Term("Setting", "one way to ask a model: its wording, shots and the like.", "setting"),
    Term("Cell", "one model, dataset, setting and seed.", r"\bcell"),
    Term("Macro-F1", "the mean of the classes' F1 scores, which are 1 for perfect labels.", "macro-F1"),
    Term("Micro-F1", "the F1 score of all labels together, which is 1 if they are perfect.", "micro-F1"),
    Term(
        "Simple baselines",
        "TF-IDF learns from word counts, Majority always gives the commonest class, and Guessing draws one.",
        "TF-IDF|Majority|simple baselines",
    ),
]
OF_STUDY = {
    "calibration": [
        Term(
            "Calibration",
            "a model leans towards some labels whatever the text says. That leaning is its prior. Original is the "
            "model's own answer; a calibration method estimates the prior and removes it (Jang et al., 2024).",
            "calibrated|prior|Original",
        ),
        Term(
            "Data it uses",
            "what a method needs beside the model: nothing, the demonstrations, the test inputs (the unlabelled texts) "
            "or training labels. The report describes each method.",
            "Data it uses",
        ),
        Term(
            "Original labels",
            "the prompt calls the classes by their own names. With numbers, symbols or permuted names in their place, "
            "the model has only the demonstrations to learn from.",
            "(original|as|permuted) labels",
        ),
        Term(
            "Lead over chance",
            "a score less that of the same answers dealt out to the rows at random.",
            "(over|above|beat) chance",
        ),
    ],
    "annotators": [
        Term(
            "Aggregate",
            "the annotators' majority vote. It and each annotator are the perspectives.",
            "aggregate|perspective",
        ),
        Term(
            "Following",
            "the model is shown one perspective's labels, and scored against its labels for other texts. An "
            "annotator's lead is that score less the aggregate's, both adjusted so that chance is 0.",
            "follow",
        ),
        Term(
            "Prior",
            "what the model answers when its examples have random labels. With the real labels, it is the posterior. "
            "The gain, or improvement, is how far the posterior scores above the prior.",
            "prior|posterior",
        ),
        Term(
            "Prompts",
            "the model writes its answer (generated labels, or ICL), or its probability for each answer is read "
            "(scored labels), or it writes its reasons first (chain of thought, or CoT).",
            "(generated|scored) labels|chain of thought|ICL|CoT",
        ),
        Term(
            "Ignoring the text",
            "the score of knowing only how often each label occurs, which is its base rate.",
            "ignoring|base rate",
        ),
        Term("Other annotators", "what a person's colleagues score on that person's labels.", "other annotators"),
        Term("Kappa", "agreement, where 0 is chance and 1 is perfect.", "kappa"),
        Term("Average precision", "1 if all texts with a label are ranked above those without it.", "precision"),
        Term("Jaccard", "the overlap of two sets of labels, from 0 to 1.", "jaccard"),
        Term(
            "r",
            "a claim's correlation over annotators. The claim holds if p < 0.05; “not seen” does not refute it. Each "
            "is tested alone, so one of several may hold by luck.",
            "Verdict",
        ),
        Term(
            "Standing in",
            "a model passes if it can replace at least half of the annotators, by agreeing with the rest about as well "
            "as they do. Its advantage is how often it does at least as well (Calderon et al., 2025).",
            "stand in",
        ),
    ],
}


def terms_of(studies: Iterable[str]) -> list[Term]:
    return SHARED + [term for study in dict.fromkeys(studies) for term in OF_STUDY[study]]


def used_in(text: str, study: str) -> list[Term]:
    """Return the terms that a text about this study uses."""
    text = " ".join(text.split())
    return [term for term in terms_of([study]) if re.search(term.pattern, text, re.IGNORECASE)]
