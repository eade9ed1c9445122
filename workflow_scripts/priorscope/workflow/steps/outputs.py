"""Figures, tables and the report, from the result files alone."""

from pathlib import Path

from priorscope.common.files import atomic, file_name, write_text
from priorscope.common.spreadsheets import write_csv
from priorscope.report.description import FigureSettings, ReportSettings, TableSettings
from priorscope.report.latex import latex
from priorscope.report.picture import Picture
from priorscope.report.printing import markdown
from priorscope.report.results import Results
from priorscope.report.style import rendered, styled
from priorscope.studies.outputs import draw, render_page, tabulate

POINTS_PER_INCH = 72.27


def write_figure(settings: FigureSettings, results: list[Path], out: list[Path], picture: Path) -> None:
    experiment, name = Results(settings.description, {path.stem: path for path in results}), out[0].stem
    with styled(settings.style):
        figure = draw(experiment, name)
        files = {path.suffix: rendered(figure, path.suffix.removeprefix(".")) for path in out}
        png = files.get(".png")
        if not settings.style.notes:  # the page always has them
            with styled(settings.style.model_copy(update={"notes": True})):
                figure, png = draw(experiment, name), None
        is_drawn = bool(figure.axes)  # or else it only says why there is nothing to draw
        (Picture.of(figure, png or rendered(figure, "png")) if is_drawn else Picture()).write(picture)
    for path in out:
        with atomic(path) as temporary:
            temporary.write_bytes(files[path.suffix])


def write_table(settings: TableSettings, results: list[Path], csv: Path, md: Path, tex: Path) -> None:
    experiment = Results(settings.description, {path.stem: path for path in results})
    frame, printed = tabulate(experiment, csv.stem)
    write_csv(csv, frame)
    write_text(md, markdown(printed))
    write_text(tex, latex(printed, f"{experiment.folder.name} {csv.stem}", settings.width * POINTS_PER_INCH))


def write_report(settings: ReportSettings, results: list[Path], pictures: list[Path], out: Path) -> None:
    experiments, drawn = {}, {}
    for name, description in settings.experiments.items():
        paths = [path for path in results if path.parent.name == file_name(name) and path.suffix == ".parquet"]
        experiments[name] = Results(description, {path.stem: path for path in paths})
        drawn[name] = {path.stem: Picture.read(path) for path in pictures if path.parents[1].name == file_name(name)}
    write_text(out, render_page(experiments, drawn, settings))
    print(f"Wrote {out}. `priorscope summary` prints its findings.")
