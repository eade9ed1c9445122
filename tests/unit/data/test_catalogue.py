"""The catalogue's datasets, from real copies, against counts taken from their sources."""

import json

import pandas as pd
import pytest
from priorscope.common.errors import PriorscopeError
from priorscope.config.experiments import Annotators
from priorscope.config.plan import resolve_dataset
from priorscope.config.spelling import load_yaml
from priorscope.data.annotations import names_in
from priorscope.data.corpora.loaders import EMOTION_CLUSTERS, EMOTIONS
from priorscope.studies.annotators import aggregation, samples
from priorscope.studies.study import Rows
from support.data import load_from_mirror
from support.workflow import ROOT, write_rows

# Rows per label in the catalogue's order: training, then evaluation. Three use partial copies.
COUNTS = {
    "sst2": ([3310, 3610], [912, 909]),
    "mr": ([4264, 4265], [1067, 1066]),
    "cr": ([1229, 2165], [136, 240]),
    "subj": ([3967, 4033], [1033, 967]),
    "trec": ([896, 835, 1223, 1162, 1250, 86], [113, 81, 65, 138, 94, 9]),
    "agnews": ([2630, 2452, 2594, 2753], [1900] * 4),
    "financial_phrasebank": ([242, 1113, 456], [61, 278, 114]),
    "poem_sentiment": ([155, 133, 555], [19, 16, 69]),
    "rte": ([1241, 1249], [131, 146]),
    "cb": ([119, 16, 115], [28, 5, 23]),
    "wnli": ([323, 312], [40, 31]),
    "sick": ([1274, 2524, 641], [143, 281, 71]),
    "anli": ([334, 333, 333], [334, 333, 333]),
    "tweet_eval_hate": ([5217, 3783], [1718, 1252]),
    "tweet_eval_irony": ([1417, 1445], [473, 311]),
    "tweet_eval_offensive": ([7975, 3941], [620, 240]),
    "tweet_eval_stance_atheism": ([105, 273, 83], [28, 160, 32]),
    "tweet_eval_stance_feminist": ([113, 295, 189], [44, 183, 58]),
    "hate_speech18": ([7605, 957], [1902, 239]),
    "ethos_binary": ([437, 337], [110, 84]),
    "ethos_disability": ([294, 42], [75, 10]),
    "ethos_gender": ([270, 66], [68, 17]),
    "ethos_national_origin": ([280, 56], [71, 14]),
    "ethos_race": ([278, 58], [70, 15]),
    "ethos_religion": ([275, 61], [69, 16]),
    "ethos_violence": ([224, 112], [57, 28]),
    "social_bias_frames": ([4142, 4257], [2007, 2666]),  # the partial copy repeats 4 of its 8,403 posts
}


@pytest.fixture
def load(mirror, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(mirror)
    monkeypatch.chdir(tmp_path)
    stand_ins = load_yaml(ROOT / "examples/stand-ins.yaml")["datasets"]
    return lambda name, override=None: load_from_mirror(name, mirror, tmp_path, override or stand_ins.get(name))


def shared_texts(frame, *members):
    counts = frame[frame["annotator"].isin(members)].groupby(["split", "example_id"]).size()
    splits = counts[counts == len(members)].reset_index()["split"]
    return (splits == "train").sum(), splits.isin(["dev", "test"]).sum()


@pytest.mark.parametrize("name", COUNTS)
def test_row_and_label_counts(load, name):
    frame, about = load(name)
    counts = tuple(frame[frame["split"] == split].groupby("label").size().tolist() for split in ("train", "test"))
    assert counts == COUNTS[name]
    assert any("stands in" in note for note in about.notes) == (name in ("agnews", "anli", "social_bias_frames"))


@pytest.mark.parametrize(
    ("name", "path", "key"),
    [
        ("financial_phrasebank", "financial_phrasebank/paper_split", "Sentence"),
        ("ethos_race", "ethos/paper_split/race", "Text"),
    ],
)
def test_the_80_20_split_is_the_authors(load, mirror, name, path, key):
    frame, _ = load(name)
    theirs = [json.loads(line)[key].strip() for line in (mirror / "classification" / path / "test.jsonl").open()]
    assert sorted(frame.loc[frame["split"] == "test", "text"]) == sorted(theirs)


@pytest.mark.parametrize(
    ("name", "group", "expected"),
    [
        ("mfrc_sample", ["00", "01", "03"], (247, 43)),
        ("mfrc_sample", ["02", "04"], (710, 117)),
        ("hs_brexit", [f"Ann{number}" for number in range(1, 7)], (784, 336)),
        ("convabuse", ["4", "7"], (407, 239)),
        ("convabuse", ["2", "3", "5"], (121, 81)),  # 14 judgements match no item of the split files
        ("brighter_ron", ["2", "3", "5", "8", "9"], (1190, 1187)),
    ],
)
def test_annotator_groups_share_the_texts_they_should(load, name, group, expected):
    assert shared_texts(load(name)[0], *group) == expected


def test_goemotions_in_its_upstream_layout(load, mirror):
    folder = mirror / "annotators/goemotions"
    assert json.loads((folder / "emotion_clustering.json").read_text()) == EMOTION_CLUSTERS
    assert (folder / "emotions.txt").read_text().split() == [*EMOTIONS, "neutral"]
    parts = ["goemotions_1.head.csv", "goemotions_excerpt.csv", "goemotions_excerpt.csv"]
    frame, about = load(
        "goemotions", {"files": {f"ratings_{n}": str(folder / part) for n, part in enumerate(parts, 1)}}
    )
    official = frame[frame["annotator"] == "aggregate"]
    assert official["split"].value_counts().to_dict() == {"train": 43410, "test": 5427, "dev": 5426, "chains": 45}
    pooled = official.set_index(["split", "example_id"])["labels"]
    assert (pooled["chains"] == pooled["train"][pooled["chains"].index]).all()  # as the paper's authors pooled them
    experiment = Annotators(models="m", datasets="goemotions")
    with pytest.raises(PriorscopeError, match=r"too few texts.*The best groups are .*\(\d+ training"):
        samples.draw_samples(experiment, Rows("goemotions", frame, about), learns=False)


def test_mfrc_in_its_upstream_layout(tmp_path):
    votes = [("a ", "00", "Care,Purity"), ("a ", "01", "Thin Morality"), ("a ", "02", "Care"), ("a ", "02", "Loyalty")]
    votes += [("a", "00", "Non-Moral"), ("unlisted", "00", "Care")]
    rows = pd.DataFrame(
        [(text, f"annotator{who}", said) for text, who, said in votes], columns=["text", "annotator", "annotation"]
    )
    rows.to_parquet(tmp_path / "ratings.parquet")
    (tmp_path / "splits.yaml").write_text('train: {"a ": 7}\ntest: {a: 8}\n')
    write_rows(tmp_path / "chains.csv", [["id", "text", "label", "cot"], ["9__annotator00", "b", "['Care']", "Why."]])
    files = {path.stem: str(path) for path in tmp_path.iterdir()}
    frame, about = load_from_mirror("mfrc", tmp_path, tmp_path, {"files": files})
    assert [
        (row.split, row.example_id, row.annotator, names_in(row.labels, list(about.labels)))
        for row in frame.itertuples()
    ] == [
        ("train", "7", "00", ["care", "purity"]),
        ("train", "7", "01", []),
        ("train", "7", "02", ["care"]),
        ("test", "8", "00", []),
        ("chains", "9", "00", ["care"]),
    ]
    assert aggregation.aggregate(aggregation.with_items(frame), 6, True, "mfrc")[0][0] == 1
    assert "1 differ from the first" in " ".join(about.notes)


def test_anli_in_its_upstream_layout(tmp_path):
    pd.DataFrame({"premise": list("abc"), "hypothesis": "h", "label": [0, 1, 2]}).to_parquet(tmp_path / "r1.parquet")
    frame, about = load_from_mirror(
        "anli", tmp_path, tmp_path, dict.fromkeys(["train", "test"], str(tmp_path / "r1.parquet"))
    )
    assert [list(about.labels.values())[label] for label in frame["label"][:3]] == [["True"], ["neutral"], ["False"]]


@pytest.mark.parametrize(
    ("name", "texts", "judgements", "attribute"),
    [
        ("armis", [657, 141, 145], 943 * 3, ("group", "Ann3", "Conservative_Male")),
        ("md_agreement", [6592, 1104, 3057], 10753 * 5 - 1, None),  # one item lists an annotator twice
        ("paraphrase", [400, 50, 50], 500 * 4, ("Age", "Ann4", "36")),
        ("varierr_nli", [388, 50, 50], None, ("Education", "Ann2", "postdoc")),
    ],
)
def test_the_lewidi_sets(reference, tmp_path, name, texts, judgements, attribute):
    frame, record = load_from_mirror(name, reference / "published/lewidi", tmp_path)
    assert frame.groupby("split")["example_id"].nunique()[["train", "dev", "test"]].tolist() == texts
    assert judgements in (None, len(frame))
    assert (frame["chain"] == "").all()
    assert record.attributes[attribute[0]][attribute[1]] == attribute[2] if attribute else not record.attributes


def test_lewidi_reads_compressed_pairs_and_the_annotators_file(reference, tmp_path):
    folder = reference / "published/lewidi/2025"
    files = {split: str(folder / f"VariErrNLI_{split}.json.gz") for split in ("train", "dev", "test")}
    files["annotators"] = str(folder / "VariErrNLI_annotators_meta.json")
    frame, record = load_from_mirror(
        "mine", tmp_path, tmp_path, {"loader": "lewidi", "files": files, "multilabel": True}
    )
    row = frame[(frame["example_id"] == "dev-49807") & (frame["annotator"] == "Ann2")].iloc[0]
    assert [line.partition(": ")[0] for line in row["text"].splitlines()] == ["Context", "Statement"]
    assert names_in(row["labels"], record.label_names) == ["entailment", "neutral"]
    assert record.attributes == resolve_dataset("varierr_nli").attributes
