"""Label whole tasks as a user would, with `init` and `predict` and no option, beside three peers.

    python benchmarks/labelling.py TASKS --rows 256 --systems priorscope tfidf mpnet setfit

TASKS holds a folder for each task, with `labelled.csv` (text, label) and `new.csv` (text, truth). No system sees
`truth`. Results are added to `--results`, and those already there are not measured again. `setfit` needs the package
of that name. With `--turns 3` the systems take turns, and times are medians.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

MPNET = "sentence-transformers/all-mpnet-base-v2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

Figures = dict[str, object]


def priorscope(labelled: pd.DataFrame, new: pd.DataFrame, dtype: str = "fast") -> tuple[np.ndarray, Figures]:
    with tempfile.TemporaryDirectory() as name:
        folder, peaks = Path(name), []
        labelled.to_csv(folder / "labelled.csv", index=False)
        new[["text"]].to_csv(folder / "new.csv", index=False)
        for arguments in (["init", "labelled.csv"], ["predict", "new.csv"]):
            command = [sys.executable, "-m", "priorscope", *arguments]
            with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"priorscope {arguments[0]} failed.")
            peaks.append(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9)
            config = folder / "config.yaml"
            config.write_text(config.read_text().replace('"dtype": "fast"', f'"dtype": "{dtype}"'))
        rows, record = pd.read_csv(folder / "new-labelled.csv"), json.loads((folder / "new-labelled.json").read_text())
        shares = pd.read_csv(folder / "new-labelled.shares.csv", index_col="label")
    true_shares, labelled_shares = (
        column.value_counts(normalize=True).reindex(shares.index, fill_value=0)
        for column in (new["truth"], labelled["label"])
    )
    expected, sets = record["expected"]["macro_f1"], rows["plausible"].str.split("; ")
    return rows["label"].to_numpy(), {
        "method": record["setting"]["method"],
        "promised": expected["value"],
        "promised_low": expected["low"],
        "promised_high": expected["high"],
        "share_error": (shares["share"] - true_shares).abs().max(),
        "counted_error": (shares["counted"] - true_shares).abs().max(),
        "labelled_error": (labelled_shares - true_shares).abs().max(),
        "classes": len(shares),
        "shares_covered": int(true_shares.between(shares["low"] - 1e-9, shares["high"] + 1e-9).sum()),
        "sets_cover": np.mean([truth in plausible for truth, plausible in zip(new["truth"], sets, strict=True)]),
        "warnings": len(record["warnings"]),
        "peak_gb": max(peaks),
    }


def tfidf(labelled: pd.DataFrame, new: pd.DataFrame) -> tuple[np.ndarray, Figures]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union

    ngrams = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    return make_pipeline(ngrams, regression()).fit(labelled["text"], labelled["label"]).predict(new["text"]), {}


def mpnet(labelled: pd.DataFrame, new: pd.DataFrame) -> tuple[np.ndarray, Figures]:
    """Logistic regression on mean-pooled, normalised sentence embeddings, in float32 with texts sorted by length."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MPNET), AutoModel.from_pretrained(MPNET)

    @torch.inference_mode()
    def embed(texts: list[str]) -> np.ndarray:
        order, parts = np.argsort([len(text) for text in texts]), []
        texts = [texts[row] for row in order]
        for start in range(0, len(texts), 32):
            batch = tokenizer(texts[start : start + 32], padding=True, truncation=True, return_tensors="pt")
            parts.append((model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1))
        return torch.nn.functional.normalize(torch.cat(parts)).numpy()[np.argsort(order)]

    fitted = regression().fit(embed(labelled["text"].tolist()), labelled["label"])
    return fitted.predict(embed(new["text"].tolist())), {}


def setfit(labelled: pd.DataFrame, new: pd.DataFrame) -> tuple[np.ndarray, Figures]:
    """With the paper's 20 pairs of each kind per text, one epoch, and a head with balanced class weights."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    classes, numbers = np.unique(labelled["label"], return_inverse=True)
    model = SetFitModel.from_pretrained(MINILM, head_params={"class_weight": "balanced"})
    rows = Dataset.from_dict({"text": labelled["text"].tolist(), "label": numbers.tolist()})
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(output_dir=folder, num_iterations=20, save_strategy="no", report_to="none")
        Trainer(model=model, args=arguments, train_dataset=rows).train()
    return classes[np.asarray(model.predict(new["text"].tolist()))], {}


def regression() -> LogisticRegression:
    return LogisticRegression(C=10, class_weight="balanced", max_iter=2000)


SYSTEMS = {system.__name__: system for system in (priorscope, tfidf, mpnet, setfit)}
SYSTEMS["float32"] = partial(priorscope, dtype="float32")


def summarise(results: pd.DataFrame) -> None:
    for rows, runs in results.groupby("rows"):
        print(f"\n{rows} labelled rows: macro-F1 on the new rows, then seconds")
        for value in ("macro_f1", "seconds"):
            table = runs.pivot_table(value, "task", "system", aggfunc="median", sort=False)
            table.loc["mean"] = table.mean()
            print(table.round(3).to_string())
        ours = runs[runs["system"] == "priorscope"].drop_duplicates("task")
        if len(ours):
            gap = ours["promised"] - ours["macro_f1"]
            inside = ours["macro_f1"].between(ours["promised_low"], ours["promised_high"]).sum()
            print(f"Promised minus reached: mean {gap.mean():+.3f}, mean size {gap.abs().mean():.3f}")
            print(f"The promised interval holds the reached figure in {inside} of {len(ours)} tasks")
            print(f"Share intervals cover {ours['shares_covered'].sum():.0f} of {ours['classes'].sum():.0f} classes")
            print(ours[["share_error", "labelled_error", "counted_error", "sets_cover", "peak_gb"]].mean().round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", help="default: all")
    parser.add_argument("--rows", type=int, default=256, help="the first so many labelled rows are used")
    parser.add_argument("--systems", nargs="*", choices=SYSTEMS, default=["priorscope", "tfidf", "mpnet"])
    parser.add_argument("--turns", type=int, default=1)
    parser.add_argument("--results", type=Path, default=Path("labelling.jsonl"))
    given = parser.parse_args()
    given.results.touch()
    earlier = map(json.loads, given.results.read_text().splitlines())
    done = Counter((run["task"], run["rows"], run["system"]) for run in earlier)
    for task in given.tasks or sorted(path.parent.name for path in given.folder.glob("*/labelled.csv")):
        labelled, new = (pd.read_csv(given.folder / task / name) for name in ("labelled.csv", "new.csv"))
        for turn, system in product(range(given.turns), given.systems):
            if turn >= done[task, given.rows, system]:
                start = time.perf_counter()
                predicted, figures = SYSTEMS[system](labelled.head(given.rows), new)
                run = {"task": task, "rows": given.rows, "system": system, "seconds": time.perf_counter() - start}
                with given.results.open("a") as file:
                    print(
                        json.dumps(run | {"macro_f1": f1_score(new["truth"], predicted, average="macro")} | figures),
                        file=file,
                    )
    summarise(pd.read_json(given.results, lines=True))
