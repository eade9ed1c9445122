"""A model in memory, answering requests on the prefix-sharing engine."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import torch
import transformers

from priorscope.backends.backend import PinnedFiles
from priorscope.backends.local import loading
from priorscope.backends.local.arithmetic import own_arithmetic
from priorscope.backends.local.blocks import Block, BlockBuilder
from priorscope.backends.local.engine import lanes, selfcheck
from priorscope.backends.local.engine.compiling import Compiler
from priorscope.backends.local.engine.engine import Engine
from priorscope.backends.local.engine.runners import RUNNERS, TreeRunner
from priorscope.backends.local.engine.tree import ScoringTree
from priorscope.backends.local.machine import is_out_of_memory
from priorscope.backends.local.pretrained import DOES_NOT_FIT
from priorscope.backends.progress import progress_bar
from priorscope.backends.requests import Reply, Request, cut_at_stop
from priorscope.common.errors import PriorscopeError
from priorscope.common.records import Details
from priorscope.config.models import ModelSetup

log = logging.getLogger(__name__)

BATCH_TOKENS = {"cpu": 1024, "mps": 1024, "cuda": 2048}
# The self-check takes longer than loading, and each call of `score` loads anew. So a process checks a model once.
VERDICTS: dict[object, selfcheck.Verdict] = {}

Answers = Generator[tuple[int, Reply], None, None]  # each request's index, with its reply


@dataclass
class LoadedModel:
    engine: Engine
    long_engine: Engine  # for prompts over the model's `short_limit`
    builder: BlockBuilder
    details: Details
    compiler: Compiler | None

    @classmethod
    def of(
        cls, model: ModelSetup, pinned: PinnedFiles, adapter: PinnedFiles | None, dtype: str, builder: BlockBuilder
    ) -> Self:
        log.info("Loading %s in %s.", model.source, model.quantization or dtype)
        with own_arithmetic():  # PyTorch starts its threads here
            weights = loading.load_weights(model, pinned, dtype, adapter)
            devices = tuple(parameter.device for parameter in weights.parameters())
            key = (pinned, adapter, dtype, model.quantization, model.trust_remote_code, devices)
            verdict = VERDICTS[key] = selfcheck.prepare(weights, known=VERDICTS.get(key))
        device = weights.device
        details: Details = {
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
            "path": verdict.runner.name,
            "tuned": verdict.tuned,
            "drift": verdict.drift,
            "torch": str(torch.__version__),
            "transformers": transformers.__version__,
        }
        batch_tokens = model.batch_tokens or BATCH_TOKENS[device.type]
        if not model.batch_tokens and device.type == "cpu" and weights.dtype == torch.bfloat16 and verdict.tuned:
            batch_tokens *= 2  # in the same memory. Its products are quicker, so each pass's fixed cost weighs more
        engine, long_engine = (
            Engine(weights, runner, batch_tokens) for runner in (verdict.runner, verdict.long_runner)
        )
        compiles = device.type == "cuda" and verdict.runner is TreeRunner
        return cls(engine, long_engine, builder, details, Compiler(engine) if compiles else None)

    @property
    def lane_count(self) -> int:
        has_lanes = self.engine.runner is TreeRunner and self.details["tuned"] and lanes.are_useful(self.engine.model)
        return lanes.LANES if has_lanes else 1

    def answer(self, requests: Sequence[Request], after_pass: Callable[[], None]) -> Answers:
        """`after_pass` is called before a pass's replies are given out, and may raise to withhold them."""
        log.info("Tokenising %d requests.", len(requests))
        tokens = tokenised = 0
        with progress_bar(self.builder.source, 0, "token") as progress:

            def on_pass(count: int) -> None:
                after_pass()
                progress.update(count)

            self.engine.on_pass = self.long_engine.on_pass = on_pass
            for blocks in self.builder.stages(requests, self.lane_count):
                tokens += sum(block.tokens for block in blocks)
                tokenised += sum(len(block.indices) for block in blocks)
                progress.total = tokens * len(requests) // tokenised  # as if the rest were like these
                log.info("Computing %d distinct prompt tokens for the first %d requests.", tokens, tokenised)
                yield from self._stage(requests, blocks, tokens_left=progress.total - progress.n)

    def _stage(self, requests: Sequence[Request], blocks: list[Block], tokens_left: int) -> Answers:
        if short := [block for block in blocks if not block.is_long]:
            if self.compiler:
                self.compiler.speed_up(short[0].tree.nodes, tokens_left)
            yield from self._persisting(self.engine, requests, short)
        for block in [block for block in blocks if block.is_long]:
            log.warning(
                "%d prompts have over %d tokens, so they take the slower `%s` path.",
                len(block.indices),
                self.builder.short_limit,
                self.long_engine.runner.name,
            )
            yield from self._persisting(self.long_engine, requests, [block])

    def _persisting(self, engine: Engine, requests: Sequence[Request], blocks: list[Block]) -> Answers:
        """Answer the blocks. Go on in one stream of half batches if memory runs out, and uncompiled if need be."""
        waiting = dict.fromkeys(index for block in blocks for index in block.indices)
        while True:
            try:
                with closing(self._side_by_side(engine, requests, blocks)) as answers:
                    for index, reply in answers:
                        del waiting[index]
                        yield index, reply
                return
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    if engine.runner in RUNNERS:
                        raise
                    engine.runner = TreeRunner
                    log.warning("Going on uncompiled, after %.300r", error)
                elif engine.batch_tokens == 1:
                    raise PriorscopeError(DOES_NOT_FIT.format(source=self.builder.source)) from error
                else:
                    engine.batch_tokens //= 2
                    log.warning("Out of memory. Going on with batches of %d tokens.", engine.batch_tokens)
            torch.cuda.empty_cache()
            if not waiting:
                return
            blocks = list(self.builder.by_length(requests, list(waiting)))

    def _side_by_side(self, engine: Engine, requests: Sequence[Request], blocks: list[Block]) -> Answers:
        """Answer one block in this process, or several in a lane each."""
        if len(blocks) == 1:
            yield from self.replies(engine, requests, blocks[0])
            return
        engine = replace(engine, lanes=len(blocks)).after_trunk(blocks[1].tree.nodes[:, : blocks[1].shared])

        def lane(block: Block, send: lanes.Send) -> None:
            for answer in self.replies(replace(engine, on_pass=send), requests, block):
                send(answer)

        with closing(lanes.side_by_side([partial(lane, block) for block in blocks])) as messages:
            for message in messages:
                if isinstance(message, tuple):
                    yield message
                else:
                    engine.on_pass(message)

    def replies(self, engine: Engine, requests: Sequence[Request], block: Block) -> Answers:
        """Yield the index and reply of each request of the block, as it is done."""
        if isinstance(block.tree, ScoringTree):
            for position, scored in engine.score(block.tree):
                yield block.indices[position], Reply(scored.log_probabilities, states=scored.states)
            return
        ends, asked = self._end_tokens(), [requests[index] for index in block.indices]

        def reply(position: int, tokens: list[int]) -> Reply:
            ended = tokens[-1] in ends
            text = self.builder.encoder.decode(tokens[:-1] if ended else tokens)
            cut = cut_at_stop(text, asked[position].stop)
            return Reply(text=text if cut is None else cut, finished=ended or cut is not None)

        def is_done(position: int, tokens: list[int]) -> bool:
            return len(tokens) >= asked[position].max_new_tokens or reply(position, tokens).finished

        for position, generated in engine.generate(block.tree, is_done):
            yield block.indices[position], replace(reply(position, generated.tokens), states=generated.states)

    def _end_tokens(self) -> set[int]:
        ends = self.engine.model.generation_config.eos_token_id
        return {*(ends if isinstance(ends, list) else [ends]), self.builder.encoder.tokenizer.eos_token_id} - {None}
