"""A table as a LaTeX float for the booktabs package, with whatever LaTeX would interpret escaped."""

import re
from collections.abc import Iterator

from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from priorscope.report.fitting import PADDING, PAGE_WIDTH, RowGroup, Tabular, fit
from priorscope.report.formulas import SCRIPTS
from priorscope.report.printing import PrintedTable, TableEntry

# The text dagger may come from a bitmap font, which publishers refuse.
MATH_DAGGER = UnicodeToLatexConversionRule(RULE_DICT, {ord("†"): r"\ensuremath{\dagger}"})
INDICES = UnicodeToLatexConversionRule(
    RULE_DICT, {ord(small): rf"\ensuremath{{{{}}{sign}{{{plain}}}}}" for (sign, plain), small in SCRIPTS.items()}
)
ENCODER = UnicodeToLatexEncoder(conversion_rules=[MATH_DAGGER, INDICES, "defaults"], unknown_char_warning=False)
MOST_WAITING_FLOATS = 8  # LaTeX stops when too many floats wait for a page
NEGATIVE = re.compile(r"-(?=\d+\.\d)")


def latex(table: PrintedTable, label: str, page_width: float = PAGE_WIDTH) -> str:
    layout = fit(table, page_width)
    environment = "table*" if layout.spans_columns else "table"
    lines = ["% Needs booktabs. Inside a table environment of your own, this sets no float and no caption."]
    for number, tabulars in enumerate(layout.pages, 1):
        if number == 1:
            caption = rf"\caption{{{_caption(table.caption)}}}\label{{tab:{re.sub(r'[^A-Za-z0-9]+', '-', label)}}}"
        else:
            caption = r"\addtocounter{table}{-1}\caption{Continued.}"
        flush = r"\clearpage" if number % MOST_WAITING_FLOATS == 0 else ""
        lines += [
            rf"\ifcsname @captype\endcsname\else\begin{{{environment}}}[tp]\def\ownfloat{{}}\centering",
            caption + r"\smallskip\fi",
            rf"{{\fontsize{{{layout.font_size}}}{{{layout.font_size + 2}}}\selectfont"
            rf"\setlength{{\tabcolsep}}{{{PADDING}pt}}%",
            "\n\\par\\medskip\n".join("\n".join(_tabular(tabular)) for tabular in tabulars) + "}",
            rf"\ifdefined\ownfloat\end{{{environment}}}{flush}\fi",
        ]
    return "\n".join(lines) + "\n"


def _caption(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"\\texttt{\1}", _escaped(text))


def _tabular(tabular: Tabular) -> Iterator[str]:
    alignments = "l" * tabular.keys + "r" * (len(tabular.headings) - tabular.keys)
    yield rf"\begin{{tabular}}{{{alignments}}}"
    yield r"\toprule"
    yield " & ".join(map(_heading, tabular.headings, alignments)) + r" \\"
    for section in tabular.sections:
        yield r"\midrule"
        for line in section.title.splitlines():
            yield rf"\multicolumn{{{len(alignments)}}}{{l}}{{\textit{{{_escaped(line)}}}}} \\"
        yield from _rows(section, tabular.keys)
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _rows(section: RowGroup, keys: int) -> Iterator[str]:
    """Yield a section's rows, with a blank for each key that repeats the row above."""
    above: list[TableEntry] = []
    for row in section.rows:
        repeated = 0
        while above and repeated < keys - 1 and row[repeated] == above[repeated]:
            repeated += 1
        yield " & ".join([""] * repeated + [_entry(entry) for entry in row[repeated:]]) + r" \\"
        above = row


def _heading(lines: list[str], alignment: str) -> str:
    return _stacked(list(map(_escaped, lines)), "b", alignment)


def _stacked(lines: list[str], anchor: str, alignment: str) -> str:
    text = r" \\ ".join(lines)
    return text if len(lines) == 1 else rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}{text}\end{{tabular}}"


def _entry(entry: TableEntry) -> str:
    lines = ["$-$" + _escaped(line[1:]) if NEGATIVE.match(line) else _escaped(line) for line in entry.text.split("\n")]
    text = _stacked(lines, "t", "l")
    if entry.bold:
        text = rf"\textbf{{{text}}}"
    if entry.mark:  # it hangs in the padding, so that the numbers stay aligned
        text += rf"\rlap{{\textsuperscript{{{_escaped(entry.mark)}}}}}"
    return text


def _escaped(text: str) -> str:
    encoded: str = ENCODER.unicode_to_latex(text)
    return f"{{{encoded}}}" if encoded.startswith(("[", "*")) else encoded  # or it is an argument of a `\\` before it
