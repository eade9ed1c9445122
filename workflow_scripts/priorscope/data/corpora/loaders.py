"""The annotator corpora in their makers' layouts, each as rows of split, example_id, text, annotator, label."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from priorscope.common.errors import PriorscopeError
from priorscope.config.datasets import SPLITS, DatasetSource
from priorscope.config.spelling import load_yaml
from priorscope.data.corpora.lewidi import lewidi
from priorscope.data.fields import dropping
from priorscope.data.files.source import as_text
from priorscope.data.reading import Reader, refuse

EMOTION_CLUSTERS = {
    "joy": ["amusement", "excitement", "joy", "love"],
    "optimism": ["desire", "optimism", "caring"],
    "admiration": ["pride", "admiration", "gratitude", "relief", "approval", "realization"],
    "surprise": ["surprise", "confusion", "curiosity"],
    "fear": ["fear", "nervousness"],
    "sadness": ["remorse", "embarrassment", "disappointment", "sadness", "grief"],
    "anger": ["anger", "disgust", "annoyance", "disapproval"],
}
CLUSTER_OF = {emotion: cluster for cluster, emotions in EMOTION_CLUSTERS.items() for emotion in emotions}
EMOTIONS = sorted(CLUSTER_OF)  # the split files number them in this order, with neutral last
NOT_FOUNDATIONS = {"non-moral", "thin morality"}
ABUSE_COLUMNS = {
    "abusive": ["is_abuse.-1", "is_abuse.-2", "is_abuse.-3"],
    "ableist": ["type.ableism"],
    "harassing": ["type.sex_harassment"],
    **{kind: [f"type.{kind}"] for kind in ("homophobic", "intellectual", "racist", "sexist", "transphobic")},
}
TURNS = ["prev_agent", "prev_user", "agent", "user"]
ROMANIAN_EMOTIONS = {
    "bucurie": "joy",
    "tristete": "sadness",
    "furie": "anger",
    "frica": "fear",
    "surpriza": "surprise",
    "dezgust": "disgust",
}
ROMANIAN_ANNOTATORS = ("1", "2", "3", "5", "6", "8", "9")


def goemotions(dataset: DatasetSource, reader: Reader) -> pd.DataFrame:
    official = _splits(dataset, reader, ["text", "label", "id"]).rename(columns={"id": "example_id"})
    clusters = {str(number): CLUSTER_OF[emotion] for number, emotion in enumerate(EMOTIONS)}
    official["label"] = [",".join(clusters.get(number, "") for number in cell.split(",")) for cell in official["label"]]
    files = {file.address: file for key, file in dataset.files.items() if key.startswith("ratings")}
    ratings = pd.concat(
        reader.read(file, ["id", "rater_id", "example_very_unclear", *EMOTIONS]) for file in files.values()
    )
    unclear = ratings["example_very_unclear"].str.lower() == "true"
    ratings = dropping(ratings, unclear, "the mark `example_very_unclear`", reader.notes)
    rows = pd.DataFrame({"example_id": ratings["id"], "annotator": ratings["rater_id"]})
    rows = _placed(rows.assign(label=_marked(ratings, EMOTION_CLUSTERS)), official, "example_id", reader)
    return pd.concat([rows, official.assign(annotator="aggregate"), _chains(dataset, reader)])


def mfrc(dataset: DatasetSource, reader: Reader) -> pd.DataFrame:
    """Read MFRC's release, with a row per annotation, or its sample, with a row per label in lower case."""
    rows = reader.read(dataset.files["ratings"], ["text", "annotator", "annotation"])
    rows["annotator"] = rows["annotator"].str.removeprefix("annotator")
    if rows["annotation"].str.islower().all():
        rows["annotation"] = rows.groupby(["text", "annotator"])["annotation"].transform(",".join)
        rows = rows.drop_duplicates(["text", "annotator"])
    chosen = rows["annotation"].map(lambda cell: {name.strip().lower() for name in cell.split(",")})
    rows["label"] = chosen.map(lambda names: ",".join(sorted(names - NOT_FOUNDATIONS)))
    splits = load_yaml(dataset.files["splits"].local_path(reader.cache_dir))
    if not all(isinstance(splits.get(split, {}), dict) for split in SPLITS):
        raise PriorscopeError(f"{dataset.files['splits'].address}: each split must map texts to their ids.")
    places = [(split, as_text(text), str(number)) for split in SPLITS for text, number in splits.get(split, {}).items()]
    rows = _placed(rows, pd.DataFrame(places, columns=["split", "text", "example_id"]), "text", reader)
    return pd.concat([rows, _chains(dataset, reader)])


def convabuse(dataset: DatasetSource, reader: Reader) -> pd.DataFrame:
    """Read ConvAbuse. The text is the user's last turn, and an item is a conversation's four turns."""

    def with_item(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(item=frame["conv_id"].str.removesuffix(".0").str.cat(frame[TURNS], sep="\n"))

    marks = [column for columns in ABUSE_COLUMNS.values() for column in columns]
    ratings = with_item(reader.read(dataset.files["ratings"], ["annotator_id", "conv_id", *TURNS, *marks]))
    items = with_item(_splits(dataset, reader, ["example_id", "conv_id", *TURNS]))
    items = items.assign(text=items["user"], example_id=items["example_id"].str.removesuffix(".0"))
    rows = ratings[["item"]].assign(
        annotator=ratings["annotator_id"].str.removeprefix("Annotator"), label=_marked(ratings, ABUSE_COLUMNS)
    )
    return _placed(rows, items, "item", reader)


def brighter(dataset: DatasetSource, reader: Reader) -> pd.DataFrame:
    """Read BRIGHTER's Romanian ratings, in which an emotion counts at any intensity above 0.

    The split files lost punctuation, so texts match by letters.
    """

    def letters(text: str) -> str:
        return re.sub(r"\W", "", unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower())

    emotions = list(ROMANIAN_EMOTIONS.values())
    items = _splits(dataset, reader, ["id", "text", *emotions]).rename(columns={"id": "example_id"})
    items = items.assign(item=items["text"].map(letters), label=_marked(items, {name: [name] for name in emotions}))
    columns = [f"annotator_{name}" for name in ROMANIAN_ANNOTATORS]
    ratings = reader.read(dataset.files["ratings"], ["text", "emotion", *columns])
    parts = []
    for annotator, column in zip(ROMANIAN_ANNOTATORS, columns, strict=True):
        rated = ratings[ratings[column] != ""]
        intensity = pd.to_numeric(rated[column], errors="coerce")
        refuse(rated, intensity.isna(), f"the column {column!r} must hold numbers.")
        refuse(rated, ~rated["emotion"].isin(ROMANIAN_EMOTIONS), "the emotion is not one of the six.")
        felt = rated["emotion"].map(ROMANIAN_EMOTIONS).where(intensity > 0, "")
        rated = rated.assign(label=felt.groupby(rated["text"]).transform(",".join)).drop_duplicates("text")
        parts.append(rated[["text", "label"]].assign(annotator=annotator, item=rated["text"].map(letters)))
    rows = _placed(pd.concat(parts), items.drop(columns="text"), "item", reader)
    official = rows.drop_duplicates("example_id").assign(annotator="aggregate")
    official["label"] = official["example_id"].map(items.set_index("example_id")["label"])
    return pd.concat([rows, official])


def _splits(dataset: DatasetSource, reader: Reader, columns: list[str]) -> pd.DataFrame:
    return pd.concat(reader.read(dataset.files[split], columns).assign(split=split) for split in SPLITS)


def _marked(frame: pd.DataFrame, columns: Mapping[str, Sequence[str]]) -> pd.Series:
    """The labels, comma-separated, for which any of their columns holds 1."""
    listed = pd.Series("", index=frame.index, dtype="str")
    for label, names in columns.items():
        refuse(frame, ~frame[names].isin(["0", "1"]).all(axis=1), f"the columns of {label!r} must hold 0 or 1.")
        listed += (frame[names] == "1").any(axis=1).map({True: label + ",", False: ""})
    return listed


def _placed(rows: pd.DataFrame, items: pd.DataFrame, on: str, reader: Reader) -> pd.DataFrame:
    """The annotations, with the split, id and text of their items."""
    lookup = items.drop_duplicates(on).set_index(on)
    taken = [column for column in ("split", "example_id", "text") if column in lookup]
    rows = rows.assign(**{column: rows[on].map(lookup[column]) for column in taken})
    return dropping(rows, rows["split"].isna(), "a text that is in no split", reader.notes)


def _chains(dataset: DatasetSource, reader: Reader) -> pd.DataFrame:
    rows = reader.read(dataset.files["chains"], ["id", "text", "label", "cot"])
    ids = rows["id"].str.rpartition("__")
    rows = rows.assign(example_id=ids[0], annotator=ids[2].str.removeprefix("annotator"), split="chains")
    return rows.rename(columns={"cot": "chain"})


LOADERS: dict[str, Callable[[DatasetSource, Reader], pd.DataFrame]] = {
    "goemotions": goemotions,
    "mfrc": mfrc,
    "lewidi": lewidi,
    "convabuse": convabuse,
    "brighter": brighter,
}
