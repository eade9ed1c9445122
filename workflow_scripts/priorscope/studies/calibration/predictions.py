"""Apply every method to every cell's scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from priorscope.common.records import Keys
from priorscope.common.tables import groups
from priorscope.config.datasets import DatasetWording
from priorscope.config.experiments import DEFAULT, GENERATE, SCORE, Calibration, Decoding
from priorscope.fewshot.cell import Cell
from priorscope.fewshot.crossfit import Prediction
from priorscope.fewshot.evidence import TIE, Classes, Scores, decide
from priorscope.fewshot.generation import read_answers
from priorscope.fewshot.learners import Learner
from priorscope.fewshot.methods import AnyMethod, Method
from priorscope.fewshot.models import RecordedModel
from priorscope.fewshot.predictor import Options, Predictor, can_run
from priorscope.fewshot.prompt import TEST, was_skipped
from priorscope.fewshot.registry import decoded_methods
from priorscope.fewshot.tally import Tally
from priorscope.fewshot.training import make_training
from priorscope.studies.calibration.cells import CELL, CellKeys, make_cell, set_aside
from priorscope.studies.calibration.learning import learning_curve
from priorscope.studies.calibration.selection import main_lambda, main_shuffles
from priorscope.studies.records import PredictedDataset, PromptedDataset
from priorscope.studies.study import Rows

RUN = pa.schema([*CELL, ("method", pa.string()), ("lambda", pa.float64()), ("variant", pa.string())])
SCHEMA = pa.schema(
    [
        *RUN,
        *((name, pa.string()) for name in ("example_id", "text", "label", "prediction")),
        ("probabilities", pa.list_(pa.float64())),
    ]
)


def predict_runs(
    experiment: Calibration,
    wording: DatasetWording,
    methods: Mapping[str, AnyMethod],
    samples: Rows[PromptedDataset],
    scores: pa.Table,
) -> tuple[list[pa.Table], PredictedDataset]:
    """Return one dataset's predictions, a table for each cell, and their record."""
    labels, training = pa.array(samples.record.label_names), make_training(samples.frame)
    cross_validated = samples.record.cross_validated
    decoded, tally = decoded_methods(methods, experiment.decoding), Tally()
    tables, skipped, learning, left_out = [SCHEMA.empty_table()], [], [], set[str]()
    for keys, rows in groups(scores, CELL.names):
        place = CellKeys.model_validate(keys)
        cell = make_cell(place, wording, samples)
        left_out |= {name for name, (method, _) in decoded.items() if not can_run(method, cell)}
        runs = [
            (keys | {"method": name} | variant, varied, decoding, options)
            for name, (method, decoding) in decoded.items()
            if can_run(method, cell)
            for variant, varied, options in _variants(experiment, method)
        ]
        if was_skipped(rows):
            skipped += [run for run, *_ in runs]
            continue
        models = _recorded_models(rows, cell, experiment.decoding)
        if any(each.reads_answers for each in decoded.values()):
            tally.count_answers(models[GENERATE].written, read_answers(cell, models[GENERATE].written))
        tests = models[experiment.decoding[0]].rows.select(["example_id", "text", "label", "role"])
        tests = tests.filter(pc.equal(tests["role"], TEST))
        texts, cell_tables = tests["text"].to_pylist(), [SCHEMA.empty_table()]
        learnable = training.without(set_aside(samples, place.seed, cell))
        for run, method, decoding, options in runs:
            predictor = Predictor(replace(cell, decoding=decoding), models[decoding], method, options, learnable)
            prediction = held_out_prediction(predictor, texts, cross_validated)
            choices = decide(prediction.preferences)
            cell_tables.append(_table(run, tests, prediction.probabilities, choices, labels))
            if isinstance(method, Learner):
                curve = learning_curve(predictor, texts, tests["label"].to_numpy(), choices, cross_validated)
                learning += [keys | {"method": run["method"]} | point for point in curve]
        tables.append(pa.concat_tables(cell_tables))
    notes = list(samples.record.notes)
    if names := ", ".join(name for name in methods if name not in decoded):
        notes.append(f"With `decoding: generate`, the methods that need probabilities are left out: {names}.")
    if names := ", ".join(name for name in methods if name in left_out):
        notes.append(f"With 0 shots, the methods that need demonstrations are left out: {names}.")
    off_label = list(tally.off_label_notes())
    return tables, PredictedDataset.taken_from(
        samples.record,
        skipped=skipped,
        learning=learning,
        notes=notes,
        off_label=off_label,
        answer_notes=tally.take_notes(),
    )


def places_in(column: pa.ChunkedArray, names: Sequence[str] | pa.Array) -> Classes:
    """Return the index among `names` of each value in a column of the predictions. A null is `TIE`."""
    return np.asarray(pc.index_in(column, pa.array(names)).fill_null(TIE), dtype=np.int64)


def _recorded_models(rows: pa.Table, cell: Cell, decodings: Sequence[Decoding]) -> dict[Decoding, RecordedModel]:
    """One cell's rows by decoding. With only one, they are not copied, since hidden states are large."""
    if len(decodings) == 1:
        return {decodings[0]: RecordedModel(rows, cell.answers.candidates)}
    is_generated = pc.equal(pc.list_value_length(rows["continuations"]), 0)
    masks = {SCORE: pc.invert(is_generated), GENERATE: is_generated}
    return {decoding: RecordedModel(rows.filter(masks[decoding]), cell.answers.candidates) for decoding in decodings}


def held_out_prediction(predictor: Predictor, texts: Sequence[str], cross_validated: bool) -> Prediction:
    """For a cell's evaluation rows, none of which has taught the model that predicts it."""
    if cross_validated and isinstance(predictor.method, Learner):
        return Prediction(*(part[predictor.training_rows.sampled] for part in predictor.out_of_fold()))
    return predictor.predict(texts)


def _variants(experiment: Calibration, method: AnyMethod) -> Iterator[tuple[Keys, AnyMethod, Options]]:
    """Yield a method's runs with their `lambda` and `variant`. A parameter that it does not declare has one value."""
    main = Options(
        main_lambda(experiment.lambdas), main_shuffles(experiment.shuffles), None, experiment.normalise_probes
    )
    if isinstance(method, Method) and method.variants:
        for variant, rule in method.variants.items():
            yield {"lambda": None, "variant": variant}, replace(method, rule=rule), main
        return
    variants = {DEFAULT: main}
    if "shuffles" in method.parameters:
        variants = {
            DEFAULT if count == 1 else f"shuffles={count}": replace(main, shuffles=count)
            for count in experiment.shuffles
        }
    if "ablation" in method.parameters:
        variants |= {ablation: replace(main, ablation=ablation) for ablation in experiment.ablations}
    for variant, options in variants.items():
        if "lambda" not in method.parameters:
            yield {"lambda": None, "variant": variant}, method, options
            continue
        for value in experiment.lambdas:
            yield {"lambda": value, "variant": variant}, method, replace(options, lambda_=value)


def _table(run: Keys, tests: pa.Table, probabilities: Scores, choices: Classes, labels: pa.Array) -> pa.Table:
    columns = {field.name: pa.repeat(pa.scalar(run[field.name], field.type), len(tests)) for field in RUN} | {
        "example_id": tests["example_id"],
        "text": tests["text"],
        "label": labels.take(tests["label"]),
        "prediction": labels.take(pa.array(choices, mask=choices == TIE)),
        "probabilities": pa.FixedSizeListArray.from_arrays(probabilities.ravel(), len(labels)),
    }
    return pa.table(columns, schema=SCHEMA)
