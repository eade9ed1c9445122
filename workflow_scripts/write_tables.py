"""Write each of an experiment's tables as CSV, Markdown and LaTeX, and once more for the report."""

from priorscope.workflow.job import running

from priorscope.common.files import write_text
from priorscope.common.spreadsheets import write_csv
from priorscope.report.description import ExperimentDescription
from priorscope.report.latex import latex
from priorscope.report.printing import PrintedTables, markdown
from priorscope.report.results import Results
from priorscope.studies.outputs import tabulate

POINTS_PER_INCH = 72.27

with running(snakemake) as job:
    description = ExperimentDescription(**job.settings["description"])
    results = Results(description, {path.stem: path for path in job.input.results})
    width = job.settings["figures.width"] * POINTS_PER_INCH
    tables = {}
    for path in job.output.csv:
        frame, printed = tabulate(results, path.stem)
        tables[path.stem] = printed
        write_csv(path, frame)
        write_text(path.with_suffix(".md"), markdown(printed))
        write_text(path.with_suffix(".tex"), latex(printed, f"{results.folder.name} {path.stem}", width))
    PrintedTables(tables=tables).write(job.output.printed)
