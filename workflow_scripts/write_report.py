"""Write one self-contained page over all experiments."""

from priorscope.workflow.job import running

from priorscope.common.files import write_text
from priorscope.report.description import ReportSettings
from priorscope.report.picture import Picture
from priorscope.report.printing import PrintedTables
from priorscope.report.results import Results
from priorscope.studies.outputs import render_page

with running(snakemake) as job:
    config = ReportSettings(**job.settings["config"])
    experiments, pictures, tables = {}, {}, {}
    for (name, description), printed in zip(config.experiments.items(), job.input.tables, strict=True):
        folder = printed.parent
        results = [path for path in job.input.results if path.parent == folder and path.suffix == ".parquet"]
        experiments[name] = Results(description, {path.stem: path for path in results})
        pictures[name] = {path.stem: Picture.read(path) for path in job.input.pictures if path.parents[1] == folder}
        tables[name] = PrintedTables.read(printed).tables
    write_text(job.output.page, render_page(experiments, pictures, tables, config))
    print(f"Wrote {job.output.page}. `priorscope summary` prints its findings.")
