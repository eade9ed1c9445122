"""Which languages some texts are in."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

ENGLISH = "en"
MOST_TEXTS, MOST_CHARACTERS = 200, 1000  # that are looked at
MOST_FOREIGN = 0.1  # the share of texts in other languages that an English encoder may get
LEAST_GAP, FEWEST_TEXTS = 0.25, 5  # in one language, before two files are said to differ


def shares(texts: Sequence[str]) -> dict[str, float]:
    """Return each language's share, by ISO code. Only confident verdicts count, as short texts are often mistaken."""
    sample = texts[:: max(1, len(texts) // MOST_TEXTS)]
    verdicts = (_identifier().classify(text[:MOST_CHARACTERS]) for text in sample)
    counts = Counter(language for language, probability in verdicts if probability > 0.5)
    return {language: count / len(sample) for language, count in counts.items()}


def is_english(texts: Sequence[str]) -> bool:
    return sum(share for language, share in shares(texts).items() if language != ENGLISH) <= MOST_FOREIGN


def language_notes(labelled: Sequence[str], new: Sequence[str]) -> list[str]:
    """Warn of a language that the new texts have far more often than the labelled ones whose language is clear."""
    if set(new) <= set(labelled):  # which saves the second that the identifier takes to load
        return []
    known = shares(labelled)
    return [
        f"{share:.0%} of this file's texts look like the language {language!r}, but only {known.get(language, 0):.0%} "
        "of the labelled ones. The expected quality does not hold for them: label some, and run `init` again."
        for language, share in (shares(new) if known else {}).items()
        if share - 2 * known.get(language, 0) / sum(known.values()) > LEAST_GAP and share * len(new) >= FEWEST_TEXTS
    ]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
