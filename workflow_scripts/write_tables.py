"""Write each of an experiment's tables as CSV, Markdown and LaTeX."""

from priorscope.common.files import write_text
from priorscope.common.spreadsheets import write_csv
from priorscope.report.description import ExperimentDescription
from priorscope.report.latex import latex
from priorscope.report.printing import markdown
from priorscope.report.results import Results
from priorscope.studies.outputs import tabulate
from priorscope.workflow.job import running

POINTS_PER_INCH = 72.27

with running(snakemake) as job:
    description = ExperimentDescription(**job.settings["description"])
    results = Results(description, {path.stem: path for path in job.input.results})
    width = job.settings["figures.width"] * POINTS_PER_INCH
    for path in job.output.csv:
        frame, printed = tabulate(results, path.stem)
        write_csv(path, frame)
        write_text(path.with_suffix(".md"), markdown(printed))
        write_text(path.with_suffix(".tex"), latex(printed, f"{results.folder.name} {path.stem}", width))
