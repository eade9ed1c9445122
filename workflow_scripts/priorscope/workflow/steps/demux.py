"""Train the encoder baseline. It is apart from the study's other steps, so that no edit of theirs repeats it."""

import logging
from contextlib import suppress
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from priorscope.backends.backend import PinnedFiles
from priorscope.backends.local.gpus import leased_gpus
from priorscope.backends.local.pinning import has_weights, pin_source
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import digest, sha256_of, to_json
from priorscope.common.records import Keys, Record
from priorscope.common.spreadsheets import write_with_csv
from priorscope.common.tables import read_footer, read_frame
from priorscope.config.experiments import DemuxTraining
from priorscope.config.files import PACKAGE
from priorscope.data.annotations import AGGREGATE
from priorscope.report.footers import NotesFooter
from priorscope.studies.annotators.metrics import METRICS
from priorscope.studies.records import SampledDataset, SamplesFooter
from priorscope.studies.study import Rows
from priorscope.workflow.study_settings import DemuxSettings

log = logging.getLogger(__name__)

TRAINING_CODE = PACKAGE / "studies/annotators/demux.py"


class Trained(Record):
    """What training on one dataset gave. It is kept in the cache, so that it can be handed over with the scores."""

    encoder: PinnedFiles
    code: str
    rows: list[Keys]
    notes: list[str]

    def to_json(self) -> str:
        return self.model_dump_json(indent=1, exclude_unset=True) + "\n"


def train_demux(settings: DemuxSettings, samples: Path, datasets: list[Path], out: Path) -> None:
    if settings.demux is None:
        raise PriorscopeError("This experiment does not train Demux. Set `demux: true`.")
    rows, notes = [], []
    with leased_gpus(1 if settings.on_gpu else 0):
        for (name, record), path in zip(read_footer(samples, SamplesFooter).datasets.items(), datasets, strict=True):
            queries = read_frame(samples, dataset=name, part="query", perspective=AGGREGATE)
            trained = _train_once(settings, settings.demux, Rows(name, read_frame(path), record), queries)
            rows += trained.rows
            notes += trained.notes
    for note in notes:
        log.warning("%s", note)
    frame = pd.DataFrame(rows, columns=["encoder", "dataset", "group", "seed", *METRICS])
    write_with_csv(out, frame, NotesFooter(notes=notes))


def _train_once(
    settings: DemuxSettings, training: DemuxTraining, dataset: Rows[SampledDataset], queries: pd.DataFrame
) -> Trained:
    """An edit of the training code trains again, but only where the encoder's weights are."""
    inputs = [training.pick(), dataset.name, dataset.record.labels, dataset.frame.to_csv(), queries.to_csv()]
    path = Path(settings.cache_dir, "demux", f"{digest(to_json(inputs))}.json").expanduser()
    kept = None
    with suppress(FileNotFoundError, ValidationError):
        kept = Trained.read(path)
    encoder, code = (
        pin_source(training.encoder, None, "config.json", kept.encoder if kept else None),
        sha256_of(TRAINING_CODE),
    )
    if kept and kept.encoder.version == encoder.version and (kept.code == code or not has_weights(encoder)):
        log.info("Reused the training on %s.", dataset.name)
        return kept
    from priorscope.studies.annotators.demux import evaluate  # only now, since it imports torch

    rows, notes = evaluate(training, dataset, queries, "auto" if settings.on_gpu else "cpu")
    trained = Trained(encoder=encoder, code=code, rows=rows, notes=notes)
    trained.write(path)
    return trained
