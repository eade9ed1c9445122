"""Warnings about the labelled rows themselves, which a reader should have before any figure."""

from collections.abc import Iterator, Sequence

import pandas as pd

from priorscope.common.errors import counted, listing, quoted
from priorscope.data.reviewed import REVIEWED
from priorscope.fewshot.folds import are_demonstrations
from priorscope.fewshot.predictor import FEWEST_ROWS_PER_CLASS
from priorscope.labelling.predict.labeller import Labeller
from priorscope.stats.quality import ClassQuality

MOST_NAMED = 12


def weak_classes(labeller: Labeller, tested: Sequence[ClassQuality]) -> Iterator[str]:
    """Name the classes that have few labelled rows, and those that the classifier never got right."""
    names, rows = labeller.dataset.label_names, pd.Series(labeller.truth.sum(axis=0))
    if len(few := rows[rows < FEWEST_ROWS_PER_CLASS].sort_values(kind="stable")):
        shown = are_demonstrations(labeller.labelled["text"].tolist(), labeller.predictor.cell.demonstrations.shared)
        aside = int(labeller.truth[shown][:, few.index].any(axis=1).sum()) if labeller.learns else 0
        yield (
            f"{counted(len(few), 'class has', 'classes have')} under {FEWEST_ROWS_PER_CLASS} labelled rows, too few "
            f"to learn or test well: {listing((f'{names[at]!r} ({count})' for at, count in few.items()), MOST_NAMED)}. "
            + f"Setting aside the prompt's examples took {aside} of those rows. " * bool(aside)
            + "Label more, or merge rare classes."
        )
    if missed := [quoted(each.label) for each in tested if each.rows and not each.f1]:
        yield (
            f"In testing, the classifier got no row of {counted(len(missed), 'class', 'classes')} right (F1 0): "
            f"{listing(missed, MOST_NAMED)}. Do not rely on the model's labels to find such rows."
        )


def overruled_reviews(labelled: pd.DataFrame) -> Iterator[str]:
    """Warn if a review disagrees with a sampled row of the same text, which keeps its label."""
    is_review = labelled["split"] == REVIEWED
    reviews = labelled[is_review].drop_duplicates("key", keep="last").set_index("key")["label"]
    sampled = labelled[~is_review & labelled["key"].isin(reviews.index)]
    if count := int((sampled["label"] != sampled["key"].map(reviews)).sum()):
        yield (
            f"A review disagrees with your first label for {counted(count, 'labelled row')}. The first label is kept, "
            "so that the rows stay a random sample. If it was a slip, correct it in the labelled file."
        )
