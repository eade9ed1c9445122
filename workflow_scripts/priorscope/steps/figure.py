from pathlib import Path
from typing import Any

from priorscope.config.plan import FigureStyle
from priorscope.figures.results import Results
from priorscope.figures.style import save, styled


def run(settings: dict[str, Any], results: list[Path], png: Path, pdf: Path) -> None:
    loaded = Results(settings, {path.stem: path for path in results})
    with styled(FigureStyle(**settings["style"])):
        save(loaded.make("figure", png.stem), loaded.footnotes, [png, pdf])
