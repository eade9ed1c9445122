"""Learn annotators from public datasets through the commands, and score them as those datasets' authors do.

    python benchmarks/annotators.py hate --mirror COPIES
    python benchmarks/annotators.py paraphrase varierr_nli md_agreement --mirror COPIES
    python benchmarks/annotators.py doubtful --varierr varierr.jsonl.gz
    python benchmarks/annotators.py crowd --mirror COPIES

`hate` takes HS-Brexit's hate question through `init` and `predict`. The three LeWiDi sets go through `predict`. These
learn from the training split alone, and the test split's labels reach only the scoring here. `doubtful` ranks VariErr's
labels, and `crowd` times MD-Agreement's whole study after scoring. Scores are kept in `--cache`.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from priorscope.config.plan import catalogue, load_plan
from priorscope.workflow.project import read_dataset
from sklearn.metrics import average_precision_score, cohen_kappa_score

REPLICATES = 1000


class Project:
    def __init__(self, task: str, arguments: argparse.Namespace) -> None:
        self.folder, self.model, self.method = arguments.folder / task, arguments.model, arguments.method
        self.paths = {"cache_dir": str(arguments.cache.absolute())}
        if arguments.mirror:
            self.paths["mirror"] = str(arguments.mirror.absolute())
        self.folder.mkdir(parents=True, exist_ok=True)

    def judgements(self, name: str) -> tuple[pd.DataFrame, list[str]]:
        """A catalogue dataset's rows, with a 0/1 column for each label."""
        experiment = {"study": "annotators", "models": [], "datasets": name}
        dataset = read_dataset(load_plan({**self.paths, "experiments": {"e": experiment}}), name)
        labels = dataset.record.label_names
        bits = {label: dataset.frame["labels"].to_numpy() >> place & 1 for place, label in enumerate(labels)}
        return dataset.frame.assign(**bits), labels

    def configure(self, dataset: dict[str, object], **keys: object) -> None:
        experiment = {"study": "annotators", "models": self.model, "datasets": "d", "prompting": []}
        experiment |= {"methods": [self.method], "folds": 5, "fit_size": 10_000, "eval_size": 10_000, **keys}
        config = {**self.paths, "datasets": {"d": dataset}, "experiments": {"e": experiment}}
        (self.folder / "config.yaml").write_text(json.dumps(config))

    def command(self, *arguments: str) -> float:
        """Returns the peak memory of its largest process, in GB."""
        with subprocess.Popen([sys.executable, "-m", "priorscope", *arguments], cwd=self.folder) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"priorscope {arguments[0]} failed.")
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9

    def predict(self, test: pd.DataFrame, *flags: str) -> pd.DataFrame:
        """The test judgements with the columns of `predict`, and what it `said` for their annotator."""
        test[["example_id", "text"]].drop_duplicates().to_csv(self.folder / "new.csv", index=False)
        self.command("predict", "new.csv", "--out", "labelled.parquet", *flags)
        rows = test.merge(pd.read_parquet(self.folder / "labelled.parquet").drop(columns="text"), on="example_id")
        # An annotator who labelled no training text has no column, and gets the vote's label.
        said = [row.get(f"label_by_{row['annotator']}", row["label"]) for _, row in rows.iterrows()]
        return rows.assign(said=said)


def show(title: str, values: np.ndarray | pd.Series, baseline: np.ndarray | pd.Series) -> None:
    """The mean over the test texts with its bootstrap interval, beside the most-frequent baseline's."""
    means = np.random.default_rng(0).choice(values, (REPLICATES, len(values))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    print(f"{title}: {np.mean(values):.4f} ({low:.3f} to {high:.3f}); most frequent {np.mean(baseline):.4f}")


def cross_entropy(shares: pd.Series, predicted: pd.Series | float) -> pd.Series:
    return -(shares * np.log(predicted) + (1 - shares) * np.log(1 - predicted))


def hate(project: Project) -> None:
    rows, _ = project.judgements("hs_brexit")
    train, test = (rows[rows["split"] == split] for split in ("train", "test"))
    long = train[["example_id", "text", "annotator"]].assign(label=np.where(train["hate"], "hate", "not hate"))
    long.rename(columns={"example_id": "id"}).to_csv(project.folder / "ratings.csv", index=False)
    config = project.folder / "config.yaml"
    config.unlink(missing_ok=True)
    project.command("init", "ratings.csv", "--model", project.model)
    config.write_text(config.read_text() + yaml.safe_dump(project.paths))
    test = project.predict(test)
    truth, said = (
        test.assign(value=column).pivot(index="example_id", columns="annotator", values="value").to_numpy()
        for column in (test["hate"] == 1, test["said"] == "hate")
    )

    def kappas(texts: np.ndarray) -> list[float]:
        return [cohen_kappa_score(*pair) for pair in zip(truth[texts].T, said[texts].T, strict=True)]

    each, samples = kappas(np.arange(len(truth))), np.random.default_rng(0).choice(len(truth), (200, len(truth)))
    low, high = np.quantile([np.nanmean(kappas(texts)) for texts in samples], [0.025, 0.975])
    people = np.mean([cohen_kappa_score(truth[:, i], truth[:, j]) for i in range(truth.shape[1]) for j in range(i)])
    print(f"Mean kappa: {np.mean(each):.3f} ({low:.3f} to {high:.3f}), {np.round(each, 2)}; people {people:.3f}")
    texts = test.groupby("example_id")[["hate", "probability_hate"]].mean()
    baseline = cross_entropy(texts["hate"], train["hate"].mean())
    show("Cross-entropy", cross_entropy(texts["hate"], texts["probability_hate"]), baseline)


def lewidi(project: Project, name: str) -> None:
    rows, labels = project.judgements(name)
    train, test = (rows[rows["split"] == split] for split in ("train", "test"))
    entry = catalogue("datasets")[name]
    project.configure(entry | {"files": {"train": entry["files"]["train"]}})
    # The task's metrics are plain errors: least for the median of ordered labels, and else for the likeliest label.
    test = project.predict(test, *([] if entry.get("ordinal") else ["--decide", "likeliest"]))
    texts = test.groupby("example_id")
    shares, predicted = texts[labels].mean(), texts[[f"probability_{label}" for label in labels]].mean().to_numpy()
    usual = train.groupby("example_id")[labels].mean().mean().to_numpy()
    rates = train.groupby("annotator")[labels].mean().reindex(test["annotator"]).fillna(train[labels].mean()).to_numpy()
    truth = test[labels].to_numpy()
    if entry.get("multilabel"):
        show("Soft label, Manhattan", *(2 * (shares - each).abs().mean(axis=1) for each in (predicted, usual)))
        said = np.array([np.isin(labels, cell.split("; ")) for cell in test["said"]])
        errors = [(truth != answers).mean(axis=1) for answers in (said, rates > 0.5)]
    else:
        if entry.get("ordinal"):
            distances = ((shares - each).cumsum(axis=1).abs().sum(axis=1) for each in (predicted, usual))
            show("Soft label, Wasserstein", *distances)
        else:
            losses = (cross_entropy(shares[labels[1]], each[..., 1]) for each in (predicted, usual))
            show("Soft label, cross-entropy", *losses)
        steps = len(labels) if entry.get("ordinal") else 1
        answers = (test["said"].map(labels.index).to_numpy(), rates.argmax(axis=1))
        errors = [np.abs(truth.argmax(axis=1) - each) / steps for each in answers]
    show("Error per annotator", *(pd.Series(each).groupby(test["example_id"]).mean() for each in errors))


def doubtful(project: Project, varierr: Path) -> None:
    """The labels of the first round. An error is one that none of those who gave it upheld in the second."""
    items, entry = pd.read_json(varierr, lines=True), catalogue("datasets")["varierr_nli"]
    given = pd.DataFrame(
        (item["id"], f"Context: {item['context'].strip()}\nStatement: {item['statement'].strip()}", who, label)
        for _, item in items.iterrows()
        for label in entry["labels"]
        for who in {reason["annotator"] for reason in item[label]}
    ).set_axis(["id", "text", "annotator", "label"], axis=1)
    given.groupby(["id", "text", "annotator"])["label"].agg(", ".join).to_csv(project.folder / "ratings.csv")
    wording = {key: entry[key] for key in ("labels", "multilabel", "instruction", "template")}
    project.configure({"train": "ratings.csv", "id": "id", "annotator": "annotator", **wording})
    project.command("run", "results/e/doubtful.csv")
    doubts = pd.read_csv(project.folder / "results/e/doubtful.csv", dtype={"example_id": str}).query("votes > 0")
    errors = dict(zip(items["id"], items["error_labels"], strict=True))
    is_error = [row.label in errors[row.example_id] for row in doubts.itertuples()]
    print(f"{sum(is_error)} of {len(doubts)} labels are errors.")
    for column in ("support", "votes", "probability"):
        print(f"Average precision by {column}: {100 * average_precision_score(is_error, -doubts[column]):.1f}")


def crowd(project: Project) -> None:
    entry = catalogue("datasets")["md_agreement"]
    project.configure(entry | {"files": {split: entry["files"][split] for split in ("train", "test")}})
    project.command("run", f"results/e/scores/{project.model}.parquet")
    start = time.perf_counter()
    peak = project.command("run", "--forcerun", "predictions")
    print(f"From the scores to the report: {time.perf_counter() - start:.0f} s, {peak:.2f} GB")
    project.command("summary")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "tasks", nargs="+", choices=["hate", "paraphrase", "varierr_nli", "md_agreement", "doubtful", "crowd"]
    )
    parser.add_argument("--model", default="smollm2-135m", help="a catalogue name")
    parser.add_argument("--method", default="readout", help="for all tasks but `hate`, which takes the default")
    parser.add_argument("--mirror", type=Path, help="a folder with copies of the datasets, in place of downloading")
    parser.add_argument("--varierr", type=Path, help="varierr.json of github.com/mainlp/VariErr-NLI, for `doubtful`")
    parser.add_argument("--cache", type=Path, default=Path("cache"))
    parser.add_argument("--folder", type=Path, default=Path("results/benchmarks"), help="for each task's project")
    arguments = parser.parse_args()
    for task in arguments.tasks:
        print(f"\n== {task} ==", flush=True)
        project = Project(task, arguments)
        if task == "doubtful":
            doubtful(project, arguments.varierr or parser.error("`doubtful` needs --varierr"))
        elif task in ("hate", "crowd"):
            {"hate": hate, "crowd": crowd}[task](project)
        else:
            lewidi(project, task)


if __name__ == "__main__":
    main()
