"""The rows of the calibration metrics that a figure or table is about."""

import pandas as pd

from priorscope.common.errors import listing
from priorscope.config.datasets import Dataset
from priorscope.config.experiments import UNCALIBRATED, Calibration
from priorscope.fewshot.answers import ORIGINAL_LABELS
from priorscope.report.crosstabs import varying
from priorscope.report.finding import most_rows
from priorscope.report.results import Results
from priorscope.studies.calibration.selection import complete, controls, headline

PAPER_SHOTS = 8
PAPER_LABEL_SPACES = [ORIGINAL_LABELS, "numbers"]
METRIC_NAMES = {"macro_f1": "macro-F1", "accuracy": "accuracy"}
METRIC_TITLES = {"macro_f1": "Macro-F1", "accuracy": "Accuracy"}
AXES = {"shots": "shots", "template": "template", "demonstration_set": "demonstrations"}


def scored(results: Results) -> pd.DataFrame:
    """Return every run, with the experiment's metric as its `score`."""
    metrics = results["metrics"]
    return metrics.assign(score=metrics[experiment_of(results).metric])


def metric_name(results: Results) -> str:
    """Return the experiment's metric as a sentence names it."""
    return METRIC_NAMES[experiment_of(results).metric]


def metric_title(results: Results) -> str:
    return METRIC_TITLES[experiment_of(results).metric]


def averaged(results: Results) -> pd.DataFrame:
    """Return the runs that may be averaged over datasets, with each dataset's `category`."""
    metrics = scored(results)
    kept = complete(metrics)
    if dropped := sorted(set(metrics["dataset"]) - set(kept["dataset"])):
        results.note(f"Averages leave out {listing(dropped)}, where cells were skipped.")
    categories = {name: dataset.category for name, dataset in results.description.datasets.items()}
    uncategorised = set(categories.values()) == {Dataset.model_fields["category"].default}
    return kept.assign(category="all datasets" if uncategorised else kept["dataset"].map(categories))


def one_setting(results: Results, frame: pd.DataFrame, free: str = "") -> pd.DataFrame:
    """Keep one value of each axis but `free`, and note it: 8 shots or else the most, and the first of the others.

    A set of demonstrations with right labels comes before those with wrong ones.
    """
    for axis, title in AXES.items():
        values = list(frame.loc[frame["shots"] > 0, axis].unique()) or list(frame[axis].unique())
        if axis != free and frame[axis].nunique() > 1:
            wrong = controls(experiment_of(results).demonstrations) if axis == "demonstration_set" else []
            chosen = (
                min(values, key=wrong.__contains__)
                if axis != "shots"
                else PAPER_SHOTS
                if PAPER_SHOTS in values
                else max(values)
            )
            frame = frame[(frame[axis] == chosen) | ((frame["shots"] == 0) & (free == "shots") & (axis != "template"))]
            if len(values) > 1 or axis == "shots":
                results.note(f"{title.capitalize()}: {chosen}.")
    return frame


def set_names(frame: pd.DataFrame) -> pd.Series:
    """Return each row's set of demonstrations by name, with its size where sizes differ."""
    several = frame.loc[frame["shots"] > 0, "shots"].nunique() > 1
    names = frame["demonstration_set"] + (" (" + frame["shots"].astype("str") + ")" if several else "")
    return names.mask(frame["shots"] == 0, "zero-shot")


def distributions(results: Results) -> pd.DataFrame:
    """Return the first method's mean probabilities, with each class under its word."""
    frame = headline(results["distributions"])
    frame = frame[frame["method"] == first_method(results)]
    if len(shots := frame.loc[frame["shots"] > 0, "shots"].unique()) == 1:  # or else the sets' names have them
        results.note(f"Shots: {shots[0]}.")
    words = [results.footer.datasets[row.dataset].labels[row.label][0] for row in frame.itertuples()]
    return frame.assign(label=words, demonstrations=set_names(frame))


def few_panels(results: Results, frame: pd.DataFrame, most: int) -> pd.DataFrame:
    """Keep only the first label space, and then only the first model, until a dataset has at most `most` panels."""
    for axis in ("label_space", "model"):
        if len(frame[["model", "label_space"]].drop_duplicates()) > most and frame[axis].nunique() > 1:
            frame = frame[frame[axis] == frame[axis].iloc[0]]
    single = results.titled(frame[["model", "label_space"]].drop_duplicates())
    for axis, start in (("model", "Model: "), ("label_space", "")):
        if single[axis].nunique() == 1:
            results.note(f"{start}{single[axis].iloc[0]}.")
    return frame


def note_datasets(results: Results, runs: pd.DataFrame) -> None:
    titles = results.titled(runs)["dataset"].unique()
    results.note(f"Dataset: {titles[0]}." if len(titles) == 1 else f"Means over {len(titles)} datasets.")


def note_sizes(results: Results) -> None:
    """Note the shots, seeds and rows. Where the shots vary, each figure and table says which it shows."""
    metrics = results["metrics"]
    if results.description.uses_model and metrics["shots"].nunique() == 1:
        results.note(f"Shots: {metrics['shots'].iloc[0]}.")
    results.note(f"Seeds: {len(experiment_of(results).seeds)}.")
    if len(rows := metrics["rows"].dropna()):
        results.note(f"Evaluation rows: {most_rows(rows)} per dataset and seed.")


def note_scope(results: Results, rows: pd.DataFrame) -> None:
    """Say why some of these intervals are missing, and what those of methods that learn leave out."""
    for reason, count in rows["undefined"].value_counts().items():
        results.note(f"No interval{'' if count == len(rows) else f' for {count} of {len(rows)}'}: {reason}.")
    if results.description.has_learner and rows["undefined"].isna().any():
        results.note("For a method that learns, the interval does not allow for drawing other training rows.")


def first_method(results: Results) -> str:
    """Return the method that stands for "before calibration"."""
    methods = results.description.experiment.methods
    return UNCALIBRATED if UNCALIBRATED in methods else methods[0]


def class_words(results: Results) -> dict[str, dict[str, str]]:
    """Return the word that each label is shown as, by dataset and label."""
    datasets = results.footer.datasets
    return {
        name: {label: dataset.labels[label][0] for label in results.in_order(dataset.labels)}
        for name, dataset in datasets.items()
    }


def true_shares(results: Results) -> pd.Series:
    """Return each class's share of the evaluation rows, by dataset and label."""
    counts = results["confusions"].groupby(["dataset", "label"])["rows"].sum()
    return counts / counts.groupby("dataset").transform("sum")


def experiment_of(results: Results) -> Calibration:
    assert isinstance(results.description.experiment, Calibration)
    return results.description.experiment


def baselines(results: Results) -> list[str]:
    return experiment_of(results).used_baselines


def setting_keys(runs: pd.DataFrame) -> list[str]:
    """Return the columns that tell a table's settings apart."""
    return ["model", *varying(runs, list(AXES))]


def with_method_titles(results: Results, runs: pd.DataFrame, versions: pd.Series | None = None) -> pd.DataFrame:
    """Put titles in place of the methods' names, each followed by its `versions` entry, and add `sees`."""
    titles = results.method_titles
    names = runs["method"].map(titles).astype("str")
    if versions is not None:
        names += (", " + versions.astype("str")).fillna("")
    runs = runs.assign(sees=runs["method"].map(results.method_sees).astype("str"), method=names)
    return runs.assign(baseline=runs["baseline"].map(titles).astype("str")) if "baseline" in runs else runs
