import numpy as np
from priorscope.report.crosstabs import p_value
from priorscope.report.latex import latex
from priorscope.report.printing import PrintedTable, TableEntry, markdown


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
