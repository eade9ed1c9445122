"""The `experiments` section."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain, starmap
from pathlib import Path
from typing import Annotated, Any, ClassVar, Final, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from priorscope.common.errors import quoted, suggest
from priorscope.config.base import Axis, Distinct, Section, Several
from priorscope.config.models import Resources

Share = Annotated[float, Field(ge=0, le=1)]
LabelSpace = Literal["original", "numbers", "symbols", "permuted"]
Draw = Literal["random", "balanced", "first"]
Selection = Literal[Draw, "nearest"]
Ablation = Literal["content_free", "random_words"]
Aggregate = Literal["union", "unanimity", "dawid_skene"]
NamedOrder = Literal["drawn", "reversed", "by_label"]
Noise = float | Literal["random"]
Order = NamedOrder | int
Varied = Literal["label_noise", "order"]  # the keys of a demonstration set that may be a list
Decoding = Literal["generate", "score"]
DEFAULT = "default"
SCORE: Final = "score"
GENERATE: Final = "generate"
RANDOM_LABELS: Final = "random"
SHARE_TOLERANCE = 0.011  # so that 0.33, 0.33 and 0.33 add up to 1
NEAREST: Final = "nearest"
BM25 = "bm25"
COT_SHOTS = 15
DEFAULT_FOLDS = 5
UNCALIBRATED = "original"
TRIVIAL_BASELINES = ("majority", "tfidf")  # they need no language model, and stand beside every estimate
EMBEDDING, BLEND = "embedding", "blend"  # the methods that read a sentence encoder
ENGLISH_ENCODER = "sentence-transformers/all-mpnet-base-v2"
STARTER_METHODS = [*TRIVIAL_BASELINES, UNCALIBRATED, "contextual", "in_context", "batch", "affine", "hidden", "readout"]
ANNOTATOR_LEARNERS = [*TRIVIAL_BASELINES, "affine", "readout"]  # what `init` writes for annotators and label sets
PAPER_METHOD = "in_context"
BASELINES = (UNCALIBRATED, PAPER_METHOD)  # what the other methods are compared with, unless a config says


def _retriever(name: str) -> str:
    if name != BM25 and "/" not in name and not Path(name).is_dir():
        raise ValueError(f"{quoted(name)} is not `{BM25}`, a Hugging Face id such as `owner/encoder`, or a folder.")
    return name


def _noise(value: object) -> object:
    with suppress(ValueError):
        if 0 <= float(str(value)) <= 1:
            return float(str(value))
    if value != RANDOM_LABELS:
        raise ValueError(f"{quoted(value)} is neither a share from 0 to 1, such as 0.25, nor `{RANDOM_LABELS}`.")
    return value


def _order(value: object) -> object:
    if str(value).isdecimal():
        return int(str(value))
    if value not in get_args(NamedOrder):
        advice = suggest(str(value), get_args(NamedOrder))
        raise ValueError(f"{quoted(value)} is neither an order nor a whole number that seeds a shuffle. {advice}")
    return value


Retriever = Annotated[str, AfterValidator(_retriever)]


class ProbeKeys(Section):
    """How the calibration probes are made."""

    content_free: Axis[str] = Field(default=["N/A"])
    """Content-free inputs. Zhao et al.'s are `[N/A, "[MASK]", ""]`."""
    domain_samples: PositiveInt = Field(default=20, le=10_000)
    """Random texts for the domain methods."""
    shuffles: Axis[Annotated[PositiveInt, Field(le=1000)]] = Field(default=[1])
    """Shuffles of each demonstration, for `in_context` and your own methods."""
    held_out: PositiveInt | None = None
    """Hold out only the last so many demonstrations. Unset or `null` is all."""


class Experiment(ProbeKeys):
    """The keys that both studies have."""

    models: Axis[str]
    """Names, Hugging Face ids or folders. If `methods` has only `majority` and `tfidf`, none need be named."""
    datasets: Axis[str]
    """Names."""
    seeds: Axis[NonNegativeInt] = Field(default=[0, 1, 2, 3, 4])
    """Each draws other demonstrations."""
    lambdas: Axis[Share] = Field(default=[0.5])
    """Weights of In-Context Calibration's unshuffled term, for `in_context` and your own methods; the annotator study
    takes one."""
    normalise_probes: bool = False
    """Normalise each probe over the labels before averaging."""
    encoder: str | None = None
    """The sentence encoder of `embedding` and `blend`, named as a model is. Unset is
    `sentence-transformers/all-mpnet-base-v2` with `dtype: fast`."""
    fit_size: PositiveInt = 1000
    """Rows that the methods which see training labels learn from, at most. Unless it is set, `predict` takes 20,000,
    and the `reviewed` rows on top."""
    folds: int | None = Field(default=None, ge=2, le=100)
    """Cross-validate over the labelled rows, up to `fit_size`, in place of a held-out fifth. A dataset with `test` or
    `dev` is still judged on those."""
    on_overflow: Literal["error", "skip"] = "error"
    """Or `skip` a cell that has a prompt longer than a local model's context."""
    needs_annotators: ClassVar[bool] = False


class DemonstrationSet(Section):
    """Which training rows are drawn, and how they are shown.

    A set takes at most one of `rows`, `like`, `selection` and `class_shares`. One of `label_noise` and `order` may be a
    list, which makes a set for each value, named `<set>=<value>`.
    """

    rows: Axis[str] | None = None
    """Training rows by id, in order. Without an `id` column, ids are `train-1`, `train-2` and so on."""
    like: str | None = None
    """A label or its word. Draws balanced rows of every class whose words are most like that class's."""
    selection: Selection | None = None
    """In place of the experiment's, so that one experiment can compare `random` with `nearest`."""
    class_shares: dict[str, Share] | None = Field(default=None, min_length=1)
    """A label, or its word in the prompt: its share of the demonstrations, such as `{pos: 0.75}`. Labels that are not
    named share the rest equally."""
    label_noise: Annotated[Noise, BeforeValidator(_noise)] = 0.0
    """The share of demonstrations that show a wrong label; or `random`, for labels drawn with no regard to the text."""
    order: Annotated[Order, BeforeValidator(_order)] = "drawn"
    """Or `reversed`, `by_label`, or a whole number that seeds a shuffle."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        ways = [key for key in ("rows", "like", "class_shares", "selection") if getattr(self, key) is not None]
        if len(ways) > 1:
            raise ValueError(f"give `{ways[0]}` or `{ways[1]}`, not both.")
        if (total := sum((self.class_shares or {}).values())) > 1 + SHARE_TOLERANCE:
            raise ValueError(f"`class_shares` add up to {total:g}, which is more than 1.")
        return self


def _expanded(name: str, rule: Any) -> list[tuple[str, Any]]:
    """A set whose `label_noise` or `order` is a list, as one set for each value."""
    checks = {"label_noise": _noise, "order": _order}
    listed = [key for key in checks if isinstance(rule, Mapping) and isinstance(rule.get(key), list | tuple)]
    if not listed:
        return [(name, rule)]
    key, *others = listed
    if others:
        raise ValueError(f"in {quoted(name)}, only one of `label_noise` and `order` may be a list.")
    if not rule[key]:
        raise ValueError(f"`{key}` of {quoted(name)} needs at least one value.")
    try:
        return [(f"{name}={_spelt(value)}", {**rule, key: value}) for value in map(checks[key], rule[key])]
    except ValueError as error:
        raise ValueError(f"in `{key}` of {quoted(name)}, {error}") from None


def _spelt(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def label_called(name: str, labels: Mapping[str, Sequence[str]]) -> str | None:
    """The label of that name, or else the one whose word in the prompt it is, in any case."""
    by_word = [label for label, words in labels.items() if words[0].casefold() == name.casefold()]
    return name if name in labels else by_word[0] if len(by_word) == 1 else None


def series_of(sets: Mapping[str, DemonstrationSet], key: Varied) -> dict[str, list[str]]:
    """The sets that differ in `key` alone, whether a list made them or not, under the name of one that states it."""
    alike: dict[str, dict[object, str]] = {}
    for name, rule in sets.items():
        alike.setdefault(repr(dict(rule) | {key: None}), {}).setdefault(getattr(rule, key), name)
    series = {}
    for names in alike.values():
        if len(names) > 1:
            value = next(value for value in names if value != DemonstrationSet.model_fields[key].default)
            series[names[value].removesuffix(f"={_spelt(value)}")] = list(names.values())
    return series


class Calibration(Experiment):
    study: Literal["calibration"] = "calibration"
    """Must be given."""
    shots: Axis[NonNegativeInt] = Field(default=[8])
    """Demonstrations. With 0, methods that need them are left out."""
    selection: Selection = "random"
    """Or `balanced`, `first` (the training file's first rows, in order) or `nearest` (those most like each query)."""
    retriever: Retriever = BM25
    """For `nearest`. Or a sentence encoder's Hugging Face id or folder."""
    eval_size: PositiveInt = 500
    """Evaluation rows at most, redrawn per seed."""
    eval_selection: Literal["random", "balanced"] = "random"
    """Or `balanced`: equally many of each class."""
    label_spaces: Axis[LabelSpace] = Field(default=["original"])
    """Also `numbers`, `symbols`, `permuted`."""
    methods: Axis[str] = Field(default=[UNCALIBRATED, "contextual", "domain_demo", "domain_test", PAPER_METHOD])
    """`priorscope list methods` has their names, and the page Methods their rules."""
    decoding: Axis[Decoding] = Field(default=[SCORE])
    """Also `generate`, which reads the answer that the model writes, for a server without log-probabilities."""
    metric: Literal["macro_f1", "accuracy"] = "macro_f1"
    """Or `accuracy`: what comparisons, figures and headline tables use. `metrics.csv` has both."""
    baselines: Axis[str] = Field(default=list(BASELINES))
    """The `methods` that the others are compared with, yours included. Marks in tables and the `gains` figure refer to
    the first."""
    ablations: Several[Ablation] = Field(default_factory=list)
    """Replace `in_context`'s shuffled term by `content_free` inputs or by `random_words` of the test rows."""
    templates: Axis[str] = Field(default=[DEFAULT])
    """Also the top level's or a dataset's `templates`, and the built-in `plain`, `question` and `bare`."""
    demonstrations: dict[str, DemonstrationSet] = Field(default_factory=dict)
    """Name: a demonstration set. `{}` is the ordinary draw."""

    @field_validator("demonstrations", mode="before")
    @classmethod
    def _a_set_for_each_value(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        sets = {}
        for name, rule in chain.from_iterable(starmap(_expanded, given.items())):
            if name in sets:
                raise ValueError(f"the set {quoted(name)} is given twice.")
            sets[name] = rule
        return sets

    @model_validator(mode="after")
    def _baselines_run(self) -> Self:
        unknown = [name for name in self.baselines if name not in self.methods]
        if unknown and self.baselines != list(BASELINES):
            raise ValueError(f"`baselines` names {unknown[0]!r}, which is not in `methods`.")
        return self

    @model_validator(mode="after")
    def _retriever_is_used(self) -> Self:
        if self.retriever != BM25 and not self.retrieves:
            raise ValueError(f"`retriever` needs `selection: {NEAREST}`.")
        return self

    @property
    def retrieves(self) -> bool:
        return NEAREST in (self.selection, *(rule.selection for rule in self.demonstrations.values()))

    @property
    def uses_training_rows(self) -> bool:
        """Whether `fit_size` rows are drawn even if no method learns: to retrieve from, or to cross-validate on."""
        return self.retrieves or self.folds is not None

    @property
    def retrieving_model(self) -> str | None:
        return None if self.retriever == BM25 else self.retriever

    @property
    def method_decodings(self) -> list[Decoding]:
        """Each method runs once for each of these, under a name of its own."""
        return self.decoding

    @property
    def used_baselines(self) -> list[str]:
        """The default ones count only if they are among the methods."""
        return [name for name in self.baselines if name in self.methods]


class DemuxTraining(Section):
    encoder: str = "google-bert/bert-base-uncased"
    """A Hugging Face id or folder."""
    seeds: Axis[NonNegativeInt] = Field(default=[0])
    """One training run each."""
    learning_rate: PositiveFloat = 2e-5
    """Of the optimiser."""
    batch_size: PositiveInt = 32
    """Texts in a training step."""
    epochs: PositiveInt = 20
    """At most."""
    patience: PositiveInt = 5
    """Epochs without a better dev micro-F1 before stopping."""
    class_weights: bool = False
    """Weigh a label's positives by the square root of the odds against it."""
    max_tokens: PositiveInt = 512
    """Longer texts are cut, and counted in a warning."""


class Demux(DemuxTraining):
    resources: Resources = Field(default_factory=Resources)
    """What its training job asks for."""


class Annotators(Experiment):
    study: Literal["annotators"] = "annotators"
    """Must be given."""
    models: Distinct[str]
    """Or `[]`, to judge only a dataset's `machines`."""
    seeds: Axis[NonNegativeInt] = Field(default=[0, 1, 2])
    """Each draws other demonstrations."""
    shots: Axis[PositiveInt] = Field(default=[45])
    """Demonstrations for ICL."""
    cot_shots: Axis[PositiveInt] | None = None
    """For chain of thought. Unset is `shots`, capped at 15."""
    eval_size: PositiveInt = 100
    """Evaluation texts per group at most, the same for every seed."""
    groups: dict[str, Axis[Axis[str]]] = Field(default_factory=dict)
    """Dataset: lists of annotators. Unset takes the dataset's `groups`, or else searches by overlap."""
    group_size: int = Field(default=3, ge=2)
    """For the search, which names whom it leaves out. Up to 12 annotators who share 90% of the texts are one group."""
    group_count: PositiveInt = 2
    """Disjoint groups that the search keeps at most."""
    prompting: Distinct[Literal["icl", "cot"]] = Field(default=["icl"])
    """Also `cot`. With `[]`, only the methods that see training labels run."""
    decoding: Axis[Decoding] = Field(default=[GENERATE])
    """Also `score`, for ICL. A chain of thought is always generated."""
    max_candidates: PositiveInt = 16
    """Label sets scored. The empty set and each single label always are."""
    chain_tokens: PositiveInt = 128
    """Tokens allowed for a chain."""
    aggregates: Several[Aggregate] = Field(default_factory=list)
    """Further perspectives: `union`, `unanimity`, `dawid_skene`."""
    replaced: Several[Annotated[float, Field(gt=0, le=1)]] = Field(default_factory=list)
    """Shares of an annotator's ICL demonstration labels to replace by others', such as `[0.5, 1]`."""
    methods: Axis[str] = Field(default=[UNCALIBRATED])
    """Calibration methods, which need scored decoding, and those that learn each annotator."""
    held_out: PositiveInt | None = 8
    """Fewer than all, since each earlier one costs most of a long prompt."""
    trend_test: Literal["annotators", "runs"] = "annotators"
    """What a trend figure's star means: that its claim holds over whole annotators, or that p < 0.05 by the paper's
    test over `runs`, which rejects too often."""
    epsilon: Share = 0.1
    """By how much a model may fall short of an annotator in the stand-in test, since it costs less."""
    predict_with: Literal["last", "best"] = "last"
    """Which of the learners in `methods` `predict` takes without a run: the `last`, or the `best` on the labelled
    rows."""
    demux: Demux | None = None
    """`true`, or the settings below, to train the Demux baseline."""
    # No keys: this study has one prompt, where the other has a grid of them.
    label_spaces: ClassVar[list[LabelSpace]] = ["original"]
    templates: ClassVar[list[str]] = [DEFAULT]
    demonstrations: ClassVar[dict[str, DemonstrationSet]] = {}
    method_decodings: ClassVar[list[Decoding]] = [SCORE]  # its runs have a column for the decoding instead
    needs_annotators: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _no_model_no_prompts(cls, given: Any) -> Any:
        return {"prompting": [], **given} if isinstance(given, dict) and given.get("models") == [] else given

    @field_validator("demux", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        try:
            return {} if TypeAdapter(bool).validate_python(value) else None
        except ValidationError:
            return value

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not self.models and (self.prompting or self.methods != [UNCALIBRATED]):
            raise ValueError("`prompting` and `methods` need a model in `models`.")
        if self.replaced and "icl" not in self.prompting:
            raise ValueError("`replaced` needs `icl` in `prompting`.")
        if len(self.lambdas) > 1 or len(self.shuffles) > 1:
            raise ValueError("this study takes one value in `lambdas` and one in `shuffles`.")
        if unknown := self.groups.keys() - set(self.datasets):
            raise ValueError(f"`groups` names {min(unknown)!r}, which is not in `datasets`.")
        return self

    @property
    def uses_training_rows(self) -> bool:
        """Whether `fit_size` rows are drawn even if no method learns: with no groups, they describe the annotators."""
        return not self.prompting

    def decodings_for(self, prompting: str) -> Sequence[str]:
        """A chain of thought can only be generated."""
        return self.decoding if prompting == "icl" else ["generate"]

    def shots_for(self, prompting: str) -> list[int]:
        if prompting == "icl":
            return self.shots
        return self.cot_shots or sorted({min(shots, COT_SHOTS) for shots in self.shots})


EXPERIMENTS: dict[str, type[Calibration | Annotators]] = {"calibration": Calibration, "annotators": Annotators}
