"""What `init` writes, `check` accepts."""

import random
import shlex
from pathlib import Path

import pytest
from priorscope.cli.main import main
from support.exports import (
    SINGLE,
    TEXTS,
    as_csv,
    as_xlsx,
)
from support.init import CONFIG, CONTEXT, enter_folder_with_a_model, experiment, init, judgements


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    enter_folder_with_a_model(tmp_path, monkeypatch)


def test_annotators_who_share_few_texts():
    rows = [(text, ["ann", "bob"][place % 2], label) for place, (text, label) in enumerate(SINGLE)]
    assert judgements(init([("text", "rater", "label"), *rows])) == sorted(SINGLE)
    wide = [(text, label * (who == "ann"), label * (who == "bob")) for text, who, label in rows]
    assert judgements(init([("text", "coder 1", "coder 2"), *wide])) == sorted(SINGLE)
    assert experiment()["study"] == "calibration"
    init([("text", "rater", "label"), *rows, *((text, "cy", "bad") for text in TEXTS)])
    assert (experiment()["study"], experiment()["group_size"], main(["check"])) == ("annotators", 2, 0)


def test_long_texts_lower_the_shots_and_an_outlier_is_left_out():
    rows = [("text", "label"), *((text * 20, label) for text, label in SINGLE), ("word " * 2000, "bad")]
    assert len(judgements(init(rows))) == len(SINGLE) + 1  # with no language model, no text is too long
    dataset = init(rows, "--model", "smollm2-135m")
    assert len(judgements(dataset)) == len(SINGLE)
    assert experiment()["shots"][0] < CONTEXT / len(TEXTS[0] * 20)
    assert main(["check"]) == 0


ODD_LABELS = [
    "NA",
    "",
    "None",
    "yes",
    "+1",
    "1",
    "-1",
    "a, b",
    "a",
    "b",
    "a#b",
    "X.",
    "x",
    "{label}",
    "é\x85",
    "=1",
    "null",
    '"',
    "[1]",
]


def random_rows(draw):
    """Few or many texts, classes and annotators, in long or wide form, with odd names and cells."""
    labels = draw.sample(ODD_LABELS, draw.choice([2, 3, 5]))
    people = draw.sample(
        ["ann", "Ann", "00", "aB3", "Ab3", "aggregate", "a-b", "_x", "w: 1"], draw.choice([0, 1, 2, 3, 6])
    )
    share, words = draw.choice([0.2, 0.6, 1, 1]), draw.choice([1, 1, 1, 60])
    texts = [
        draw.choice([f"text {{{n}}} " * words] * 20 + ["", "NA", "@a"]) for n in range(draw.choice([2, 4, 12, 40]))
    ]
    text = draw.choice(["text", "Q1: why {not}?", "body #1"])
    if not people:
        return [[text, "label"], *([each, draw.choice(labels)] for each in texts)]
    if draw.random() < 0.4:
        cells = [[each, *(draw.choice(labels) if draw.random() < share else "" for _ in people)] for each in texts]
        return [[text, *(f"coder {name}" for name in people)], *cells]
    cells = [
        [n, each, who, draw.choice(labels)] for n, each in enumerate(texts) for who in people if draw.random() < share
    ]
    return [["id", text, "rater", "label"], *cells]


def test_init_never_writes_a_config_that_check_refuses(capsys):
    written, cases = 0, range(15)
    for seed in cases:
        draw = random.Random(seed)
        name, write = draw.choice([("d.csv", as_csv)] * 4 + [("my data.xlsx", as_xlsx)])
        Path(name).write_bytes(write(random_rows(draw)))
        CONFIG.unlink(missing_ok=True)
        failed = main(["init", name])
        message = capsys.readouterr().err
        if commands := [line for line in message.splitlines() if line.startswith("  priorscope init")]:
            failed = main(shlex.split(draw.choice(commands))[1:])
            message = capsys.readouterr().err
            assert "needs an answer" not in message
        if not failed:
            written += 1
            assert main(["check"]) == 0, (seed, capsys.readouterr().err)
        else:
            assert not CONFIG.exists()
            assert len(message) > len("Error: \n")
    assert written >= len(cases) / 3
