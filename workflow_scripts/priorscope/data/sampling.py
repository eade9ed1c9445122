"""Demonstrations and evaluation rows. Rows are ranked on a hash, so asking for more keeps the first ones."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from priorscope.common.errors import PriorscopeError, counted
from priorscope.common.seeding import ranking, shuffled
from priorscope.config.experiments import Draw
from priorscope.data.fields import COPY_OF, evaluated_in_training

REPEAT_STRIDE = np.uint64(0x9E3779B97F4A7C15)
SIMILARITY_POOL = 4000


def pools(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that may be demonstrations, and those that may be evaluated. No text is in both."""
    repeat = frame.groupby(["split", "key"]).cumcount().to_numpy(dtype=np.uint64)
    frame = frame.assign(key_in_draw=frame["key"].to_numpy() + repeat * REPEAT_STRIDE)
    train = frame["split"] == "train"
    return frame[train & ~evaluated_in_training(frame)], frame[frame["split"].isin(["dev", "test"])]


def draw(rows: pd.DataFrame, count: int, selection: Draw, *purpose: object) -> pd.DataFrame:
    """Up to `count` rows. `balanced` takes from each class in turn, then shuffles what it took."""
    if selection == "first":
        return rows.iloc[:count]
    order = ranking(rows["key_in_draw"].to_numpy(), *purpose)
    if selection == "random":
        return rows.iloc[order[:count]]
    labels = rows["label"].iloc[order]
    turns = np.argsort(labels.groupby(labels).cumcount().to_numpy(), kind="stable")
    return draw(rows.iloc[order[turns[:count]]], count, "random", *purpose, "order")


def draw_demonstrations(rows: pd.DataFrame, shots: int, selection: Draw, dataset: str, seed: int) -> pd.DataFrame:
    if shots > len(rows):
        raise PriorscopeError(
            f"Dataset {dataset!r} has {counted(len(rows), 'training row')} whose text is not also an evaluation "
            f"text, too few for {shots} shots. Lower `shots`, or add rows."
            + " Near copies count too, unless you set `near_copies: warn`."
            * (COPY_OF in rows)
        )
    return draw(rows, shots, selection, dataset, seed, "demonstrations")


def draw_by_shares(
    rows: pd.DataFrame, shots: int, shares: Mapping[str, float], dataset: str, seed: int
) -> pd.DataFrame:
    """Draw demonstrations with these `shares` of every class, rounded by largest remainder with seeded ties."""
    exact = shots * np.array(list(shares.values())) / sum(shares.values())
    counts = np.floor(exact.round(9)).astype(int)
    by_remainder = sorted(
        shuffled(range(len(counts)), dataset, seed, "shares"), key=lambda at: round(counts[at] - exact[at], 9)
    )
    counts[by_remainder[: shots - counts.sum()]] += 1
    parts = []
    for label, (name, count) in enumerate(zip(shares, counts, strict=True)):
        parts.append(draw(rows[rows["label"] == label], count, "random", dataset, seed, "demonstrations"))
        if len(parts[-1]) < count:
            raise PriorscopeError(
                f"`class_shares` asks for {count} demonstrations of {name!r}, and {dataset!r} has only "
                f"{len(parts[-1])} to draw from. Lower that share or `shots`, or add rows."
            )
    return draw(pd.concat(parts), shots, "random", dataset, seed, "demonstrations", "order")


def sparing_rare_classes(rows: pd.DataFrame, shots: int, dataset: str, seed: int) -> pd.DataFrame:
    """Keep at most half of each class to draw from, if that leaves enough: a demonstration cannot be learnt from."""
    ranked = draw(rows, len(rows), "random", dataset, seed, "demonstrations")
    by_class = ranked.groupby("label")["label"]
    half = ranked[by_class.cumcount() < by_class.transform("size") // 2]
    return half if len(half) >= shots else rows


def draw_evenly(rows: pd.DataFrame, count: int, *purpose: object) -> pd.DataFrame:
    """Equally many rows of each class, up to `count` in all."""
    sizes = rows["label"].value_counts()
    return draw(rows, max(1, min(count // len(sizes), sizes.min())) * len(sizes), "balanced", *purpose)


def draw_leaning(rows: pd.DataFrame, shots: int, toward: int, dataset: str, seed: int) -> pd.DataFrame:
    """Balanced demonstrations, in a label order that ignores `toward`, whose texts most resemble that class.

    Resemblance is the TF-IDF cosine to the class's centroid, within a pool drawn for the seed.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    labels = draw_demonstrations(rows, shots, "balanced", dataset, seed)["label"]
    size = max(shots, min(SIMILARITY_POOL, len(rows) // 2))
    pool = draw(rows, size, "balanced", dataset, seed, "demonstrations")
    vectors = TfidfVectorizer(sublinear_tf=True).fit_transform(pool["text"])
    in_class = (pool["label"] == toward).to_numpy()
    if not in_class.any():
        raise PriorscopeError(f"Dataset {dataset!r} has no training row of the class that `like` names.")
    # Less the overall centroid, or the texts with the commonest words would resemble every class.
    direction = np.asarray(vectors[in_class].mean(axis=0) - vectors.mean(axis=0)).ravel()
    ranked = pool.iloc[np.argsort(-(vectors @ direction), kind="stable")]
    queues = {label: iter(members.index) for label, members in ranked.groupby("label")}
    return pool.loc[[next(queues[label]) for label in labels]]
