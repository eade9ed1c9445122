"""`priorscope check`: what a run would ask, and what that would cost. It writes no results and loads no weights."""

import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tabulate import tabulate

from priorscope.backends.choice import require_scorable
from priorscope.backends.local.counting import without_torch
from priorscope.backends.requests import CHARACTERS_PER_TOKEN
from priorscope.cli.status import command, going_on
from priorscope.config.experiments import DEFAULT, Ablation
from priorscope.config.plan import Plan
from priorscope.data.annotations import names_in
from priorscope.data.record import DatasetRecord
from priorscope.fewshot.methods import AnyMethod, Method
from priorscope.fewshot.probes import KINDS, ablation_probe
from priorscope.fewshot.prompt import ALL_QUERIES, LABEL_ALONE, LABEL_AND_TEXT, TEST, TRAIN, text_table
from priorscope.studies.records import PromptedDataset
from priorscope.studies.study import Rows
from priorscope.workflow.cost import Grid, JobCost, ModelCost, other_steps, seeds_to_count, with_seeds
from priorscope.workflow.experiments import demands_of, methods_of
from priorscope.workflow.project import draw_prompts, is_finished, read_dataset, read_plan
from priorscope.workflow.workload import prompt_settings

TOTALS = ("model", "tokens left", "hours", "disk", "weights to download", "paid tokens")
UNKNOWN = "?"
MOST_KEPT_PROMPTS = 50_000  # of an experiment, in case a later one has the same


def run(configs: list[Path], without: Sequence[str] = (), tflops: float | None = None) -> int:
    """Returns 1 if a run would stop."""
    plan = read_plan(configs, without)
    if plan.figures.font or plan.figures.colours:
        from priorscope.report.style import styled  # only then, since Matplotlib is slow to import

        with styled(plan.figures):  # it refuses a font or a colour that does not exist
            pass
    with nullcontext() if plan.retrievers else without_torch(plan.models[name] for name in plan.needed_models):
        check = Check(plan)
        for name in plan.experiments:
            check.show_experiment(name)
        print("\n===== Totals =====", *check.totals(tflops), sep="\n")
    unusable = {name: cost.problem for name, cost in check.costs.items() if cost.problem and cost.tokens_left}
    if unusable:
        print("\nThese models cannot run here:", *(f"  {name}: {why}" for name, why in unusable.items()), sep="\n")
        print(*going_on(plan, unusable, command("run", configs, without)), sep="\n")
    if check.would_overflow:
        print("\nThe run would stop at the prompts that are too long. Lower `shots`, or set `on_overflow: skip`.")
    return int(bool(unusable) or check.would_overflow)


class Check:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.costs: dict[str, ModelCost] = {}
        self.other_seconds, self.other_bytes = 0.0, 0
        self.would_overflow = False
        self._read = cache(partial(read_dataset, plan))
        self._shown: set[object] = set()
        self._small_grids: dict[str, tuple[Grid, list[pa.Table]]] = {}

    def show_experiment(self, name: str) -> None:
        plan, experiment = self.plan, self.plan.experiments[name]
        print(f"\n===== Experiment {name} =====")
        asked_alike = prompt_settings(plan, name)
        grid, texts = self._small_grids.get(asked_alike) or self._show_datasets(name)
        if len(grid.requests) <= MOST_KEPT_PROMPTS:
            self._small_grids[asked_alike] = grid, texts
        if grid.scale > 1:
            counted = round(len(experiment.seeds) / grid.scale)
            print(f"\nIt is large, so the counts are scaled up from {counted} of each dataset's seeds.")
        states_bytes, has_work = 0, False
        for model in plan.asked(name):
            if model not in self.costs:
                self.costs[model] = ModelCost.of(plan, model)
            asked = Grid.of(texts, 1) if plan.models[model].is_encoder else grid
            job = self._show_model(name, self.costs[model], asked)
            states_bytes += self.costs[model].states_bytes(asked.requests)
            has_work |= bool(job.missing or job.shared)
            self.would_overflow |= bool(job.too_long) and experiment.on_overflow == "error"
        if not plan.asked(name):
            print("\nIts methods need no model.")
        if has_work or not is_finished(plan, name):
            seconds, size = other_steps(plan, name, grid, states_bytes)
            self.other_seconds, self.other_bytes = self.other_seconds + seconds, self.other_bytes + size

    def _show_datasets(self, name: str) -> tuple[Grid, list[pa.Table]]:
        """Returns the prompts, and the texts for a sentence encoder."""
        plan, seeds = self.plan, seeds_to_count(self.plan, name)
        methods, tables, texts = methods_of(plan, name).values(), [], []
        for dataset in map(self._read, plan.experiments[name].datasets):
            samples, prompts = draw_prompts(with_seeds(plan, name, seeds[dataset.name]), name, dataset)
            tables += prompts
            texts += [text_table(dataset.name, samples.frame)] if plan.encoders(name) else []
            record = PromptedDataset.of(samples.record, plan.datasets[dataset.name], prompts[0])
            _require_enough_rows(methods, prompts, dataset)
            shown = _first_prompts(prompts, record, demands_of(plan, name).own_probes) if plan.needs_model(name) else []
            self._print_once("\n".join([*_describe_dataset(dataset, record), *shown]))
        scale = len(plan.experiments[name].seeds) / len(seeds[dataset.name])
        return Grid.of(tables, scale, plan.may_change_any_request), texts

    def _show_model(self, name: str, cost: ModelCost, grid: Grid) -> JobCost:
        adapted = f" ({cost.model.full_source})" if cost.model.adapter else ""
        print(f"\n--- Model {cost.name}{adapted} ---")
        job = cost.add(grid)
        if cost.model.is_chat and cost.responder:
            tagged = next((row for row, request in enumerate(grid.requests) if request.markup), 0)
            kinds = _kinds_of_prompt(grid.table) | ({" whose template has tags": tagged} if tagged else {})
            for kind, row in kinds.items():
                self._print_once(
                    f"{cost.name} is sent a prompt{kind} as:\n{_quoted(cost.responder.as_sent(grid.requests[row]))}"
                )
        for dataset, request in grid.label_examples:
            require_scorable(cost.model, [request])
            is_new = self._is_new(cost.name, dataset, frozenset(request.continuations))
            if is_new and cost.responder and (pieces := cost.responder.label_tokens(request)):
                print(f"Label tokens in {dataset}:", *pieces)
        for note in job.too_long:
            print("Too long:", note.removeprefix("Skipped "))
        generated = f" and up to {job.generated:,} to generate" if job.generated else ""
        tokens = _prompt_tokens(cost, job.tokens, grid)
        print(f"{job.stored:,} requests are stored; {job.missing:,} are still to compute, with {tokens}{generated}.")
        if job.shared:
            print(f"Another {job.shared:,} are counted in an earlier experiment.")
        if job.missing and cost.responder and (advice := cost.responder.speed_advice()):
            self._print_once(advice)
        if not job.too_long and not cost.model.is_encoder and self._is_new("costs by method", name):
            for line in _costs_by_method(cost, methods_of(self.plan, name), grid):
                print(line)
        return job

    def _print_once(self, text: str) -> None:
        if self._is_new(text):
            print(text)

    def _is_new(self, *about: object) -> bool:
        """Experiments repeat each other."""
        is_new = about not in self._shown
        self._shown.add(about)
        return is_new

    def totals(self, tflops: float | None) -> list[str]:
        rows: list[tuple[Any, ...]] = []  # each has the values of `TOTALS`
        bases: dict[str, list[str]] = {}
        downloads: set[tuple[str, str | None]] = set()
        for name, cost in self.costs.items():
            seconds: float | None = 0
            if cost.tokens_left:
                rate = cost.rate(tflops)
                seconds = cost.seconds(rate) if rate else None
                bases.setdefault(rate.basis if rate else "", []).append(name)
            files = cost.model.source, cost.model.revision  # a model's precisions share them
            download = 0 if files in downloads else cost.download_bytes
            downloads |= {files} if download else set()
            paid = cost.tokens_left if cost.model.api else 0
            rows.append((name, cost.tokens_left, seconds, cost.store_bytes, download, paid))
        rows.append(("other steps", 0, self.other_seconds, self.other_bytes, 0, 0))
        sums = [sum(filter(None, column)) for column in list(zip(*rows, strict=True))[1:]]
        cells = [
            [name, _count(tokens), _hours(seconds), _size(disk), _size(download), _count(paid)]
            for name, tokens, seconds, disk, download, paid in [*rows, ("in all", *sums)]
        ]
        table = tabulate(cells, TOTALS, "plain", colalign=["left", *["right"] * 5], disable_numparse=True)
        return [table, "", *self._notes(bases)]

    def _notes(self, bases: dict[str, list[str]]) -> Iterator[str]:
        for basis, names in bases.items():
            if basis:
                yield f"The hours of {', '.join(names)} rest on {basis}."
            else:
                yield f"The size of {', '.join(names)} is unknown, so the totals lack its hours. Set its `billions`."
        if len(self.costs) > 1:
            yield "Hours are summed over jobs, of which a cluster runs several at once."
        if self.plan.demux:
            yield "Training Demux is not counted."
        if sampled := [name for name, cost in self.costs.items() if cost.is_sampled]:
            yield f"The tokens of {', '.join(sampled)} are counted from a sample."
            yield "There, only the prompt with the most characters in each cell was tried for its length."
        if rough := [name for name, cost in self.costs.items() if cost.tokens_left and _is_guessed(cost)]:
            yield f"The tokens of {', '.join(rough)} are estimated, at {CHARACTERS_PER_TOKEN} characters each."
        for name, cost in self.costs.items():
            if cost.model.api and cost.tokens_left > cost.model.api.token_cap:
                yield f"{name} may stop at its `api.token_cap` of {cost.model.api.token_cap:,}."
        if left_out := dict.fromkeys(model for models in self.plan.left_out.values() for model in models):
            yield f"Left out by `without`: {', '.join(left_out)}."


def _is_guessed(cost: ModelCost) -> bool:
    return bool(cost.model.api) or not cost.responder


def _prompt_tokens(cost: ModelCost, tokens: int, grid: Grid) -> str:
    if cost.model.api:
        return f"roughly {tokens:,} prompt tokens (cap {cost.model.api.token_cap:,})"
    is_exact = not tokens or not (_is_guessed(cost) or grid.is_large)
    return f"{'' if is_exact else 'about '}{tokens:,} distinct prompt tokens"


def _count(number: int) -> str:
    return f"{number:,}" if number else "-"


def _hours(seconds: float | None) -> str:
    if not seconds:
        return UNKNOWN if seconds is None else "-"
    if seconds < 3.6:
        return "<0.001"
    return np.format_float_positional(seconds / 3600, 2 if seconds < 360_000 else 3, fractional=False, trim="-")


def _size(size: int | None) -> str:
    if not size:
        return UNKNOWN if size is None else "-"
    if size < 1e5:
        return "<0.1 MB"
    unit, name = (1e9, "GB") if size >= 1e9 else (1e6, "MB")
    return (
        f"{np.format_float_positional(size / unit, 3 if size >= 100 * unit else 2, fractional=False, trim='-')} {name}"
    )


def _describe_dataset(dataset: Rows[DatasetRecord], record: PromptedDataset) -> list[str]:
    frame, labels = dataset.frame, record.label_names
    if "labels" in frame:
        frame = frame.assign(label=[names_in(mask, labels) or ["none"] for mask in frame["labels"]]).explode("label")
    else:
        frame = frame.assign(label=[labels[index] for index in frame["label"]])
    counts = frame.groupby(["label", "split"]).size().unstack(fill_value=0)
    counts = counts.reindex(counts.index.union(labels), fill_value=0).rename_axis(index=None, columns=None)
    lines = [f"\n--- Dataset {dataset.name} ---", counts.to_string(), *(f"Note: {note}" for note in record.notes)]
    if record.groups:
        lines.append(f"Groups: {', '.join(record.groups)}")
    return lines


def _require_enough_rows(methods: Iterable[AnyMethod], tables: list[pa.Table], dataset: Rows[DatasetRecord]) -> None:
    """A method would otherwise fail only after the scoring."""
    classes = 2 if dataset.record.multilabel else len(dataset.record.labels)
    for method, table in product(methods, tables):
        if isinstance(method, Method) and method.rows_per_class:
            is_scored = pc.list_value_length(table["continuations"]).to_numpy() > 0
            if rows := np.sum(is_scored & (table["role"].to_numpy() == TEST)):
                method.require_rows(rows, classes, dataset.name)


def _first_prompts(tables: list[pa.Table], record: PromptedDataset, own_probes: Collection[str]) -> list[str]:
    """Show a prompt of each kind."""
    lines = ["The first prompt is the prior's, so its labels are random on purpose."] if record.is_priors_prompt else []
    table = pa.concat_tables(tables)
    for kind, row in _kinds_of_prompt(table, own_probes).items():
        lines += [f"A prompt{kind}:", _quoted(table["prefix"][row].as_py() + table["query"][row].as_py())]
    return lines


def _kinds_of_prompt(table: pa.Table, own_probes: Collection[str] = ()) -> dict[str, int]:
    """Return the first row with each template, with a chain of thought and of each of these probes, by its title."""
    kinds = {"": 0} if len(table) else {}
    if "template" in table.column_names and (templates := table["template"].unique().to_pylist()) != [DEFAULT]:
        kinds = {f" with the template {name}": table["template"].index(name).as_py() for name in templates}
    if "prompting" in table.column_names:
        kinds[" with a chain of thought"] = table["prompting"].index("cot").as_py() or -1
    kinds |= {f" of the probe {name}": table["role"].index(name).as_py() for name in own_probes}
    return {title: row for title, row in kinds.items() if row >= 0}


def _quoted(prompt: str) -> str:
    return textwrap.indent(prompt, "  | ", lambda line: True)


def _costs_by_method(cost: ModelCost, methods: Mapping[str, AnyMethod], grid: Grid) -> Iterator[str]:
    """Say what each method adds to the test prompts, and which key bounds the costliest."""
    roles = grid.table["role"].to_numpy()
    asked = {name: np.isin(roles, _roles_of(method)) for name, method in methods.items()}
    if not (asked := {name: rows for name, rows in asked.items() if rows.any()}):
        return
    tests, tokens = roles == TEST, {}
    yield "From an empty store, and each method without the others:"
    for name, rows in {"": tests, **asked}.items():
        what, tokens[name] = f"with {name}" if name else "the test prompts alone", cost.tokens(grid, tests | rows)
        yield f"  {what}: {grid.count(tests | rows):,} requests, with {_prompt_tokens(cost, tokens[name], grid)}"
    costliest = max(asked, key=tokens.__getitem__)
    if tokens[costliest] <= 2 * tokens[""]:
        yield "The test prompts cost more than any method adds. To bound them, lower `eval_size` or `shots`."
        return
    keys = [_bounding_key(role) for role in _roles_of(methods[costliest])]
    if (grid.table["query_row"].to_numpy()[asked[costliest]] != ALL_QUERIES).any():
        keys.append("eval_size")
    advice = " or ".join(f"`{key}`" for key in dict.fromkeys(filter(None, keys)))
    remedy = f"To bound it, lower {advice}." if advice else "Its probe decides how many prompts it asks."
    yield f"`{costliest}` costs the most: {tokens[costliest] / tokens['']:,.1f} times the test prompts alone. {remedy}"


def _roles_of(method: AnyMethod) -> Sequence[str]:
    """Return the roles of the prompts that a method needs beyond the test prompts."""
    if method.label_first:
        return [LABEL_AND_TEXT, LABEL_ALONE]
    if "ablation" in method.parameters:
        return [*method.probes, *map(ablation_probe, get_args(Ablation))]
    return [TRAIN] if method.reads in ("scores", "states") else method.probes


def _bounding_key(role: str) -> str | None:
    return KINDS[role].bounded_by if role in KINDS else "fit_size" if role == TRAIN else None
