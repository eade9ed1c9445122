"""Where a standard name or a number is no proof."""

import pandas as pd
import pytest
from priorscope import PriorscopeError, estimate
from priorscope.cli.main import main
from priorscope.labelling.questions import missing_codes
from support.workflow import reviews

TEXTS, LABELS = map(list, zip(*reviews(40)[1:], strict=True))


@pytest.mark.parametrize(
    ("labels", "codes"),
    [
        ("1 2 3 -8 -9 98", "-8 -9 98"),
        ("0 1 9", "9"),
        ("1 2 88 99", "88 99"),
        ("-1 0 1", "-1"),
        ("-2 -1 0 1 2", ""),
        ("1 2 3 4 5 6 7 8 9", ""),
        ("1 2 8 9 12 20 99", "99"),
        ("good bad 99", "99"),
    ],
)
def test_numbers_that_may_stand_for_a_missing_value(labels, codes):
    assert missing_codes(labels.split()) == set(codes.split())


@pytest.mark.parametrize(
    ("columns", "offered"),
    [
        ({"text": [f"doc_{at}.txt" for at in range(40)], "content": TEXTS}, "--text content"),
        ({"text": [f"Manifesto {at // 10}" for at in range(40)], "sentence": TEXTS}, "--text sentence"),
        ({"answer": ["tax", "crime", "jobs", "rents"] * 10, "notes": TEXTS}, "--text answer"),
        ({"text": TEXTS, "final_label": ["pos", *LABELS[1:]]}, "--label final_label"),
        ({"text": TEXTS, "corrected": ["pos", *[""] * 39]}, "--label corrected"),
        ({"text": TEXTS, "final_label": LABELS}, None),
        ({"text": TEXTS, "predicted_label": LABELS[::-1], "label_id": [0, 1] * 20}, None),
    ],
)
def test_init_asks_where_a_rival_changes_the_result(columns, offered, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(columns | {"label": LABELS}).to_csv("d.csv", index=False)
    assert main(["init", "d.csv"]) == bool(offered)
    assert not offered or offered in capsys.readouterr().err


@pytest.mark.parametrize(
    ("labels", "asks"),
    [
        (["tax", 0, "jobs", "tax"] * 10, True),
        ([1, 2, 2, 1] * 5 + [0] * 20, True),
        ([0, 0, 1, 0, 0, 0, 0, 2, 0, 0] * 4, True),
        ([0, 1, 2, 0] * 10, False),
        ([2] * 10 + [1] * 10 + [0] * 20, False),
        ([0, 0, 0, 0, 1] * 8, False),
        ([1, 2, 0, ""] * 5 + [0] * 20, False),
    ],
    ids=["among words", "the end", "most rows", "a class like any", "sorted", "two classes", "blanks are the gaps"],
)
def test_init_asks_whether_0_means_not_coded(labels, asks, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"text": TEXTS, "label": labels}).to_csv("d.csv", index=False)
    assert main(["init", "d.csv"]) == asks
    if asks:
        assert "What does '0' mean" in capsys.readouterr().err
        assert main(["init", "d.csv", "--missing", "0"]) == 0
        assert f"{40 - labels.count(0)} rows, one class each" in capsys.readouterr().out


def test_estimate_asks_about_a_code_that_the_model_never_gives():
    rows = pd.DataFrame({"person": ["1", "2", "99", ""] * 20, "model": ["1", "2"] * 40})
    with pytest.raises(PriorscopeError, match="What does '99' mean"):
        estimate(rows, human="person", machine="model")
