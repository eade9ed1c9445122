"""Write one self-contained page over all experiments."""

from priorscope.common.files import file_name, write_text
from priorscope.report.description import ReportSettings
from priorscope.report.picture import Picture
from priorscope.report.results import Results
from priorscope.studies.outputs import render_page
from priorscope.workflow.job import running

with running(snakemake) as job:
    config = ReportSettings(**job.settings["config"])
    experiments, pictures = {}, {}
    for name, description in config.experiments.items():
        files = [path for path in [*job.input.results, *job.input.pictures] if path.parts[1] == file_name(name)]
        experiments[name] = Results(description, {path.stem: path for path in files if path.suffix == ".parquet"})
        pictures[name] = {path.stem: Picture.read(path) for path in files if path.suffix == ".json"}
    write_text(job.output.page, render_page(experiments, pictures, config))
    print(f"Wrote {job.output.page}. `priorscope summary` prints its findings.")
