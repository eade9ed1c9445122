from pathlib import Path
from typing import Any

from priorscope.figures.results import Results
from priorscope.figures.typesetting import latex, markdown
from priorscope.files import write_text
from priorscope.spreadsheets import write_csv


def run(settings: dict[str, Any], results: list[Path], csv: Path, md: Path, tex: Path) -> None:
    loaded = Results(settings, {path.stem: path for path in results})
    table = loaded.make("table", csv.stem)
    caption = " ".join([loaded.outputs("table")[csv.stem].caption, *loaded.footnotes])
    write_csv(csv, table)
    write_text(md, markdown(table, caption))
    write_text(tex, latex(table, caption))
