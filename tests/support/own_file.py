"""A small file of reviews with its config, for `predict` and a scripted model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from support.data import words

MODEL = "scripted/m"


def reviews(count, seed=0, noise=0.15):
    """The model's states tell `good` from `poor`. Three in four texts of the north are good, and one of the south."""
    random = np.random.default_rng(seed)
    region = random.choice(["north", "south"], count)
    good = random.random(count) < np.where(region == "north", 0.75, 0.25)
    texts = [f"{words(random)} {'good' if each else 'poor'}" for each in good]
    truth = np.where(good ^ (random.random(count) < noise), "pos", "neg")
    return pd.DataFrame({"text": texts, "label": truth, "region": region})


def configure(rows, dataset=(), **experiment):
    rows.to_csv("d.csv", index=False)
    grid = {"study": "calibration", "models": MODEL, "datasets": "d", "shots": 2, "seeds": [0, 1], "folds": 3}
    config = {"datasets": {"d": {"train": "d.csv", **dict(dataset)}}}
    config["experiments"] = {"e": grid | {"selection": "balanced", "methods": ["readout"]} | experiment}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    return config


def new_file(rows):
    rows.rename(columns={"label": "truth"}).to_csv("new.csv", index=False)


def record(stem="new"):
    return json.loads(Path(f"{stem}-labelled.json").read_text())
