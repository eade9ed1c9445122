"""Load datasets without Snakemake."""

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
