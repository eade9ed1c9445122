"""Label sets from generated or scored answers, beside those that each perspective really gave."""

from collections.abc import Mapping, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from priorscope.common.records import Keys
from priorscope.common.tables import groups
from priorscope.config.datasets import DatasetWording
from priorscope.config.experiments import UNCALIBRATED, Annotators
from priorscope.data.annotations import AGGREGATE
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.demonstrations import Answer
from priorscope.fewshot.evidence import is_unanswered
from priorscope.fewshot.generation import read_reply
from priorscope.fewshot.learners import Learner
from priorscope.fewshot.methods import METHODS, AnyMethod
from priorscope.fewshot.models import RecordedModel
from priorscope.fewshot.predictor import Options, Predictor
from priorscope.fewshot.prompt import TEST, was_skipped
from priorscope.studies.annotators.cells import KEYS, SCHEMA, cells, is_calibrated, predictions_table
from priorscope.studies.annotators.everyone import EVERYONE
from priorscope.studies.annotators.learning import learnt_runs, make_predictor, run_keys
from priorscope.studies.annotators.samples import CELL_IN_DATASET
from priorscope.studies.records import PredictedDataset, PromptedDataset
from priorscope.studies.study import Rows


def predict_runs(
    experiment: Annotators,
    wording: DatasetWording,
    methods: Mapping[str, AnyMethod],
    samples: Rows[PromptedDataset],
    scores: pa.Table,
) -> tuple[list[pa.Table], PredictedDataset]:
    """Return one dataset's predictions, a table for each run, and their record."""
    options = Options(
        experiment.lambdas[0], experiment.shuffles[0], None, experiment.normalise_probes, restore_rates=True
    )
    queries = samples.frame[samples.frame["part"] == "query"]
    truth = dict(iter(queries.groupby(["group", "perspective"], sort=False)["labels"]))
    cell_at = {_place(keys): cell for keys, cell in cells(wording, samples)}
    uncalibrated = {UNCALIBRATED: METHODS[UNCALIBRATED]}
    learners = {name: method for name, method in methods.items() if isinstance(method, Learner)}
    calibrations = uncalibrated | {name: method for name, method in methods.items() if name not in learners}
    tables, skipped = [SCHEMA.empty_table()], []
    for keys, rows in groups(scores, KEYS.names):
        if keys["group"] == EVERYONE:
            continue
        cell, tests = cell_at[_place(keys)], rows.filter(pc.equal(rows["role"], TEST))
        about = {key: tests[key] for key in ("example_id", "text", "generated")}
        perspectives = _compared_with(keys, queries, samples.record)
        for name, method in (calibrations if is_calibrated(keys) else uncalibrated).items():
            runs = [keys | {"perspective": perspective, "method": name} for perspective in perspectives]
            if was_skipped(rows):
                skipped += runs
                continue
            if keys["decoding"] == "generate":
                probabilities, answers = None, _generated_answers(cell, tests)
            else:
                model = RecordedModel(rows, [demonstration.answer for demonstration in cell.demonstrations.shared])
                texts = tests["text"].to_pylist()
                probabilities = Predictor(cell, model, method, options).predict(texts).probabilities
                chosen = zip(cell.answers.choose(probabilities), is_unanswered(model.score(cell, texts)), strict=True)
                answers = [None if unanswered else answer for answer, unanswered in chosen]
            for run in runs:
                columns = {**run, **about, "labels": truth[run["group"], run["perspective"]]}
                tables.append(predictions_table(columns, answers, probabilities, samples.record.label_names))
    rows = _learning_rows(scores)
    for name, learner in learners.items():
        if learner.reads != "texts" and was_skipped(rows):
            skipped += run_keys(samples, name)
        else:
            predictor = make_predictor(wording, samples, RecordedModel(rows, []), learner)
            tables.append(learnt_runs(predictor, samples, name))
    return tables, PredictedDataset.taken_from(samples.record, skipped=skipped)


def _learning_rows(scores: pa.Table) -> pa.Table:
    """They come last. A slice, unlike a filter, does not copy their states."""
    return scores.slice(len(scores) - scores["group"].to_pylist().count(EVERYONE))


def _place(keys: Keys) -> tuple[object, ...]:
    return tuple(keys[name] for name in CELL_IN_DATASET)


def _compared_with(keys: Keys, queries: pd.DataFrame, record: PromptedDataset) -> list[str]:
    """A posterior is compared with its own perspective, and the prior with every perspective that has one."""
    if keys["stage"] == "posterior":
        return [str(keys["perspective"])]
    if keys["prompting"] == "cot":
        return [*record.groups[str(keys["group"])].members, AGGREGATE]
    return list(queries.loc[queries["group"] == keys["group"], "perspective"].unique())


def _generated_answers(cell: Cell, tests: pa.Table) -> Sequence[Answer | None]:
    replies = zip(tests["generated"].to_pylist(), tests["finished"].to_pylist(), strict=True)
    return [read_reply(cell, text, finished) for text, finished in replies]
