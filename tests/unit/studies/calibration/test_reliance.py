"""Wrong labels, orders and class shares: what the prompts show."""

import re
from collections import Counter

import pytest
from priorscope.common.errors import PriorscopeError
from priorscope.config.base import validated
from priorscope.config.experiments import Calibration, series_of
from support.studies import samples_and_prompts
from support.workflow import write_rows

CLASSES = "abc"
ROWS = [("text", "label"), *((f"row {n} is of kind{CLASSES[n % 3]}", CLASSES[n % 3]) for n in range(90))]


@pytest.fixture
def prompts(tmp_path):
    def build(demonstrations, **settings):
        dataset = {"train": str(write_rows(tmp_path / "d.csv", ROWS))}
        grid = {"study": "calibration", "shots": 8, "seeds": 0, "eval_size": 5, "methods": "original"}
        samples, rows = samples_and_prompts(dataset, **grid | settings, demonstrations=demonstrations)
        build.notes = samples.record.notes
        return dict(iter(rows.groupby("demonstration_set", observed=True)))

    return build


def shown(prompt):
    """Each demonstration's text and label."""
    return re.findall(r"Input: (.*)\nLabel: (\w)\n", prompt)


def first(rows):
    return shown(rows["prompt"].iloc[0])


def wrong(pairs):
    return {(text, label) for text, label in pairs if text[-1] != label}


def experiment(demonstrations):
    return validated(Calibration, {"models": "a/b", "datasets": "d", "demonstrations": demonstrations}, "e")


@pytest.mark.parametrize("selection", ["random", "nearest"])
def test_more_noise_keeps_the_texts_the_test_rows_and_the_earlier_wrong_labels(prompts, selection):
    sets = prompts({"plain": {}, "n": {"label_noise": [0, 0.25, 0.45, 1]}}, selection=selection)
    assert list(sets) == ["n=0", "n=0.25", "n=0.45", "n=1", "plain"]
    assert sets["n=0"]["prompt"].tolist() == sets["plain"]["prompt"].tolist()
    for row in range(5):
        *levels, plain = (shown(rows["prompt"].iloc[row]) for rows in sets.values())
        assert all([text for text, _ in level] == [text for text, _ in plain] for level in levels)
        assert [len(wrong(level)) for level in levels] == [0, 2, 4, 8]
        assert wrong(levels[1]) < wrong(levels[2]) < wrong(levels[3])
    assert all(rows["query"].tolist() == sets["plain"]["query"].tolist() for rows in sets.values())
    assert [note for note in prompts.notes if "wrong" in note] == [
        "The set 'n=0.45' shows 4 of 8 labels wrong, the nearest to a share of 0.45."
    ]


def test_random_labels_ignore_the_text_and_wrong_ones_favour_no_class(prompts):
    sets = prompts({"n": {"label_noise": ["random", 1]}}, shots=60, seeds=list(range(15)), eval_size=1)
    for name, pairs in (("n=random", 9), ("n=1", 6)):
        counts = Counter((text[-1], label) for prompt in sets[name]["prompt"] for text, label in shown(prompt))
        assert list(counts.values()) == pytest.approx([900 / pairs] * pairs, rel=0.3)


def test_orders_show_the_same_pairs(prompts):
    sets = prompts({"o": {"order": ["drawn", "reversed", "by_label", 1, 2], "label_noise": 0.5}})
    drawn, orders = first(sets["o=drawn"]), [first(rows) for rows in sets.values()]
    assert first(sets["o=reversed"]) == drawn[::-1]
    assert first(sets["o=by_label"]) == sorted(drawn, key=lambda pair: pair[1])
    assert all(sorted(order) == sorted(drawn) for order in orders)
    assert len(set(map(tuple, orders))) == 5


def test_probes_are_made_of_what_the_prompt_shows(prompts):
    methods = ["contextual", "domain_demo", "in_context", "supervised"]
    sets = prompts({"o": {"order": ["drawn", 3], "label_noise": 0.5}}, methods=methods, ablations="random_words")
    rows, pairs = sets["o=3"], first(sets["o=3"])
    assert all(shown(prompt) == pairs for prompt in rows.query("role in ['content_free', 'domain_demo']")["prompt"])
    held_out = rows.query("role == 'held_out'")
    assert [shown(prompt) for prompt in held_out["prompt"]] == [pairs[:i] + pairs[i + 1 :] for i in range(8)]
    assert [(row.text, CLASSES[row.label]) for row in held_out.itertuples()] == pairs
    assert Counter(rows["text"]) == Counter(sets["o=drawn"]["text"]), "the random probes are the same in any order"


@pytest.mark.parametrize("folds", [None, 3])
def test_class_shares_keep_the_test_rows(prompts, folds):
    shares = {"most": {"A": 0.75}, "none": {"a": 0, "b": 0.3, "c": 0.7}}
    sets = prompts({"plain": {}} | {name: {"class_shares": each} for name, each in shares.items()}, folds=folds)
    counts = {name: Counter(label for _, label in first(sets[name])) for name in shares}
    assert counts == {"most": {"a": 6, "b": 1, "c": 1}, "none": {"b": 2, "c": 6}}
    for rows in sets.values():
        assert rows["text"].tolist() == sets["plain"]["text"].tolist()
        assert not wrong(first(rows))
        assert not set(rows["text"]) & {text for text, _ in first(rows)}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"label_noise": 25}, r"s.label_noise`: 25 is neither a share from 0 to 1, such as 0.25, nor `random`"),
        ({"label_noise": [0, "nan"]}, r"in `label_noise` of 's', 'nan' is neither"),
        ({"label_noise": True}, "True is neither"),
        ({"label_noise": []}, "needs at least one value"),
        ({"label_noise": [0.5, "0.50"]}, "'s=0.5' is given twice"),
        ({"order": "reverse"}, "Did you mean 'reversed'"),
        ({"order": -1}, "nor a whole number"),
        ({"order": [1], "label_noise": [0]}, "only one of"),
        ({"class_shares": {"a": 0.8, "b": 0.4}}, "add up to 1.2"),
        ({"class_shares": {"a": 0.2, "b": 0.2, "c": 0.2}}, "add up to 0.6 and not to 1"),
        ({"class_shares": {"aa": 1}}, "has no label 'aa'. Did you mean 'a'"),
        ({"class_shares": {"a": 0.2, "A": 0.2}}, "twice"),
        ({"class_shares": {"a": 1}}, "asks for 40 demonstrations of 'a', and 'd' has only"),
        ({"class_shares": {"a": 1}, "like": "a"}, "give `like` or `class_shares`, not both"),
    ],
)
def test_a_bad_value_gets_one_clear_error(prompts, rule, message):
    with pytest.raises(PriorscopeError, match=message):
        prompts({"s": rule}, shots=40)


def test_sets_that_differ_in_one_key_are_a_series():
    lists = {"noisy": {"label_noise": [0, 1]}, "moved": {"order": ["reversed", 4]}}
    sets = experiment({"plain": {}, **lists, "other": {"like": "a", "order": 1}}).demonstrations
    assert series_of(sets, "label_noise") == {"noisy": ["plain", "noisy=1"]}
    assert series_of(sets, "order") == {"moved": ["plain", "moved=reversed", "moved=4"]}


def test_sets_of_demonstrations_can_be_written_and_read_back():
    given = experiment({"old": {"like": "a"}, "new": {"order": [0], "label_noise": "random", "class_shares": {"a": 1}}})
    assert validated(Calibration, given.pick(), "e") == given
