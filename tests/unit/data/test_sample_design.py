"""Near copies and clusters, as a dataset is loaded."""

import pandas as pd
import pytest
from priorscope.config.plan import resolve_dataset
from priorscope.data.loading import load_dataset
from priorscope.data.sampling import pools
from support.data import load, retweets


@pytest.mark.parametrize("keys", [{}, {"split": "stratified"}, {"test": "test.csv"}])
def test_no_near_copy_of_an_evaluated_row_is_learnt_from(tmp_path, monkeypatch, keys):
    monkeypatch.chdir(tmp_path)
    rows = retweets(0)
    rows.to_csv("d.csv")
    pd.concat([rows[:25:5].assign(text="fwd " + rows["text"]), retweets(1)]).to_csv("test.csv")
    keys = keys | {"test_fraction": 0.1} if "split" in keys else keys
    frame, record = load_dataset(resolve_dataset("d", {"train": "d.csv", **keys}), "cache")
    train, test = (set(pool["text"].map(lambda text: " ".join(text.split()[-12:]))) for pool in pools(frame))
    assert (len(train) > 5, train & test) == (True, set())
    assert any("nearly repeat others" in note for note in record.notes)
    _, warned = load_dataset(resolve_dataset("d", {"train": "d.csv", **keys, "near_copies": "warn"}), "cache")
    assert any("nearly repeat an evaluated one" in note for note in warned.notes)


def test_a_review_shares_the_cluster_of_a_labelled_copy(tmp_path):
    rows = retweets(0)
    rows.to_csv(tmp_path / "d.csv")
    pd.concat([rows[:1], retweets(1)[:1]]).to_csv(tmp_path / "checked.csv")
    frame, _ = load(tmp_path / "d.csv", cluster="original", reviewed=str(tmp_path / "checked.csv"))
    assert [(frame["cluster"] == cluster).sum() for cluster in frame["cluster"][-2:]] == [6, 1]
