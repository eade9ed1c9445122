"""The `models` section."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from priorscope.config.base import Section
from priorscope.config.spelling import as_typed

OPENAI_URL = "https://api.openai.com/v1"
BY_MACHINE = ("auto", "fast")  # the values of `dtype` that the machine which scores first resolves
FIXED_PARAMETERS = {"model", "messages", "prompt", "echo", "n", "stream"}  # the reading of a reply depends on them
RESERVED_ARGUMENTS = {"add_generation_prompt", "chat_template", "continue_final_message", "tokenize"}


class Api(Section):
    """An OpenAI-compatible server."""

    base_url: str = Field(default=OPENAI_URL, pattern=r"^https?://")
    """The address before `/chat/completions`."""
    key_variable: str | None = None
    """The environment variable with the key. Unset is `OPENAI_API_KEY` for OpenAI, and no key elsewhere."""
    endpoint: Literal["chat", "completions"] = "chat"
    """Or `completions`."""
    scoring: Literal["top", "token_ids", "echo", "none"] = "top"
    """Or `token_ids`, for vLLM; `echo`, which needs `completions`; or `none`, for a server that gives no scores."""
    top_logprobs: PositiveInt = 20
    """Alternatives to ask for."""
    concurrency: PositiveInt = 8
    """Requests at once."""
    retries: NonNegativeInt = 6
    """Per request."""
    timeout: PositiveFloat = 120
    """Seconds for a whole call."""
    token_cap: PositiveInt = 5_000_000
    """Tokens that one run may spend on this model."""
    parameters: Annotated[dict[str, JsonValue], BeforeValidator(as_typed)] = Field(default_factory=dict)
    """More fields for every request, such as `{seed: 1}`; `null` leaves one out. Changing them rescores, except
    those that only bill, such as `service_tier`."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        # Neither message repeats the value, which may be a key.
        if "@" in self.base_url or "?" in self.base_url:
            raise ValueError("`base_url` is recorded, so it cannot hold a password or a query. Use `key_variable`.")
        if self.key_variable and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", self.key_variable):
            raise ValueError("`key_variable` is the name of an environment variable, in capitals, not the key.")
        if self.scoring == "echo" and self.endpoint != "completions":
            raise ValueError("`scoring: echo` needs `endpoint: completions`.")
        if fixed := FIXED_PARAMETERS & self.parameters.keys():
            raise ValueError(f"`parameters` cannot change `{min(fixed)}`, which priorscope sets itself.")
        return self


class Resources(Section):
    """What one scoring or training job asks of a cluster."""

    gpus: NonNegativeInt = 1
    """Set 0 on a cluster without GPUs."""
    threads: PositiveInt | None = None
    """Unset is 4 on a cluster, and locally all cores or a GPU's share of them."""
    mem_mb: PositiveInt = 16_000
    """Host memory."""
    runtime: PositiveInt = 240
    """Minutes."""
    extra: Annotated[dict[str, int | str], BeforeValidator(as_typed)] = Field(default_factory=dict)
    """More Snakemake resources on a cluster, such as `{slurm_partition: gpu}`."""

    @property
    def cards(self) -> int:
        """The GPUs that the job is given. A `gres` such as `gpu:a100:4` takes the place of `gpus`."""
        asked = [part.split(":")[-1] for part in str(self.extra.get("gres", "")).split(",") if part.startswith("gpu")]
        counts = [int(last) if last.isdigit() else 1 for last in asked]
        return self.gpus and (sum(counts) or int(self.extra.get("gpu", self.gpus)))


class ModelSource(Section):
    """Which model: the keys that pinning reads."""

    source: str
    """A Hugging Face id, a folder, or the model's name on a server."""
    revision: str | None = None
    """A branch, tag or commit. For a server, any text: changing it rescores."""
    tokenizer: str | None = None
    """An id or folder, if not the model's own."""
    adapter: str | Literal[False] | None = None
    """A LoRA adapter for `source`, as an id or folder. `false` ignores one that lies beside the weights."""
    api: Api | None = None
    """A server, for a hosted model."""
    is_encoder: bool = False
    """It is set for the model that an experiment names as its `encoder`."""

    @property
    def gives_probabilities(self) -> bool:
        return self.api is None or self.api.scoring != "none"

    @field_validator("adapter", mode="before")
    @classmethod
    def _adapter_is_named(cls, adapter: object) -> object:
        if adapter is True:
            raise ValueError("name the adapter's folder or Hub id. For one beside the weights, repeat `source`.")
        return adapter

    @property
    def full_source(self) -> str:
        """For tables and lists, where an adapted model must not pass for its base."""
        return f"{self.source} + {self.adapter}" if self.adapter else self.source

    @model_validator(mode="after")
    def _adapter_is_local(self) -> Self:
        if self.adapter and self.api:
            raise ValueError("`adapter` needs a local model. For a server, put its name for the adapter in `source`.")
        return self


class ModelSetup(ModelSource):
    """How it is run: the keys that scoring reads."""

    dtype: Literal["auto", "fast", "float32", "bfloat16", "float16"] = "auto"
    """Or `fast`, `float32`, `bfloat16`, `float16`. The page Models says what `auto` and `fast` come to."""
    quantization: Literal["4bit", "8bit"] | None = None
    """`4bit` (NF4) or `8bit`, with bitsandbytes."""
    chat_template: bool = False
    """Send the prompt as a user's turn, and read the label at the start of the reply."""
    chat_template_arguments: dict[str, bool | int | float | str] = Field(default_factory=dict)
    """Variables of the chat template, such as `{date_string: 1 May 2025}`."""
    system_prompt: str | None = None
    """A system message before every prompt. For a local model it turns `chat_template` on."""
    chat_turns: bool = False
    """Send each demonstration as a user's turn and an assistant's. For a local model it turns `chat_template` on."""
    trust_remote_code: bool = False
    """Run the model's own code."""
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """Or `cpu`, `cuda`, `mps`."""
    batch_tokens: PositiveInt | None = None
    """Tokens computed at a time. Unset is 1,024, or 2,048 on CUDA and in bfloat16 on a CPU that has it. An encoder on
    CUDA takes 8,192."""

    @property
    def gpus_to_lease(self) -> int | None:
        """None in a job, which has been given its GPUs."""
        return None

    @property
    def is_chat(self) -> bool:
        """Whether it is sent messages, and not plain text."""
        return self.api.endpoint == "chat" if self.api else self.chat_template or bool(self.chat_keys)

    @property
    def chat_keys(self) -> dict[str, Any]:
        """`system_prompt` and `chat_turns`, where they are set."""
        return {key: value for key in ("system_prompt", "chat_turns") if (value := getattr(self, key))}

    @field_validator("system_prompt")
    @classmethod
    def _lists_no_labels(cls, text: str | None) -> str | None:
        if field := re.search(r"\{labels(_or|_and)?\}", text or ""):
            raise ValueError(
                f"{field[0]} is filled in only in a dataset's `instruction`, since a model serves several."
            )
        return text

    @model_validator(mode="after")
    def _takes_messages(self) -> Self:
        if self.chat_keys and not self.is_chat:
            raise ValueError(f"`{min(self.chat_keys)}` needs `endpoint: chat`, since `completions` takes plain text.")
        return self

    @model_validator(mode="after")
    def _arguments_have_a_template(self) -> Self:
        if self.chat_template_arguments and (self.api or not self.is_chat):
            raise ValueError(
                "`chat_template_arguments` needs a local model with `chat_template: true`. "
                "For a server, use `api: {parameters: {chat_template_kwargs: …}}`."
            )
        if taken := self.chat_template_arguments.keys() & RESERVED_ARGUMENTS:
            raise ValueError(f"`chat_template_arguments` cannot set `{min(taken)}`, which priorscope decides.")
        return self


class Model(ModelSetup):
    """With `api`, the server decides how the model runs, and the keys for a local one have no effect."""

    resources: Resources = Field(default_factory=Resources)
    """What its scoring job asks for."""
    title: str = ""
    """Its name in figures and printed tables."""
    family: str = "Other"
    """Its row in figures by size."""
    billions: PositiveFloat | None = None
    """Its size in those figures."""

    @property
    def gpus_to_lease(self) -> int | None:
        return self.resources.cards
