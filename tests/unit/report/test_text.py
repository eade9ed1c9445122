import numpy as np
import pytest
from priorscope.report.crosstabs import p_value
from priorscope.report.finding import Finding
from priorscope.report.formulas import without_dollars
from priorscope.report.latex import latex
from priorscope.report.printing import PrintedTable, TableEntry, markdown, naming_columns
from priorscope.report.terms import used_in


def test_a_small_p_is_not_shown_as_zero():
    assert [p_value(value) for value in (1e-9, 0.0012, 1.0, np.nan)] == ["< 0.001", "0.001", "1.000", "–"]


def test_users_text_stays_text():
    rows = [[TableEntry("<i>50% $x_1$ \\"), TableEntry("007")], [TableEntry("[1] 0.10"), TableEntry("1e3")]]
    table = PrintedTable(["a|b", "n"], rows, 1, "100% of a_b")
    assert r"\ensuremath{<}i\ensuremath{>}50\% \$x\_1\$ {\textbackslash} & 007 \\" in latex(table, "")
    assert r"{[1] 0.10} & 1e3 \\" in latex(table, "")
    assert r"\caption{100\% of a\_b}\label{tab:my-study-1-}" in latex(table, "my study#1}")
    assert [cell.strip() for cell in markdown(table).splitlines()[2].split(" | ")] == [
        r"| \<i\>50% \$x_1\$ \\",
        "007 |",
    ]


def test_a_table_too_wide_and_long_for_a_page_loses_no_entry():
    rows = [
        [
            TableEntry(f"model {row // 30}"),
            TableEntry(f"set {row}"),
            *(TableEntry(f"{row}.{column}0 ± 0.1") for column in range(16)),
        ]
        for row in range(90)
    ]
    source = latex(PrintedTable(["Model", "Dataset", *"abcdefghijklmnop"], rows, 2, "Caption."), "x")
    assert source.count(r"\begin{table*}") > 3
    assert all(source.count(f" {row}.{column}0 ") == 1 for row in range(90) for column in range(16))


@pytest.mark.parametrize(
    ("title", "shown"),
    [
        (r"Ours, $\alpha = 0.5$ and $\lambda \times 2$", "Ours, α = 0.5 and λ × 2"),
        (r"$\mathrm{F}_1$ at $10^{-3}$, $k$-NN, $p_\theta$", "F₁ at 10⁻³, k-NN, p_θ"),
        *((text, text) for text in ("$5 to $10", "$5-$10", "US$ and CA$", r"$\frac{1}{2}$", r"$\nosuch$", "$x^$")),
    ],
)
def test_formulas_are_written_out_and_prices_are_not(title, shown):
    assert without_dollars(title) == shown


def test_long_names_wrap_to_keep_a_table_in_one_column():
    name = "A method with a very long title, alpha = 0.5"
    rows = [[TableEntry(f"{name}{row}"), TableEntry("demonstrations"), TableEntry("0.500 ± 0.010")] for row in (1, 2)]
    table = PrintedTable(["Method", "Data it uses", "Original labels"], rows, 2, "")
    assert all(part in latex(table, "") for part in ("table*", name))
    narrow = latex(table, "", 3.25 * 72.27)
    assert ("table*" in narrow, name in narrow, narrow.replace(r" \\ ", " ").count(name)) == (False, False, 2)
    assert "table*" not in latex(table, "", 3.6 * 72.27)  # the widest that the manual calls one column


def test_a_column_that_follows_from_those_before_it_names_no_row():
    uses = {"Original": "nothing", "Batch": "test inputs"}
    rows = [[model, method, uses[method], baseline, "0.5"] for model in "ab" for method in uses for baseline in "xy"]
    assert naming_columns(rows, 4) == [0, 1, 3]
    assert naming_columns(rows[:1], 4) == [0]


def test_a_table_too_wide_for_a_terminal_has_its_models_as_subheadings():
    rows = [[model * 40, prompt, "x" * 70] for model in "ab" for prompt in ("ICL", "CoT")]
    lines = Finding("Text.", [["Model", "Prompt", "Two\nlines"], *rows]).lines()
    assert max(map(len, lines)) <= 100
    assert [line.split()[0] for line in lines[3:]] == ["a" * 40, "ICL", "CoT", "b" * 40, "ICL", "CoT"]


def test_only_the_terms_that_a_text_uses_are_explained_and_in_its_studys_sense():
    text = "It relies on its prior, with 8\nshots."
    assert [term.name for term in used_in(text, "calibration")] == ["Shots", "Calibration"]
    assert [term.name for term in used_in(text, "annotators")] == ["Shots", "Prior"]
