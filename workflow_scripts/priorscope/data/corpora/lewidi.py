"""The sets of the Learning with Disagreements shared tasks, in the layouts of 2023 and 2025.

A file maps each item's id to its `text`, `annotators`, `annotations` and `other_info`. The explanations in
`other_info` give the answers away, and are never read.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
import yaml

from priorscope.common.errors import PriorscopeError
from priorscope.config.datasets import SPLITS, DatasetSource
from priorscope.config.files import DataFile
from priorscope.data.annotators import ATTRIBUTE_PREFIX
from priorscope.data.files.archives import unpacked
from priorscope.data.files.json_records import parse_json
from priorscope.data.files.limits import MOST_CHARACTERS
from priorscope.data.files.source import Source, as_text
from priorscope.data.reading import Reader, refuse

Item = Mapping[str, Any]

# HS-Brexit keeps two of its three labels under `other_info`.
BREXIT_TASKS = {"aggressive": "aggressive language detection", "offensive": "offensive language detection"}


def lewidi(dataset: DatasetSource, reader: Reader) -> pd.DataFrame:
    frame = pd.concat(_read_split(split, dataset.files[split], reader) for split in SPLITS if split in dataset.files)
    if "annotators" in dataset.files:
        for attribute, values in _described(dataset.files["annotators"], reader).items():
            frame[ATTRIBUTE_PREFIX + attribute] = frame["annotator"].map(values)
    return frame


def _read_split(split: str, file: DataFile, reader: Reader) -> pd.DataFrame:
    rows, places = [], []
    for item_id, item in _items(file, reader).items():
        try:
            shared = {"split": split, "example_id": f"{split}-{item_id}", "text": _text(item)}
            annotations = [shared | annotation for annotation in _annotations(item)]
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise PriorscopeError(
                f"{file.address}, item {item_id}: `loader: lewidi` needs a `text`, and `annotations` that map each "
                "annotator to a label or list one label for each of the `annotators`."
            ) from error
        rows += annotations
        places += [(file.address, item_id)] * len(annotations)
    if not rows:
        raise PriorscopeError(f"{file.address} has no rows.")
    try:
        frame = pd.DataFrame(rows, pd.MultiIndex.from_tuples(places), dtype="str")
    except UnicodeEncodeError:
        raise PriorscopeError(f"{file.address}: a \\u escape is half a character.") from None
    refuse(frame, frame["text"].str.len() > MOST_CHARACTERS, f"its text has over {MOST_CHARACTERS:,} characters.")
    return frame


def _items(file: DataFile, reader: Reader) -> dict[str, Item]:
    with unpacked(file.local_path(reader.cache_dir), file.member) as path:
        items = parse_json("".join(Source(path, file.address, file, (), reader.notes).lines()), file.address)
    if not isinstance(items, dict):
        raise PriorscopeError(f"{file.address}: `loader: lewidi` needs one JSON object that maps ids to items.")
    return items


def _text(item: Item) -> str:
    """Return an item's text, with a line for each part if it has several, such as two questions."""
    text = item["text"]
    if isinstance(text, str):
        return text
    return "\n".join(f"{part[:1].upper()}{part[1:]}: {as_text(words).strip()}" for part, words in text.items())


def _annotations(item: Item) -> Iterator[dict[str, str]]:
    annotations, other_info = item["annotations"], item.get("other_info") or {}
    if isinstance(annotations, str):
        pairs = list(zip(item["annotators"].split(","), annotations.split(","), strict=True))
    else:
        pairs = list(annotations.items())
    for place, (annotator, label) in enumerate(pairs):
        annotation = {"annotator": annotator, "label": as_text(label)}
        if all(task in other_info.get("other annotations", {}) for task in BREXIT_TASKS.values()):
            annotation["label"] = _brexit_labels(label, other_info["other annotations"], place)
        if "annotators group" in other_info:
            group = other_info["annotators group"].split(",")[place]
            annotation[ATTRIBUTE_PREFIX + "group"] = other_info.get(group, group)
        elif isinstance(other_info.get(annotator), str):
            annotation[ATTRIBUTE_PREFIX + "group"] = other_info[annotator]
        yield annotation


def _brexit_labels(hate: str, tasks: Mapping[str, str], place: int) -> str:
    marks = {"hate": hate} | {label: tasks[task].split(",")[place] for label, task in BREXIT_TASKS.items()}
    if not set(marks.values()) <= {"0", "1", "No"}:
        raise ValueError(marks)
    return ",".join(label for label, mark in marks.items() if mark == "1")


def _described(file: DataFile, reader: Reader) -> dict[str, dict[str, str]]:
    """Read the attributes in `*_annotators_meta.json`, as YAML, which allows its trailing commas."""
    with unpacked(file.local_path(reader.cache_dir), file.member) as path:
        try:
            described = yaml.load(path.read_bytes().expandtabs(), yaml.BaseLoader)
            attributes: dict[str, dict[str, str]] = {}
            for annotator, values in described.items():
                for attribute, value in values.items():
                    attributes.setdefault(attribute, {})[annotator] = value.strip()
        except (yaml.YAMLError, AttributeError, RecursionError) as error:
            raise PriorscopeError(f"{file.address} must map each annotator to their attributes and values.") from error
    return attributes
