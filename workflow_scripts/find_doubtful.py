"""List the labelled rows whose label the best setting finds least likely."""

from priorscope.workflow.job import running

import pandas as pd
from priorscope.common.spreadsheets import write_with_csv
from priorscope.common.tables import read_footer, read_table
from priorscope.stats.doubts import DOUBTFUL_TYPES
from priorscope.studies.calibration.doubts import doubtful_labels
from priorscope.studies.records import PredictionsFooter
from priorscope.studies.study import Predictions

with running(snakemake) as job:
    paths = dict(zip(job.settings["models"], job.input.predictions, strict=True))
    records = {model: read_footer(path, PredictionsFooter).datasets for model, path in paths.items()}
    doubts = pd.concat(
        doubtful_labels(
            Predictions(model, records[model][name], read_table(path, dataset=name)) for model, path in paths.items()
        )
        for name in job.settings["datasets"]
    )
    write_with_csv(job.output.doubtful, doubts.reindex(columns=list(DOUBTFUL_TYPES)).astype(DOUBTFUL_TYPES))
