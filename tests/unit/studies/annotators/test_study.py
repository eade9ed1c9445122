"""Aggregation, groups, prompts, parsing, scored decoding and Demux."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import transformers
from priorscope.backends.requests import Reply
from priorscope.common.errors import PriorscopeError
from priorscope.common.tables import read_frame
from priorscope.config.experiments import Demux
from priorscope.config.plan import resolve_dataset
from priorscope.data.loading import load_dataset
from priorscope.studies.annotators import aggregation, demux
from priorscope.studies.annotators.groups import Overlap
from priorscope.studies.study import Rows
from support import scripted
from support.data import load
from support.steps import run_steps
from support.studies import samples_and_prompts
from support.workflow import write_rows


def judged(masks):
    """(texts, annotators) masks as a dataset."""
    rows = [(item, item, f"a{who}", mask) for (item, who), mask in np.ndenumerate(np.array(masks))]
    return pd.DataFrame(rows, columns=["item", "key", "annotator", "labels"])


def test_the_aggregate_is_the_vote_and_no_one_annotator():
    frame = judged([[0b011, 0b101, 0b110, 0b000], [0b001, 0b010, 0b100, 0b000], [0b001, 0b001, 0b001, 0b011]])
    assert aggregation.aggregate(frame, 3, True, "d")[0].tolist() == [0b111, 0, 0b001]
    assert aggregation.other_aggregate("union", frame, 3, True).tolist() == [0b111, 0b111, 0b011]
    assert aggregation.other_aggregate("unanimity", frame, 3, True).tolist() == [0, 0, 0b001]


def test_single_label_ties_are_drawn_and_counted():
    votes, ties = aggregation.aggregate(judged([[1, 2, 2, 4]] + [[1, 1, 4, 4]] * 100), 3, False, "d")
    assert (votes[0], ties, set(votes[1:])) == (2, 100, {1, 4})
    assert 35 < (votes == 1).sum() < 65


def test_the_vote_on_ordered_labels_is_their_median():
    votes, ties = aggregation.aggregate(judged([[1, 1, 2, 8, 16], [16, 16, 8, 4, 1]]), 5, False, "d", ordinal=True)
    assert (votes.tolist(), ties) == ([2, 8], 0)
    votes, ties = aggregation.aggregate(judged([[1, 2, 8, 16]] * 20), 5, False, "d", ordinal=True)
    assert (set(votes), ties) == ({2, 8}, 20)


@pytest.mark.parametrize("multilabel", [True, False])
def test_dawid_skene_finds_the_reliable_annotators(multilabel):
    random = np.random.default_rng(0)
    truth = random.integers(0, 2, 600)
    frame = judged(1 << (truth[:, None] ^ (random.random((600, 7)) < [0.03, 0.03, 0.03, 0.5, 0.5, 0.5, 0.5])))
    assert np.mean(aggregation.other_aggregate("dawid_skene", frame, 2, multilabel) == 1 << truth) > 0.98
    assert np.mean(aggregation.aggregate(frame, 2, multilabel, "d")[0] == 1 << truth) < 0.93


def alpha_by_definition(answers, ordinal):
    """Krippendorff's alpha of (texts, annotators) classes, from the distance between every two values."""
    counts = np.bincount(answers.ravel())

    def distance(pair):
        low, high = sorted(pair)
        return (counts[low : high + 1].sum() - (counts[low] + counts[high]) / 2) ** 2 if ordinal else low != high

    within = np.mean([distance(pair) for row in answers for pair in combinations(row, 2)])
    return 1 - within / np.mean([distance(pair) for pair in combinations(answers.ravel(), 2)])


@pytest.mark.parametrize("ordinal", [False, True])
def test_a_groups_agreement_is_krippendorffs_alpha_for_its_scale(ordinal, tmp_path):
    random = np.random.default_rng(0)
    answers = (random.integers(0, 5, (40, 1)) + random.integers(-1, 2, (40, 3))).clip(0, 4)
    rows = [("text", *"pqr"), *((f"text {number}", *row) for number, row in enumerate(answers))]
    dataset = {"train": str(write_rows(tmp_path / "d.csv", rows)), "annotator_columns": list("pqr"), "ordinal": ordinal}
    group = samples_and_prompts(dataset, study="annotators", seeds=0, shots=2)[0].record.groups["p-q-r"]
    assert group.alpha == pytest.approx(alpha_by_definition(answers, ordinal))
    assert group.agreement[0] == ("p", "q", pytest.approx(alpha_by_definition(answers[:, :2], ordinal)))


def test_groups_are_found_among_82_raters():
    random = np.random.default_rng(0)
    raters = random.random((20_000, 82)).argsort(axis=1)[:, :3]
    raters[::100], raters[1::150] = [5, 40, 77], [2, 3, 60]
    frame = pd.DataFrame({"item": np.arange(20_000).repeat(3), "annotator": raters.ravel().astype(str)})
    parts = pd.RangeIndex(16_000), pd.RangeIndex(16_000, 20_000)
    assert Overlap.of("d", frame, *parts, 45, 100).search(3, 4) == [("5", "40", "77"), ("2", "3", "60")]
    with pytest.raises(PriorscopeError, match=r"The best groups are 5-40-77 \(16\d training, 4\d evaluation\)"):
        Overlap.of("d", frame, *parts, 500, 100).search(3, 1)


@pytest.fixture(scope="module")
def example():
    frame, _ = load_dataset(resolve_dataset("example_feelings"), "cache")
    grid = {"shots": 20, "seeds": 0, "eval_size": 5, "prompting": ["icl", "cot"], "replaced": [0.5, 1]}
    samples, prompts = samples_and_prompts({}, "example_feelings", study="annotators", aggregates="union", **grid)
    return frame, samples.frame[samples.frame["part"] == "demonstration"], prompts


@pytest.mark.parametrize(("prompting", "runs", "ending"), [("icl", 15, "\nFeeling(s): "), ("cot", 6, "\nReasoning: ")])
def test_prompts_differ_only_in_labels_and_chains(example, prompting, runs, ending):
    rows = example[2][example[2]["prompting"] == prompting]
    for _, own in rows.groupby("example_id"):
        assert own["prompt"].nunique() == runs
        assert len({re.sub(r"(?m)^(Feeling\(s\)|Reasoning): .*", "", prompt) for prompt in own["prompt"]}) == 1
        assert own["prompt"].str.endswith(ending).all()


def test_each_perspective_shows_its_own_labels_and_the_prior_unrelated_ones(example):
    frame, shown, _ = example
    own = shown[shown["replaced"] == 0].merge(
        frame, left_on=["example_id", "perspective"], right_on=["example_id", "annotator"]
    )
    assert len(own) == 4 * (20 + 15)
    assert (own["labels_x"] == own["labels_y"]).all()
    assert (own["chain_x"] == own["chain_y"])[own["prompting"] == "cot"].all()
    vote = shown[(shown["perspective"] == "aggregate") & (shown["prompting"] == "icl")]
    prior, posterior = (vote.loc[vote["stage"] == stage, "labels"].to_numpy() for stage in ("prior", "posterior"))
    assert np.mean(prior == posterior) < 0.6


def test_a_larger_share_replaces_a_superset(example):
    shown = example[1].query("perspective == 'fiery' and prompting == 'icl'")
    none, half, whole = (shown.loc[shown["replaced"] == share, "labels"].to_numpy() for share in (0, 0.5, 1))
    assert 0 < (half != none).sum() <= 10
    assert ((half == none) | (half == whole)).all()


def test_scored_decoding_sums_a_labels_words(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(
        tmp_path / "d.csv", [("text", "who", "label"), *((n, who, "ab"[n % 2]) for n in range(30) for who in "pq")]
    )
    said = {"good\n": 0.1, "fine\n": 0.2, "bad\n": 0.1}
    scripted.install(monkeypatch, m=lambda request: Reply(tuple(np.log([said[x] for x in request.continuations]))))
    experiment = {"study": "annotators", "models": "scripted/m", "datasets": "d", "shots": 2, "decoding": "score"}
    dataset = {"train": "d.csv", "annotator": "who", "labels": {"a": ["Good", "Fine"], "b": "Bad"}}
    run_steps({"datasets": {"d": dataset}, "experiments": {"e": experiment | {"seeds": 0}}})
    predicted = read_frame(next(tmp_path.glob("results/e/predictions/*")))
    np.testing.assert_allclose(np.stack(predicted["probabilities"]), [[0.75, 0.25]] * 36)


def test_a_search_names_the_annotators_that_it_leaves_out(tmp_path):
    rows = [(n, who, "ab"[n % 2]) for n in range(40) for who in "pqrst" if who != "t" or n % 2]
    dataset = {"train": str(write_rows(tmp_path / "d.csv", [("text", "who", "label"), *rows])), "annotator": "who"}
    samples, _ = samples_and_prompts(dataset, study="annotators", seeds=0, shots=2)
    assert list(samples.record.groups) == ["p-q-r"]
    assert any("left out 2 annotators: s, t" in note for note in samples.record.notes)


def test_a_few_missing_judgements_leave_one_group_on_the_texts_that_all_share(tmp_path):
    missing = {(3, "p"), (17, "s"), (58, "u")}
    rows = [(n, who, "ab"[n % 2]) for n in range(60) for who in "pqrstu" if (n, who) not in missing]
    dataset = {"train": str(write_rows(tmp_path / "d.csv", [("text", "who", "label"), *rows])), "annotator": "who"}
    samples, _ = samples_and_prompts(dataset, study="annotators", seeds=list(range(5)), shots=40)
    assert list(samples.record.groups) == ["p-q-r-s-t-u"]
    assert set(samples.frame["text"].astype(int)) == set(range(60)) - {3, 17, 58}


def test_demux_learns_the_aggregate(tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ",", "joy", "fear", "sun", "storm", *map(str, range(200))]
    transformers.BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(tmp_path)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    transformers.set_seed(0)
    transformers.BertModel(
        transformers.BertConfig(vocab_size=len(words), initializer_range=0.1, **sizes)
    ).save_pretrained(tmp_path)
    kinds = [("", ""), ("sun", "joy"), ("storm", "fear"), ("sun storm", "joy, fear")]
    rows = [(f"{n} {kinds[n % 4][0]}", who, kinds[(n + (who == "a")) % 4][1]) for n in range(200) for who in "abc"]
    path, entry = (
        write_rows(tmp_path / "d.csv", [("text", "who", "label"), *rows]),
        {"annotator": "who", "multilabel": True},
    )
    samples, _ = samples_and_prompts({"train": str(path)} | entry, study="annotators", seeds=0, eval_size=20)
    queries = samples.frame.query("part == 'query' and perspective == 'aggregate'")
    settings = Demux(encoder=str(tmp_path), learning_rate=5e-3, epochs=30, patience=30)
    results, _ = demux.evaluate(settings, Rows("d", *load(path, **entry)), queries)
    assert [(row["group"], row["rows"]) for row in results] == [("a-b-c", 20), ("(test split)", 40)]
    assert min(row["micro_f1"] for row in results) > 0.9
