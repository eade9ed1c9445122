"""How a study declares a figure or a table: a function of `Results`, with its caption."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from priorscope.report.results import Results

Kind = Literal["figure", "table"]
Caption = str | Callable[..., str]  # a function is called with the output's options

SPREAD = "Error bars are standard deviations over seeds."
OVER_SEEDS = "mean ± standard deviation over seeds"


@dataclass(frozen=True)
class Output:
    """A figure or a table."""

    name: str  # of its file
    function: Callable[..., Any]
    text: Caption
    options: Mapping[str, object] = field(default_factory=dict)  # the function's arguments after `Results`
    by_default: bool = True  # if not, it is made only when asked for by name
    is_of_cells: bool = True  # then its notes give their shots, seeds and rows

    @property
    def caption(self) -> str:
        return self.text if isinstance(self.text, str) else self.text(**self.options)

    def make(self, results: Results) -> Any:
        return self.function(results, **self.options)

    def named(self, name: str, **options: object) -> Self:
        return replace(self, name=name, options=options)

    def default_if(self, condition: bool) -> Self:
        return replace(self, by_default=condition)

    def filled(self, **words: str) -> Self:
        """Return it with these words in place of its caption's `{fields}`."""
        return replace(self, text=self.caption.format(**words))

    def for_one_seed(self) -> Self:
        """Return it with a caption that does not mention a spread over seeds."""
        return replace(self, text=self.caption.replace(f" {SPREAD}", "").replace(OVER_SEEDS, "one seed"))


def output(caption: Caption, is_of_cells: bool = True) -> Callable[[Callable[..., Any]], Output]:
    """Turn a function that returns a figure or a table into an `Output` of the same name."""
    return lambda function: Output(function.__name__, function, caption, is_of_cells=is_of_cells)
