"""The averages in Tables 2 to 6 and 8 of Jang et al. (2024), beside those of the same setting here."""

from pathlib import Path

import pandas as pd

from priorscope.config.experiments import DEFAULT, Calibration
from priorscope.report.crosstabs import MISSING, number
from priorscope.report.description import ExperimentDescription
from priorscope.report.outputs import output
from priorscope.report.results import Results
from priorscope.studies.calibration.report.runs import PAPER_LABEL_SPACES, PAPER_SHOTS, averaged

RECORD = Path(__file__).with_suffix(".csv")
SETTING = ["label_space", "category", "method", "lambda", "variant"]
PAPER_DATASETS = {"all datasets": 27, "Sentiment": 8, "NLI": 5, "Detection": 14}
PAPER_MODELS = ("EleutherAI/gpt-j-6b", "facebook/opt-6.7b", "meta-llama/Llama-2-7b-hf")


def repeats_the_paper(experiment: Calibration, description: ExperimentDescription) -> bool:
    return (
        any(model.source in PAPER_MODELS for model in description.models.values())
        and PAPER_SHOTS in experiment.shots
        and any(space in experiment.label_spaces for space in PAPER_LABEL_SPACES)
    )


@output("The averages of Jang et al. (2024) beside this run's.")
def published(results: Results) -> pd.DataFrame:
    runs = averaged(results)
    runs = runs[(runs["shots"] == PAPER_SHOTS) & (runs["template"] == DEFAULT) & (runs["demonstration_set"] == DEFAULT)]
    runs = pd.concat([runs.assign(category="all datasets"), runs])
    ours = runs.groupby(["model", *SETTING], dropna=False).agg(
        here=("macro_f1", "mean"), datasets=("dataset", "nunique")
    )
    ours = ours.reset_index()
    ours["source"] = ours["model"].map(results.model_sources).astype("str")
    both = pd.read_csv(RECORD).merge(ours, on=["source", *SETTING])
    results.note(f"Shots: {PAPER_SHOTS}.")
    results.note("The two are comparable only where all of the paper's datasets ran.")
    return pd.DataFrame(
        {
            **{key: both[key] for key in ("model", "table", *SETTING)},
            "lambda": both["lambda"].map(lambda value: number(value, "g")),
            "sees": both["method"].map(results.method_sees).fillna(MISSING),
            "datasets": [f"{row.datasets} of {PAPER_DATASETS[row.category]}" for row in both.itertuples()],
            "published": both["published"].map(number),
            "here": both["here"].map(number),
            "difference": (both["here"] - both["published"]).map(lambda value: number(value, "+.3f")),
        }
    )
