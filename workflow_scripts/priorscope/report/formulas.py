r"""A title's `$\alpha$` as the characters that it stands for, which figures, tables, pages and terminals all show."""

import re
import unicodedata

# Pandoc's rule, by which neither "$5 to $10" nor "$5-$10" is a formula.
FORMULA = re.compile(r"\$(?=\S)([^$]+)(?<=\S)\$(?!\d)")
COMMAND = re.compile(r"\\[A-Za-z]+")
TYPEFACE = re.compile(r"\\(?:math[a-z]+|text[a-z]*|operatorname)\{([^{}]*)\}")
SCRIPT = re.compile(r"([_^])(?:\{([^{}]+)\}|([^{\s]))")
# By `_` or `^` and a character, its lowered or raised form, for the few that have one.
SCRIPTS = {
    (sign, unicodedata.normalize("NFKC", small).replace("\N{MINUS SIGN}", "-")): small
    for sign, smalls in (("_", "₀₁₂₃₄₅₆₇₈₉₊₋ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ"), ("^", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁱᵏⁿᵀ"))
    for small in smalls
}


def without_dollars(title: str) -> str:
    """Write out a title's formulas. One with more than symbols and indices, such as a fraction, stays as typed."""
    return FORMULA.sub(_written_out, title)


def _written_out(formula: re.Match[str]) -> str:
    text = SCRIPT.sub(_script, COMMAND.sub(_symbol, TYPEFACE.sub(r"\1", formula[1])))
    return formula[0] if re.search(r"[\\{}]|[_^]$", text) else text


def _symbol(command: re.Match[str]) -> str:
    from pylatexenc.latex2text import get_default_latex_context_db  # slow to import, and few titles need it

    known = get_default_latex_context_db().get_macro_spec(command[0][1:])
    symbol = known and known.simplify_repl
    return symbol if isinstance(symbol, str) and len(symbol) == 1 else command[0]


def _script(script: re.Match[str]) -> str:
    sign, text = script[1], script[2] or script[3]
    return (
        "".join(SCRIPTS[sign, each] for each in text) if all((sign, each) in SCRIPTS for each in text) else sign + text
    )
