"""Demux's results are kept in the cache, so that it trains once and they can be handed over with the scores."""

import logging
from contextlib import suppress
from pathlib import Path

import pandas as pd

from priorscope.backends.backend import PinnedFiles
from priorscope.backends.local.pinning import has_weights, pin_source
from priorscope.common.errors import DamagedFileError
from priorscope.common.files import digest, sha256_of, to_json
from priorscope.common.records import Keys, Record
from priorscope.config.experiments import DemuxTraining
from priorscope.data.annotations import AGGREGATE
from priorscope.studies.records import SampledDataset
from priorscope.studies.study import Rows

log = logging.getLogger(__name__)

TRAINING_CODE = Path(__file__).with_name("demux.py")


class Trained(Record):
    """What training on one dataset gave."""

    encoder: PinnedFiles
    code: str
    rows: list[Keys]
    notes: list[str]

    def to_json(self) -> str:
        return self.model_dump_json(indent=1, exclude_unset=True) + "\n"


def train_once(
    training: DemuxTraining, dataset: Rows[SampledDataset], samples: pd.DataFrame, on_gpu: bool, cache_dir: str
) -> Trained:
    """Return the cached result, or train. An edit of the training code trains again where the encoder's weights are."""
    queries = samples[(samples["part"] == "query") & (samples["perspective"] == AGGREGATE)].reset_index(drop=True)
    inputs = [training.pick(), dataset.name, dataset.record.labels, dataset.frame.to_csv(), queries.to_csv()]
    path = Path(cache_dir, "demux", f"{digest(to_json(inputs))}.json").expanduser()
    kept = None
    with suppress(FileNotFoundError, DamagedFileError):
        kept = Trained.read(path)
    encoder = pin_source(training.encoder, None, "config.json", kept.encoder if kept else None)
    code = sha256_of(TRAINING_CODE)
    if kept and kept.encoder.version == encoder.version and (kept.code == code or not has_weights(encoder)):
        log.info("Reused the training on %s.", dataset.name)
        return kept
    from priorscope.studies.annotators.demux import evaluate  # only now, since it imports torch

    rows, notes = evaluate(training, dataset, queries, "auto" if on_gpu else "cpu")
    trained = Trained(encoder=encoder, code=code, rows=rows, notes=notes)
    trained.write(path)
    return trained
