"""The config that `priorscope init` writes for a file, within what the data and the model allow."""

import heapq
import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import JsonValue

from priorscope.backends.choice import backend_for
from priorscope.backends.hosted.top import have_distinct_starts
from priorscope.backends.requests import Request
from priorscope.backends.service import Service
from priorscope.common.errors import PriorscopeError
from priorscope.config.datasets import SEED_NAME, Dataset
from priorscope.config.experiments import (
    ANNOTATOR_LEARNERS,
    BLEND,
    DEFAULT_FOLDS,
    EMBEDDING,
    ENGLISH_ENCODER,
    GENERATE,
    SCORE,
    STARTER_METHODS,
    TRIVIAL_BASELINES,
    Decoding,
)
from priorscope.config.models import Model
from priorscope.config.plan import Plan, catalogue, load_plan, resolve_dataset, resolve_encoder, resolve_model
from priorscope.data.loading import load_dataset
from priorscope.data.names import name_key
from priorscope.data.record import DatasetRecord
from priorscope.data.sample_design import PROBABILITY
from priorscope.data.sampling import pools
from priorscope.data.sanity import refuse_foreign_test_labels
from priorscope.fewshot.cell import abridged
from priorscope.fewshot.generation import INSTRUCTION
from priorscope.fewshot.prompt import split_requests
from priorscope.fewshot.registry import Decoded, decoded_methods, find_methods
from priorscope.labelling.estimate.coding_sheet import listed_classes
from priorscope.labelling.init.language import is_english
from priorscope.labelling.init.reading import Entry
from priorscope.labelling.new_rows import open_new_rows
from priorscope.studies.annotators.aggregation import with_items
from priorscope.studies.annotators.everyone import FEWEST_TEXTS
from priorscope.studies.annotators.groups import FEWEST_EVALUATED, Overlap
from priorscope.studies.study import Rows
from priorscope.workflow.project import draw_prompts

log = logging.getLogger(__name__)

DEFAULT_MODEL = "smollm2-135m"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LONG_TEXT, VERY_LONG_TEXT = 1000, 8000  # characters
USUAL_SHOTS = 8
MOST_SHOTS = 24
FEWEST_SHOTS = 4
MOST_GROUP_SHOTS = 16
USUAL_GROUP_SIZE = 3
ALWAYS_FITS = 1800  # bytes; no tokenizer is loaded for shorter prompts
LONGEST_REQUESTS = 200  # by bytes; only these are tokenized
LONGEST_PROBE = 100_000  # characters
MOST_LEFT_OUT = 0.2  # the share of texts that `max_characters` may leave out
MOST_ABRIDGED = 20  # of those, that are tried in a prompt

LONG_ROWS_ARE_KEPT = (
    "Only `priorscope run` leaves out the long rows. `predict` keeps them, and abridges them in prompts."
)
NO_LEARNER_READS_ANSWERS = (
    "For label sets or several annotators, no method of `predict` reads generated answers. "
    "It will label without the language model, which only `priorscope run` studies."
)


@dataclass
class Starter:
    name: str  # the dataset's
    entry: Entry
    rest: Mapping[str, Any]  # the config's other sections
    experiment: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    rows: Rows[DatasetRecord] = field(init=False)

    def config(self) -> dict[str, Any]:
        return {**self.rest, "datasets": {self.name: self.entry.keys()}, "experiments": {"main": self.experiment}}

    @property
    def cache_dir(self) -> str:
        return str(self.rest.get("cache_dir", "cache"))

    def load(self) -> Dataset:
        """Read `rows` by the entry as it stands."""
        dataset = resolve_dataset(self.name, self.entry.keys())
        frame, record = load_dataset(dataset, self.cache_dir)
        refuse_foreign_test_labels(frame, record.label_names, dataset)
        if pools(frame)[0].empty:
            raise PriorscopeError("No text is left to train on once the evaluation texts are set aside.")
        self.rows = Rows(self.name, frame, record)
        return dataset


def starter_config(
    entry: Entry,
    model_name: str | None,
    encoder_name: str | None,
    rest: Mapping[str, Any],
    decoding: Decoding | None = None,
) -> Starter:
    """Return a config around the entry that `check` accepts. `rest` has its other sections."""
    entries, file = dict(rest.get("models", {})), Path(entry.files["train"][0]["path"])
    model = resolve_model(model_name or DEFAULT_MODEL, entries.get(model_name))
    _add_listed_classes(entry, file)
    entry.dataset["seed_name"] = SEED_NAME
    starter = Starter(_dataset_name(file), entry, {**rest, "models": entries})
    dataset = starter.load()
    texts = _all_texts(dataset, starter.rows.frame["text"])
    in_english = is_english(texts.tolist())
    encoder_name = encoder_name or (ENGLISH_ENCODER if in_english else MULTILINGUAL_ENCODER)
    language = "in English" if in_english else "not in English, or only in part"
    notes = [f"The texts are {language}, and the sentence encoder is {encoder_name}."]
    if model_name is None and in_english and not _is_long(texts):
        model_name = DEFAULT_MODEL
    elif model_name is None:
        notes.append(
            f"{DEFAULT_MODEL} is left out, since it suits short English texts. --model names a language model."
        )
    for name, each in ((model_name, model), (encoder_name, resolve_encoder(encoder_name, entries.get(encoder_name)))):
        if name and name not in entries and each.dtype == "auto" and not each.api:
            entries[name] = {"dtype": "fast"}
    longest: list[str] = []
    if model_name and (limit := character_limit(model, starter.rows.frame, starter.cache_dir)):
        entry.dataset["max_characters"] = limit
        longest = [abridged(text, limit) for text in texts[texts.str.len() > limit].iloc[:MOST_ABRIDGED]]
        notes.append(LONG_ROWS_ARE_KEPT)
        dataset = starter.load()
    groups = group_keys(starter.rows.frame) if entry.names_annotators else None
    if entry.names_annotators and groups is None and not starter.rows.frame.duplicated(["split", "example_id"]).any():
        entry.drop_annotators("No two annotators share enough texts to be compared")
        dataset = starter.load()
    entry.dataset.setdefault("template", dataset.template)

    rows = starter.rows
    keys: dict[str, JsonValue] = {"study": "annotators" if dataset.has_annotators else "calibration"}
    keys |= {"models": [model_name]} if model_name else {}
    keys |= {"encoder": encoder_name, "datasets": [starter.name]}
    decoding = decoding or (SCORE if _can_score(model, dataset, rows.record) else GENERATE)
    if not model_name:
        keys |= _without_a_language_model(dataset)
    elif dataset.has_annotators:
        keys |= _for_annotators(model, decoding, rows.frame, groups is not None) | (groups or {})
        notes += [NO_LEARNER_READS_ANSWERS] if decoding == GENERATE else []
    else:
        keys |= _for_one_label(model, decoding, dataset, rows) | {"seeds": [0, 1, 2]}
        if model.api and dataset.instruction is None:
            entry.dataset["instruction"] = INSTRUCTION
    starter.experiment |= keys
    while model_name and not prompts_fit(load_plan(starter.config()), rows, longest):
        shots = max(starter.experiment.get("shots", [0]))
        if shots <= 1:
            raise PriorscopeError(
                f"A prompt with one demonstration is too long for {model_name}. Choose another --model."
            )
        starter.experiment["shots"] = [shots // 2]
    starter.notes = [*entry.notes, *rows.record.notes, *notes]
    return starter


def _add_listed_classes(entry: Entry, file: Path) -> None:
    """Add the classes of a sample's drop-down list that no row got, so that they are reported and not forgotten."""
    labels = entry.dataset.get("labels")
    if PROBABILITY in entry.dataset and isinstance(labels, list) and "multilabel" not in entry.dataset:
        used = {name_key(str(label)) for label in labels}
        labels += [name for name in listed_classes(file) if name_key(name) not in used]


def _dataset_name(file: Path) -> str:
    name = Path(re.sub(r"\.(gz|bz2|xz)$", "", file.name, flags=re.IGNORECASE)).stem.strip("`")
    return f"my_{name}" if name in catalogue("datasets") else name


def _all_texts(dataset: Dataset, labelled: pd.Series) -> pd.Series:
    """Return the labelled texts and the training file's others, since those are usually the ones to label."""
    file = dataset.train[0]
    leaves_out = dataset.drop_labels or dataset.until_last_label or dataset.annotator_columns
    if not (leaves_out or file.only or file.skip or file.responses):
        return labelled
    with suppress(PriorscopeError), open_new_rows(file, dataset) as rows:
        texts = pd.Series([text for chunk in rows.chunks() for text in chunk.texts if text], dtype="str")
        return pd.concat([labelled, texts[~texts.isin(labelled)]])
    return labelled


def _is_long(texts: pd.Series) -> bool:
    """Whether the texts are long on average, or one is so long that the default model would have to leave it out."""
    lengths = texts.str.len()
    return bool(lengths.mean() > LONG_TEXT or lengths.max() > VERY_LONG_TEXT)


def _without_a_language_model(dataset: Dataset) -> dict[str, JsonValue]:
    keys: dict[str, JsonValue] = {"methods": [*TRIVIAL_BASELINES, EMBEDDING], "folds": DEFAULT_FOLDS, "seeds": [0]}
    keys |= {"predict_with": "best", "eval_size": 1000} if dataset.has_annotators else {"shots": [0]}
    return keys


def _can_score(model: Model, dataset: Dataset, record: DatasetRecord) -> bool:
    """Whether the labels can be scored. A server that lists only first tokens cannot tell all labels or sets apart."""
    if backend_for(model).scores_whole_texts(model):
        return True
    words = [word for class_words in record.labels.values() for word in class_words]
    return model.gives_probabilities and not dataset.multilabel and have_distinct_starts(words)


def _usable(names: list[str], model: Model, decoding: Decoding) -> dict[str, Decoded]:
    methods = decoded_methods(find_methods([*names, EMBEDDING, BLEND], {}), [decoding])
    has_states = backend_for(model).gives_states
    return {name: each for name, each in methods.items() if has_states or each.method.reads != "states"}


def _for_annotators(model: Model, decoding: Decoding, frame: pd.DataFrame, has_groups: bool) -> dict[str, JsonValue]:
    """Return keys for the learners, and for prompts with each annotator's labels if some share enough texts."""
    training_texts = pools(frame)[0]["key"].nunique()
    learners = [name for name, each in _usable(ANNOTATOR_LEARNERS, model, decoding).items() if not each.reads_answers]
    keys: dict[str, JsonValue] = {}
    if training_texts >= FEWEST_TEXTS or not has_groups:
        keys |= {"methods": [*learners], "predict_with": "best", "folds": DEFAULT_FOLDS}
    if not has_groups:
        return keys | {"prompting": [], "eval_size": 1000}
    shots = max(1, min(MOST_GROUP_SHOTS, training_texts // 2))
    return keys | {"shots": [shots], "decoding": [decoding], "seeds": [0, 1, 2], "eval_size": 100}


def _for_one_label(
    model: Model, decoding: Decoding, dataset: Dataset, rows: Rows[DatasetRecord]
) -> dict[str, JsonValue]:
    """Return keys that cross-validate the labelled rows, with most of them kept out of the prompt to learn from."""
    has_test_file = bool(dataset.test or dataset.dev)
    texts = (pools(rows.frame)[0] if has_test_file else rows.frame)["key"].nunique()
    shots = min(max(USUAL_SHOTS, len(rows.record.labels)), MOST_SHOTS, texts // 4)
    methods = _usable(STARTER_METHODS, model, decoding)
    keys: dict[str, JsonValue] = {"methods": [*methods], "shots": [shots], "selection": "balanced"}
    if decoding == GENERATE:
        keys["decoding"] = [decoding]
    elif shots > USUAL_SHOTS:
        keys["held_out"] = USUAL_SHOTS
    return keys | {"folds": DEFAULT_FOLDS}


def group_keys(frame: pd.DataFrame) -> dict[str, JsonValue] | None:
    """Return experiment keys that yield a group of annotators, or None if no two share enough texts."""
    annotations = with_items(frame)
    train, evaluated = pools(annotations.drop_duplicates("item").set_index("item"))
    # In a very small file, it is enough to share half of the texts.
    fewest_shots = min(FEWEST_SHOTS, max(1, len(train) // 2))
    fewest_evaluated = min(FEWEST_EVALUATED, max(1, len(evaluated) // 2))
    overlap = Overlap.of("", annotations, train.index, evaluated.index, fewest_shots, fewest_evaluated)
    if len(overlap.items) < 2:
        return None
    for size in (USUAL_GROUP_SIZE, 2):
        shared_train, shared_evaluated = overlap.sizes(next(iter(overlap.ranked(size))))
        if shared_train >= fewest_shots and shared_evaluated >= fewest_evaluated:
            keys: dict[str, JsonValue] = {"shots": [min(MOST_GROUP_SHOTS, max(fewest_shots, shared_train // 2))]}
            keys |= {"group_size": size} if size != USUAL_GROUP_SIZE else {}
            return keys | ({"eval_size": shared_evaluated} if shared_evaluated < FEWEST_EVALUATED else {})
    return None


def character_limit(model: Model, frame: pd.DataFrame, cache_dir: str) -> int | None:
    """Return a `max_characters`, if the longest text would take up over a third of the model's context."""
    lengths = frame["text"].str.len()
    longest = frame["text"].iloc[lengths.argmax()][:LONGEST_PROBE]
    overflow = _overflow(model, [Request("", longest * 3, continuations=(" a",))], cache_dir)
    if overflow is None:
        return None
    tokens, context = overflow
    limit = int(0.9 * len(longest) * context / tokens)
    if (lengths > limit).mean() > MOST_LEFT_OUT:
        raise PriorscopeError(
            f"{(lengths > limit).mean():.0%} of the texts have over {limit:,} characters, too many for a prompt of "
            f"{model.source}, which reads {context:,} tokens. Shorten them, or choose a --model that reads more."
        )
    return limit


def prompts_fit(plan: Plan, dataset: Rows[DatasetRecord], more_texts: Sequence[str]) -> bool:
    """Whether the prompts of the plan's one experiment fit the model, also with `more_texts` as queries."""
    [(name, experiment)] = plan.experiments.items()
    _, tables = draw_prompts(plan, name, dataset)
    _, requests = split_requests(tables)
    shortest = {request.prefix: request for request in sorted(requests, key=lambda request: -len(request.query))}
    requests += [replace(request, query=text + request.query) for request in shortest.values() for text in more_texts]
    return _overflow(plan.models[experiment.models[0]], requests, plan.cache_dir) is None


def _overflow(model: Model, requests: list[Request], cache_dir: str) -> tuple[int, int] | None:
    """Return the longest request's tokens and the model's context length, if it does not fit."""
    longest = heapq.nlargest(LONGEST_REQUESTS, requests, key=lambda request: len(request.context.encode()))
    if model.api or not longest or len(longest[0].context.encode()) <= ALWAYS_FITS:
        return None
    try:
        too_long = Service.of(model, cache_dir).responder.too_long(longest)
    except PriorscopeError as error:
        log.warning("Whether the prompts fit %s is left to `priorscope check`: %s", model.source, error)
        return None
    return max(too_long.values(), default=None)
