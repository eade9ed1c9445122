"""Draw one figure in each of the config's formats, and once more for the report."""

from priorscope.workflow.job import running

from priorscope.common.files import atomic
from priorscope.config.plan import FigureStyle
from priorscope.report.description import ExperimentDescription
from priorscope.report.picture import Picture
from priorscope.report.results import Results
from priorscope.report.style import rendered, styled
from priorscope.studies.outputs import draw

with running(snakemake) as job:
    description = ExperimentDescription(**job.settings["description"])
    results = Results(description, {path.stem: path for path in job.input.results})
    style, name = FigureStyle(**job.settings["figures"]), job.names["name"]
    with styled(style):
        figure = draw(results, name)
        files = {path: rendered(figure, path.suffix[1:]) for path in [job.output.shown, *job.output.others]}
    png = files[job.output.shown] if job.output.shown.suffix == ".png" and style.notes else None
    with styled(style.model_copy(update={"notes": True})):  # the report always shows a figure's notes
        figure = figure if style.notes else draw(results, name)
        is_drawn = bool(figure.axes)  # or else it only says why there is nothing to draw
        (Picture.of(figure, png or rendered(figure, "png")) if is_drawn else Picture()).write(job.output.picture)
    for path, content in files.items():
        with atomic(path) as temporary:
            temporary.write_bytes(content)
