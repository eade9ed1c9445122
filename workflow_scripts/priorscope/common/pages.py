"""The Jinja set-up of every HTML page."""

import math
from pathlib import Path

import jinja2


def render_page(template: str, **values: object) -> str:
    """Fill a template, which is named by its path in the package. The filters show a missing figure as a dash."""
    loader = jinja2.FileSystemLoader(Path(__file__).parents[1])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.tests["known"] = _is_known
    environment.filters |= {
        "percent": lambda value: _shown("{:.1%}", value),
        "score": lambda value: _shown("{:.3f}", value),
        "thousands": lambda value: _shown("{:,.0f}", value),
        "figure": lambda value: _shown("{:.3f}" if abs(value) >= 0.01 else "{:.2g}", value),
        "points": lambda value: _shown("{:+.1f}", 100 * value),
        "p": lambda value: "< 0.001" if value < 0.001 else _shown("{:.3f}", value),
    }
    return environment.get_template(template).render(values)


def _is_known(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def _shown(form: str, value: float | None) -> str:
    return form.format(value) if _is_known(value) else "–"
