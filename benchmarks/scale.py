"""Everything around the model, at sizes well above the default run's.

    python benchmarks/scale.py [after-scoring] [comparisons] [million-rows] [groups] [memory] [long-file] [wide-file]
        [overhead]

Each part runs in a process of its own, in a temporary folder, on synthetic data.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import yaml
from priorscope.backends.requests import Request
from priorscope.backends.service import Service
from priorscope.cli.arguments import snakemake_arguments
from priorscope.common.tables import read_footer, read_table, write_tables
from priorscope.config.plan import resolve_model
from priorscope.studies.annotators.groups import Overlap
from priorscope.studies.records import PromptsFooter, ScoresFooter

RANDOM = np.random.default_rng(0)


def show(title: str, start: float, usage: resource.struct_rusage) -> None:
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{title}: {time.perf_counter() - start:.1f} s, {cpu:.1f} s of CPU, peak {peak:.2f} GB", flush=True)


@contextmanager
def measured(title: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    show(title, start, resource.getrusage(resource.RUSAGE_SELF))


def write_texts(path: str, rows: int, start: int = 0) -> None:
    with Path(path).open("w") as file:
        file.write("text,label\n")
        file.writelines(
            f"{number} a sentence of about the length that a short film review or a tweet has,{number % 3}\n"
            for number in range(start, start + rows)
        )


def config_for(datasets: int, **experiment: object) -> dict[str, object]:
    names = [f"d{number}" for number in range(datasets)]
    main = {"study": "calibration", "models": ["m"], "datasets": names, **experiment}
    entries = {name: {"train": "texts.csv", "category": f"c{place % 3}"} for place, name in enumerate(names)}
    return {"models": {"m": {"source": "none/none"}}, "datasets": entries, "experiments": {"main": main}}


def snakemake(*arguments: str, title: str = "") -> None:
    """The peak is that of the largest process of the run."""
    start = time.perf_counter()
    command = [sys.executable, "-P", "-m", "snakemake", *snakemake_arguments([*arguments, "--quiet", "all"])]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("Snakemake failed.")
    if title:
        show(title, start, usage)


def fake_scores(experiment: str, *models: str) -> None:
    folder = Path("results", experiment)
    snakemake(str(folder / "prompts.parquet"))
    table = read_table(folder / "prompts.parquet").drop_columns(["prefix", "query"])
    table = table.append_column("unlisted", pa.repeat(0, len(table)))
    table = table.append_column("refused", pa.repeat(False, len(table)))
    footer = ScoresFooter.taken_from(read_footer(folder / "prompts.parquet", PromptsFooter), model={}, notes=[])
    for model in models:
        scores = pa.FixedSizeListArray.from_arrays(RANDOM.normal(-3, 1, 3 * len(table)), 3)
        scored = table.append_column("log_probabilities", [scores.cast(pa.list_(pa.float64()))])
        write_tables(folder / f"scores/{model}.parquet", [scored], footer)


def comparisons() -> None:
    """Every experiment of `calibration-paper` that compares methods, on made-up datasets and replies."""
    preset = Path(__file__).parents[1] / "presets/calibration-paper.yaml"
    experiments, config = yaml.safe_load(preset.read_text())["experiments"], config_for(27)
    del experiments["shortcut"]
    for place, (name, dataset) in enumerate(config["datasets"].items()):
        dataset["train"] = f"{name}.csv"
        write_texts(dataset["train"], 5000, start=5000 * place)
    config["experiments"] = {name: keys | {"datasets": list(config["datasets"])} for name, keys in experiments.items()}
    config["models"] = {model: {"source": "none/none"} for keys in experiments.values() for model in keys["models"]}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    for name, keys in experiments.items():
        subprocess.run([sys.executable, __file__, "fake-scores", name, *keys["models"]], check=True)
    targets = [f"results/{name}/comparisons.parquet" for name in experiments]
    before = [target.replace("comparisons", "metrics") for target in targets]
    snakemake(*before, "--allowed-rules", "predictions", "calibration_metrics")
    snakemake(*targets, "--allowed-rules", "comparisons", title="The comparisons of calibration-paper")


def after_scoring() -> None:
    later = [
        "predictions",
        "calibration_metrics",
        "comparisons",
        "estimates",
        "doubtful",
        "figure",
        "tables_main",
        "report",
    ]
    for rows in (500, 5000):
        config = config_for(27, eval_size=rows, label_spaces=["original", "numbers", "symbols", "permuted"])
        write_texts("texts.csv", 6 * rows)
        Path("config.yaml").write_text(yaml.safe_dump(config))
        subprocess.run([sys.executable, __file__, "fake-scores", "main", "m"], check=True)
        snakemake(
            "results/report.html",
            "--allowed-rules",
            *later,
            title=f"27 datasets x 4 label spaces x 5 seeds x {rows} rows, after scoring",
        )


def million_rows() -> None:
    write_texts("texts.csv", 1_000_000)
    Path("config.yaml").write_text(yaml.safe_dump(config_for(1)))
    snakemake("results/main/samples.parquet", title="Reading and sampling 1,000,000 rows")


def groups() -> None:
    texts = 58_000
    raters = RANDOM.random((texts, 82)).argsort(axis=1)[:, :4]
    frame = pd.DataFrame({"item": np.arange(texts).repeat(4), "annotator": raters.ravel().astype(str)})
    with measured(f"Searching 82 raters and {len(frame):,} rows for triplets"):
        Overlap.of("d", frame, pd.RangeIndex(46_000), pd.RangeIndex(46_000, texts), 3, 100).search(3, 2)


def memory() -> None:
    model = resolve_model("gpt2", {"dtype": "float32"})
    service, prefix = (
        Service.of(model, "cache"),
        "Review: a film that was good enough\nSentiment: Positive\n\n" * 18,
    )
    for count in (500, 5000):
        requests = [
            Request(prefix, f"Review: {count + n} stars\nSentiment: ", ("Negative", "Positive")) for n in range(count)
        ]
        with measured(f"GPT-2, {count} short queries"):
            service.answer(requests)


def long_file() -> None:
    """`predict` with a method that reads hidden states, on the tests' tiny model."""
    model = Path(__file__).parents[1] / "tests/released/model"
    write_texts("texts.csv", 200)
    config = config_for(1, shots=2, folds=5) | {"models": {"m": {"source": str(model), "dtype": "float32"}}}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    for rows in (10_000, 100_000):
        Path("new.csv").write_text("text\n" + "".join(f"{rows + number}\n" for number in range(rows)))
        predict("--method", "readout", title=f"Labelling {rows:,} rows")
        print(f"The cache has {sum(path.stat().st_size for path in Path('cache').rglob('*.parquet')) / 1e6:.0f} MB.")


def wide_file() -> None:
    """`predict` with many classes, and with many annotators."""
    texts = [f"word{number % 977} and word{number % 1009} number {number}" for number in range(500_000)]
    pd.DataFrame({"text": texts[:1000], "label": np.arange(1000) % 200}).to_csv("texts.csv", index=False)
    pd.DataFrame({"text": texts}).to_csv("new.csv", index=False)
    Path("config.yaml").write_text(yaml.safe_dump(config_for(1, shots=0, folds=5)))
    predict("--method", "majority", "--out", "out.parquet", title="200 classes x 500,000 rows")

    crowd = {"text": np.repeat(texts[:1000], 4), "who": np.arange(4000) % 2000, "label": RANDOM.integers(0, 3, 4000)}
    pd.DataFrame(crowd).to_csv("texts.csv", index=False)
    pd.DataFrame({"text": texts[-8000:]}).to_csv("new.csv", index=False)
    config = config_for(1, study="annotators", prompting=[], methods=["tfidf"], folds=5)
    Path("config.yaml").write_text(
        yaml.safe_dump(config | {"datasets": {"d0": {"train": "texts.csv", "annotator": "who"}}})
    )
    predict(title="2,000 annotators x 8,000 rows")
    predict("--annotators", "none", title="The same with no column for each")


def predict(*arguments: str, title: str) -> None:
    command, start = [sys.executable, "-m", "priorscope", "predict", "new.csv", *arguments], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("predict failed.")
    show(f"{title} ({usage.ru_utime + usage.ru_stime:.0f} s of CPU)", start, usage)


def overhead() -> None:
    """In the current folder, where the default run has finished."""
    snakemake()
    snakemake(title="A run with nothing to do")
    figure = Path("results/calibration/figures/methods.png")
    figure.unlink()
    snakemake(str(figure), title="One figure rebuilt")


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (after_scoring, comparisons, million_rows, groups, memory, long_file, wide_file, overhead)
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(PARTS)
    if names[0] == "fake-scores":
        fake_scores(*names[1:])
    elif len(names) > 1:
        for name in names:
            subprocess.run([sys.executable, __file__, name], check=True)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(Path.cwd() if names[0] == "overhead" else scratch)
            PARTS[names[0]]()
