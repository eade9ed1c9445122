"""A transformers model on this machine. It imports torch and loads weights only when it must answer."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from priorscope.backends.backend import Overflow, PinnedFiles, Responder
from priorscope.backends.local import machine, pretrained
from priorscope.backends.local.blocks import BlockBuilder
from priorscope.backends.local.chat import ChatTemplate
from priorscope.backends.local.encoding import Encoder
from priorscope.backends.local.pinning import FolderWatch
from priorscope.backends.requests import AS_TEXT, Chat, Reply, Request
from priorscope.common.errors import PriorscopeError
from priorscope.common.process import importing
from priorscope.common.records import Details
from priorscope.config.models import ModelSetup

if TYPE_CHECKING:
    from priorscope.backends.local.loaded import LoadedModel

MOST_OVERHEAD = 256  # tokens that BOS or a label's ending may add


class LocalModel(Responder):
    def __init__(
        self, model: ModelSetup, weights: PinnedFiles, tokenizer: PinnedFiles, adapter: PinnedFiles | None, dtype: str
    ) -> None:
        self.model, self.weights, self.adapter, self.dtype = model, weights, adapter, dtype
        self.details: Details = {}
        self.watches = [FolderWatch.of(pinned) for pinned in {weights, tokenizer, adapter} if pinned]
        if model.adapter is None and pretrained.holds_adapter(weights):
            raise PriorscopeError(
                f"{model.source} has an adapter beside its weights. Under `models`, set `adapter: {model.source}` to "
                "apply it, or `adapter: false` if it is merged into them already or not wanted."
            )
        config = pretrained.load_config(weights, model.trust_remote_code)
        self.limit = pretrained.context_limit(config)
        loaded = pretrained.load_tokenizer(tokenizer, model.trust_remote_code)
        chat = ChatTemplate(loaded, model.chat_template_arguments, Chat(**model.chat_keys)) if model.is_chat else None
        self.encoder = Encoder(loaded, chat)
        self.builder = BlockBuilder(model.full_source, self.encoder, self.limit, pretrained.short_limit(config))

    @cached_property
    def loaded(self) -> "LoadedModel":
        with importing():
            from priorscope.backends.local.loaded import LoadedModel

        for watch in self.watches:
            watch.require_pinned()
        try:
            loaded = LoadedModel.of(self.model, self.weights, self.adapter, self.dtype, self.builder)
        finally:  # a half-written checkpoint also makes loading fail, and this names the cause
            for watch in self.watches:
                watch.require_pinned()
        self.details = loaded.details
        return loaded

    def too_long(self, requests: Sequence[Request]) -> dict[int, Overflow]:
        if not (limit := self.limit):
            return {}
        markup = len("".join(self.encoder.chat.around_messages()).encode()) if self.encoder.chat else 0
        lengths_at_most = (_most_tokens(self.encoder.as_read(request), markup) for request in requests)
        doubtful = [index for index, length in enumerate(lengths_at_most) if length > limit - MOST_OVERHEAD]
        encoded = self.encoder.encode([requests[index] for index in doubtful])
        lengths = zip(doubtful, (request.length for request in encoded), strict=True)
        return {index: Overflow(length, limit) for index, length in lengths if length > limit}

    def is_special(self, tag: str) -> bool:
        return tag in self.encoder.special

    def as_sent(self, request: Request) -> str:
        context = self.encoder.as_read(request).joined()[0].replace(AS_TEXT, "")
        return self.encoder.chat.up_to_reply(context) if self.encoder.chat else context

    def label_tokens(self, request: Request) -> list[list[str]]:
        [encoded] = self.encoder.encode([request])
        return [[self.encoder.decode([token]) for token in tail] for tail in encoded.tails]

    def tokens(self, requests: Sequence[Request]) -> int:
        return sum(block.tokens for stage in replace(self.builder, limit=None).stages(requests) for block in stage)

    def speed_advice(self) -> str | None:
        model = self.model
        would_pay = not machine.may_use_gpu(model) and machine.cpu_has_bfloat16() and not model.quantization
        if model.dtype == "auto" and would_pay and pretrained.bears_bfloat16(self.weights):
            return (
                "This CPU has bfloat16 instructions, so `dtype: bfloat16` can be up to twice as fast. "
                "It rounds the scores, and counts as another model: stored replies are not reused."
            )
        return None

    def answer(self, requests: Sequence[Request]) -> Generator[tuple[int, Reply], None, None]:
        # The engine keeps this function. A method of `self` would close a cycle, and the weights would outlive us.
        return self.loaded.answer(requests, after_pass=partial(_require_same_weights, self.watches))


def _require_same_weights(watches: Sequence[FolderWatch]) -> None:
    for watch in watches:
        watch.require_not_overwritten()


def _most_tokens(request: Request, markup: int) -> int:
    """No token is shorter than a byte. A chat template adds at most `markup` bytes to each exchange."""
    label = max((len(label.encode()) for label in request.continuations), default=request.max_new_tokens)
    return len(request.context.encode()) + label + markup * request.user_turns
