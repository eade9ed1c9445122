"""Load datasets without Snakemake, and make up texts."""

import numpy as np
import pandas as pd
from priorscope.config.plan import resolve_dataset
from priorscope.data.download import download
from priorscope.data.loading import load_dataset


def load(path, **entry):
    return load_dataset(resolve_dataset("mine", {"train": str(path), **entry}), "cache")


def load_from_mirror(name, mirror, cache, override=None):
    dataset = resolve_dataset(name, override)
    for file in dataset.all_files():
        if file.download_name and not file.local_path(cache).exists():
            download(file, file.local_path(cache), name, str(mirror))
    return load_dataset(dataset, str(cache))


def words(random, count=6):
    return " ".join("".join(random.choice(list("bcdfhjklmnpqrstvwxz"), 5)) for _ in range(count))


def retweets(seed):
    """Five near copies of each text, whose label nothing in it tells."""
    random = np.random.default_rng(seed)
    originals = [(words(random, 12), random.choice(["a", "b"]), f"{seed}-{number}") for number in range(20)]
    rows = [(f"RT {words(random, 1)} {text}", label, name) for text, label, name in originals for _ in range(5)]
    return pd.DataFrame(rows, columns=["text", "label", "original"])
