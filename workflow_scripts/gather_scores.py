"""Join a model's shards into one file, in the order of the prompts."""

from priorscope.workflow.job import running

import pyarrow as pa
from priorscope.common.errors import PriorscopeError
from priorscope.common.tables import read_footer, read_table, write_tables
from priorscope.studies.records import ScoresFooter

with running(snakemake) as job:
    shards = job.input.shards
    footers = [read_footer(shard, ScoresFooter) for shard in shards]
    if len({footer.model.get("dtype") for footer in footers}) > 1:
        raise PriorscopeError("The machines that scored came to different precisions. State the model's `dtype`.")
    tables = (  # a dataset at a time, because hidden states are large
        pa.concat_tables(read_table(shard, dataset=name) for shard in shards).sort_by("row").drop_columns("row")
        for name in footers[0].datasets
    )
    notes = [note for footer in footers for note in footer.notes]
    write_tables(job.output.scores, tables, ScoresFooter.taken_from(footers[-1], notes=notes))
