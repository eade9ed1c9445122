"""The user's config, the defaults and the catalogues, resolved into one plan."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from priorscope.common.errors import quoted, suggest
from priorscope.common.files import file_name, read_json
from priorscope.config.base import Axis, Distinct, Section, Several, as_list, config_error, validated
from priorscope.config.datasets import BUILT_IN_TEMPLATES, Dataset, NamedTemplate
from priorscope.config.experiments import (
    BLEND,
    DEFAULT,
    EMBEDDING,
    ENGLISH_ENCODER,
    EXPERIMENTS,
    TRIVIAL_BASELINES,
    Annotators,
    Calibration,
    Demux,
)
from priorscope.config.files import LOCATIONS, PACKAGE, WORKFLOW, as_file
from priorscope.config.models import Model
from priorscope.config.own_code import MethodWithProbes, OwnMethod, OwnProbe
from priorscope.config.spelling import Null, load_yaml, respelt

RESERVED = ("datasets", "logs", "models", "settings", "report.html")
ARCHIVES = (".zip", ".whl", ".tar", ".tgz", ".tar.gz")
PINS = Path("results/models")
WITHOUT_LANGUAGE_MODEL = (*TRIVIAL_BASELINES, EMBEDDING)
NO_MODEL = "none"  # stands in the `model` column of an experiment that names no model and needs none

Entries = dict[str, dict[str, Any]]
Study = TypeVar("Study", Calibration, Annotators)


class FigureStyle(Section):
    """A change here redraws the figures and the report, and only `width` also the tables.

    Files in a format that is no longer listed stay as they were. `check` refuses an unknown font or colour, and the
    report's job warns of a name that no figure shows.
    """

    dpi: PositiveInt = Field(default=200, le=1200)
    """Of the PNGs."""
    font_size: PositiveFloat = Field(default=8, le=40)
    """Points."""
    width: PositiveFloat = Field(default=6.75, le=40)
    """Inches, across both columns of a paper. A lone panel is narrower, and LaTeX tables stay within it."""
    height: PositiveFloat | None = Field(default=None, ge=0.8, le=40)
    """Inches for each row of panels. Unset, each figure chooses."""
    font: str | None = None
    """An installed font's name, `serif`, or a font file. Unset is DejaVu Sans, which also fills in missing
    characters."""
    formats: Axis[Literal["pdf", "png", "svg", "eps", "tiff"]] = Field(default=["pdf", "png"])
    """Also `svg`, `eps` and `tiff`."""
    colours: dict[str, str] | list[str] = Field(default_factory=dict)
    """Name: colour, for a method, model, class, annotator or other legend entry; or a list, which each figure's series
    take in turn. Put a code such as `#0072B2` in quotes."""
    names: dict[str, str] = Field(default_factory=dict)
    """Name: what figures call that model, dataset, method or label space. Any other title, legend entry or part of an
    axis label goes by its text, as does `Original labels`."""
    order: Distinct[str] = Field(default_factory=list)
    """Models, datasets, methods, label spaces, templates, demonstration sets, classes or annotators that come first, in
    this order."""
    notes: bool = True
    """`false` leaves out the notes under each figure, a dataset's `notice` included. The report keeps them."""

    @field_validator("colours", mode="before")
    @classmethod
    def _colours_are_quoted(cls, given: Any) -> Any:
        given = given if isinstance(given, Mapping) else as_list(given)
        if not all(
            isinstance(colour, str) and colour for colour in (given.values() if isinstance(given, Mapping) else given)
        ):
            raise ValueError('each colour is a name such as teal, or a code in quotes such as "#0072B2".')
        return given


class Config(Section):
    """A config is merged over the packaged `config.yaml`, but your `experiments` replaces the default's whole.

    `models` and `datasets` add entries to the catalogues, or override keys of a built-in entry. Relative paths start at
    the working directory, and an unknown key is an error. One value may stand for a list of one. Labels and annotators
    such as `yes` and `00` stay as you spell them in a config file; quote them in `--config`. In the config of a
    larger workflow, all of these keys may stand under the key `priorscope`.
    """

    mirror: str | None = None
    """A folder, also `PRIORSCOPE_MIRROR`. A file anywhere under it with the wanted sha256 replaces a download."""
    cache_dir: str = "cache"
    """Downloads and the score store."""
    models: Entries = Field(default_factory=dict)
    """Name: a model."""
    datasets: Entries = Field(default_factory=dict)
    """Name: a dataset."""
    methods: dict[str, OwnMethod] = Field(default_factory=dict)
    """Name: a method of your own."""
    probes: dict[str, OwnProbe] = Field(default_factory=dict)
    """Name: a probe of your own, for such a method."""
    templates: dict[str, NamedTemplate] = Field(default_factory=dict)
    """Name: `{template, instruction}`, for every dataset. A dataset's own of the same name wins, and `check` shows each
    one filled in."""
    experiments: Entries = Field(min_length=1)
    """Name: a calibration or an annotator experiment."""
    without: Several[str] = Field(default_factory=list)
    """Models to leave out of every experiment. `--without` adds to it."""
    figures: FigureStyle = Field(default_factory=FigureStyle)
    """Figure style."""


@dataclass(frozen=True)
class Plan:
    """Models and datasets are those that some experiment uses. An experiment that `without` empties is not in it."""

    mirror: str | None
    cache_dir: str
    models: Mapping[str, Model]
    datasets: Mapping[str, Dataset]
    methods: Mapping[str, MethodWithProbes]
    experiments: Mapping[str, Calibration | Annotators]
    figures: FigureStyle
    left_out: Mapping[str, Mapping[str, Model]]  # by `without`, from each experiment of the config

    def of_study(self, study: type[Study]) -> dict[str, Study]:
        return {name: each for name, each in self.experiments.items() if isinstance(each, study)}

    @property
    def retrievers(self) -> dict[str, str]:
        """For each experiment that retrieves its demonstrations with a sentence encoder, that encoder."""
        return {name: model for name, each in self.of_study(Calibration).items() if (model := each.retrieving_model)}

    @property
    def may_change_any_request(self) -> bool:
        """Whether some model has `chat_turns`, or is a server, for which the data's special tokens are marked."""
        return any(model.chat_turns or model.api for model in self.models.values())

    @property
    def demux(self) -> dict[str, Demux]:
        return {name: each.demux for name, each in self.of_study(Annotators).items() if each.demux}

    def needs_model(self, name: str) -> bool:
        """False for an experiment whose methods ask no language model."""
        experiment = self.experiments[name]
        prompts = getattr(experiment, "prompting", None)
        return bool(prompts or set(experiment.methods) - (set(WITHOUT_LANGUAGE_MODEL) - self.methods.keys()))

    def encoders(self, name: str) -> list[str]:
        """The experiment's sentence encoder, if one of its methods reads it."""
        experiment = self.experiments[name]
        is_read = ({EMBEDDING, BLEND} - self.methods.keys()) & set(experiment.methods)
        return [experiment.encoder or ENGLISH_ENCODER] if is_read else []

    def asked(self, name: str) -> list[str]:
        """Return the models that have a scoring job in the experiment."""
        return [*(self.experiments[name].models if self.needs_model(name) else []), *self.encoders(name)]

    @property
    def needed_models(self) -> list[str]:
        return list(dict.fromkeys(model for name in self.experiments for model in self.asked(name)))


def our_section(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the keys under `priorscope`, where another workflow's config keeps ours, or else all of them."""
    if not isinstance(section := config.get("priorscope"), Mapping):
        return config
    return {**section, **{key: config[key] for key in ["without"] if key in config}}  # which `--without` sets


def load_plan(config: Mapping[str, Any], files: Iterable[str | Path] = ()) -> Plan:
    """Resolve `config` over the defaults. `files` are those it was parsed from, if any."""
    for file in reversed(list(files)):
        config = respelt(config, Path(file))
    config = our_section(config)
    defaults = load_yaml(WORKFLOW / "config.yaml")
    merged = {**defaults, **config}
    for key in ("models", "datasets", "methods", "templates", "figures"):
        if isinstance(defaults.get(key), dict) and isinstance(config.get(key), dict):
            merged[key] = {**defaults[key], **config[key]}
    given = validated(Config, merged, "")
    if DEFAULT in given.templates:
        raise config_error(
            f"templates.{DEFAULT}", "this name stands for each dataset's own `template`. Choose another."
        )
    experiments = {name: _experiment(name, entry) for name, entry in given.experiments.items()}
    models = {name: resolve_model(name, given.models.get(name)) for name in given.models}
    datasets = {name: resolve_dataset(name, given.datasets.get(name)) for name in given.datasets}
    left_out = {}
    for name, experiment in list(experiments.items()):
        absent = [model for model in experiment.models if model in given.without]
        left_out[name] = {model: models.get(model) or resolve_model(model) for model in absent}
        experiments[name] = experiment.model_copy(update={"models": [m for m in experiment.models if m not in absent]})
        if (encoder := experiment.encoder or ENGLISH_ENCODER) in given.without:
            left_out[name][encoder] = resolve_encoder(experiment.encoder, given.models.get(encoder))
            methods = [each for each in experiment.methods if each not in (EMBEDDING, BLEND) or each in given.methods]
            experiments[name] = experiments[name].model_copy(update={"methods": methods})
        if (absent and not experiments[name].models) or not experiments[name].methods:
            del experiments[name]
    for model in given.without:
        if "," in model and model not in chain(*left_out.values()):
            raise config_error("without", f"{quoted(model)} is one name. Repeat `--without` for each model.")
        _require(model, [*chain(*left_out.values()), *models, *catalogue("models")], "without", "model")
    if not experiments:
        raise config_error("without", "it leaves no experiment a model.")
    used_models, used_datasets = {}, {}
    for name, experiment in experiments.items():
        where = f"experiments.{name}"
        for model in experiment.models:
            if not _is_source(model) and model != NO_MODEL:
                _require(model, [*models, *catalogue("models")], f"{where}.models", "model")
            used_models[model] = models.get(model) or resolve_model(model)
        if experiment.encoder or ({EMBEDDING, BLEND} - given.methods.keys()) & set(experiment.methods):
            alias = experiment.encoder or ENGLISH_ENCODER
            if any(alias in each.models for each in experiments.values()):
                raise config_error(
                    f"{where}.encoder", f"{alias!r} is also among `models`. Give one of them another name."
                )
            used_models[alias] = resolve_encoder(experiment.encoder, given.models.get(alias))
        for dataset in experiment.datasets:
            _require(dataset, [*datasets, *catalogue("datasets")], f"{where}.datasets", "dataset")
            resolved = datasets.get(dataset) or resolve_dataset(dataset)
            used_datasets[dataset] = resolved.model_copy(update={"templates": given.templates | resolved.templates})
            _check_fit(experiment, dataset, used_datasets[dataset], where)
        if isinstance(experiment, Annotators):
            usual = {each: groups for each in experiment.datasets if (groups := used_datasets[each].groups)}
            experiments[name] = experiment.model_copy(update={"groups": usual | experiment.groups})
    mirror = given.mirror or os.environ.get("PRIORSCOPE_MIRROR") or None
    own = {name: MethodWithProbes.of(method, given.probes) for name, method in given.methods.items()}
    return Plan(mirror, given.cache_dir, used_models, used_datasets, own, experiments, given.figures, left_out)


@cache
def catalogue(kind: Literal["models", "datasets"]) -> Entries:
    """The built-in entries. Those named `_...` only hold what others share."""
    files = sorted((PACKAGE / "config" / "catalogues").glob(f"{kind}*.yaml"))
    return {name: entry for file in files for name, entry in load_yaml(file).items() if name[0] != "_"}


def resolve_model(name: str, given: Mapping[str, Any] | None = None) -> Model:
    """Return the model of this name: the catalogue's entry, with the keys that are `given` in place of its own.

    A Hub id or a folder needs no entry. The user's folder, or a server's model that is described in full, owes nothing
    to a catalogue entry of the same name.
    """
    built_in = {} if {"source", "api"} <= set(given or ()) else catalogue("models").get(name, {})
    if "source" not in (given or ()) and (_is_source(name) or name == NO_MODEL):
        built_in = {"source": name}
    if not built_in and given is None:
        _require(name, catalogue("models"), "model", "model")
    entry = {**built_in, **(given or {})}
    for key in ("api", "resources"):
        if isinstance(built_in.get(key), dict) and isinstance(entry[key], dict):
            entry[key] = {**built_in[key], **entry[key]}
    return validated(Model, entry, f"models.{name}")


def given_model(model: str | Path | Mapping[str, Any]) -> Model:
    """Return the model that a caller of the API names, or describes as an entry of `models`."""
    return resolve_model("model", model) if isinstance(model, Mapping) else resolve_model(str(model))


def resolve_encoder(name: str | None, given: Mapping[str, Any] | None = None) -> Model:
    """With no name, it is the English one at the fastest precision."""
    if name and given is None and not _is_source(name):
        raise config_error("encoder", f"{quoted(name)} is no name under `models`, no Hugging Face id and no folder.")
    keys = {**({} if name else {"dtype": "fast"}), **(given or {}), "is_encoder": True}
    if unusable := [key for key in ("api", "adapter", "chat_template", "system_prompt", "chat_turns") if keys.get(key)]:
        raise config_error(f"models.{name}.{unusable[0]}", "this does not apply to a sentence encoder.")
    return resolve_model(name or ENGLISH_ENCODER, keys)


def resolve_dataset(name: str, given: Mapping[str, Any] | None = None) -> Dataset:
    built_in, given = catalogue("datasets").get(name, {}), given or {}
    if given.get("hub") and not isinstance(given["hub"], Null):
        built_in = {}  # its columns and the numbers of its classes need not be the catalogue's
    entry = {**({"near_copies": "ignore"} if built_in else {}), **built_in, **given}  # the papers did not group them
    for key in {"train", "dev", "test"} & built_in.keys() & given.keys():
        if not isinstance(given[key], Null):
            entry[key] = [_substitute(as_list(built_in[key])[0], file) for file in as_list(given[key])]
    if isinstance(given.get("files"), dict):
        files = built_in.get("files", {})
        entry["files"] = files | {
            key: _substitute(files[key], file) if key in files else file for key, file in given["files"].items()
        }
    return validated(Dataset, entry, f"datasets.{name}")


def _is_source(name: str) -> bool:
    """A Hub id, a folder, or a folder that this project has pinned and that is not on this machine."""
    pin = PINS / f"{file_name(name)}.json"
    with suppress(OSError, ValueError, LookupError, TypeError):
        if read_json(pin)["weights"]["source"] == name:
            return True
    if name in catalogue("models"):
        return Path(name, "config.json").is_file()
    return "/" in name or (bool(name) and Path(name).is_dir())


def _substitute(original: dict[str, Any], given: Any) -> Any:
    """The user's file in place of a catalogue's. It is read the same way unless it states a `format`."""
    file = as_file(given)
    if not isinstance(file, dict):
        return file
    address = next(original[key] for key in LOCATIONS if key in original)
    if "format" in file:
        return {"replaces": address, **file}
    if not any(key in file for key in LOCATIONS):
        return original | file
    is_archive = str(file.get("path") or file.get("url")).endswith(ARCHIVES)
    dropped = {*LOCATIONS, "file", "revision", "sha256", *([] if is_archive else ["member"])}
    return {key: value for key, value in original.items() if key not in dropped} | {"replaces": address, **file}


def _experiment(name: str, entry: Mapping[str, Any]) -> Calibration | Annotators:
    where = f"experiments.{name}"
    if name in RESERVED or not name.strip():
        raise config_error(where, f"results/{name} is the workflow's own. Choose another name.")
    if "study" not in entry:
        raise config_error(f"{where}.study", "this key is required: `calibration` or `annotators`.")
    _require(str(entry["study"]), EXPERIMENTS, f"{where}.study", "study")
    names_none = all(name is None or isinstance(name, Null) for name in as_list(entry.get("models")))
    if names_none and all(method in WITHOUT_LANGUAGE_MODEL for method in as_list(entry.get("methods"))):
        unprompted: dict[str, Any] = {"prompting": []} if entry["study"] == "annotators" else {}
        entry = {**unprompted, **entry, "models": [NO_MODEL]}
    return validated(EXPERIMENTS[entry["study"]], entry, where)


def _check_fit(experiment: Calibration | Annotators, name: str, dataset: Dataset, where: str) -> None:
    if dataset.has_annotators != experiment.needs_annotators:
        problem = (
            "has labels per annotator, so it needs `study: annotators`."
            if dataset.has_annotators
            else "names no `annotator` or `annotator_columns`, which this study needs."
        )
        raise config_error(f"{where}.datasets", f"{name!r} {problem}")
    for template in experiment.templates:
        known = [DEFAULT, *dataset.templates, *BUILT_IN_TEMPLATES]
        _require(template, known, f"{where}.templates", f"template of {name}")


def _require(name: str, known: Iterable[str], key: str, kind: str) -> None:
    if name not in known:
        raise config_error(key, f"unknown {kind} {quoted(name)}. {suggest(name, known)}")
