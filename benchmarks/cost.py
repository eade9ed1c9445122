"""`priorscope check`: its own time and memory on the first paper's preset, and its totals beside a real run.

    PRIORSCOPE_MIRROR=copies python benchmarks/cost.py [paper] [small] [default]

`paper` counts with GPT-2's tokenizer for every model, since their own are gated or large downloads. On two AMD
EPYC cores it takes 40 s and 0.9 GB.
`small` and `default` run a config from an empty folder. They want a machine that does nothing else.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import transformers
from priorscope.config.files import WORKFLOW
from priorscope.config.plan import load_plan
from priorscope.workflow.project import read_config

SMALL = """
experiments:
  main: {study: calibration, models: smollm2-135m, datasets: sst2, shots: 4, seeds: [0, 1], eval_size: 30}
"""
UNITS = {"MB": 1e6, "GB": 1e9}


def measured(folder: Path, *arguments: str) -> tuple[str, float, str]:
    """The output, the seconds, and a line on time and memory."""
    start, log = time.perf_counter(), folder.parent / "output.txt"
    with log.open("w") as output:
        process = subprocess.Popen([sys.executable, "-m", "priorscope", *arguments], cwd=folder, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(log.read_text()[-2000:])
    seconds, peak = time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return log.read_text(), seconds, f"{seconds:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU, {peak:.2f} GB"


def paper(folder: Path) -> None:
    (folder / "data").symlink_to(Path(os.environ["PRIORSCOPE_MIRROR"]).resolve())
    shutil.copy(WORKFLOW / "examples/stand-ins.yaml", folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    for model in load_plan(read_config([WORKFLOW / "presets/calibration-paper.yaml"])).models.values():
        width = 128 * round((model.billions * 1e9 * 128 / 12) ** (1 / 3) / 128)
        sizes = {"n_embd": width, "n_layer": width // 128, "n_head": width // 128}
        config = transformers.GPT2Config(**sizes, n_positions=4096 if "Llama" in model.family else 2048)
        for part in (config, tokenizer):  # a folder takes the place of the Hub id that it spells
            part.save_pretrained(folder / model.source)
        (folder / model.source / "model.safetensors").touch()
    output, _, usage = measured(folder, "check", "--preset", "calibration-paper", "--configfile", "stand-ins.yaml")
    print(output.partition("===== Totals =====")[2], f"check on calibration-paper: {usage}", sep="\n")


def small(folder: Path) -> None:
    (folder / "config.yaml").write_text(SMALL)
    compare_with_run(folder)


def default(folder: Path) -> None:
    shutil.copy(WORKFLOW / "config.yaml", folder)
    compare_with_run(folder)


def compare_with_run(folder: Path) -> None:
    totals = measured(folder, "check")[0].partition("===== Totals =====")[2]
    hours, size, unit = re.search(r"in all +\S+ +(\S+) +(\S+) (\w+)", totals).groups()
    before = disk(folder)
    _, seconds, usage = measured(folder, "run")
    took, expected = disk(folder) - before, float(size) * UNITS[unit]
    print(totals, f"The run: {usage}", sep="\n")
    print(f"Time: {float(hours) * 3600:.0f} s expected, {seconds:.0f} s taken: {float(hours) * 3600 / seconds:.2f}")
    print(f"Disk: {expected / 1e6:.1f} MB expected, {took / 1e6:.1f} MB taken: {expected / took:.2f}")


def disk(folder: Path) -> int:
    paths = [path for name in ("cache", "results") for path in (folder / name).rglob("*")]
    return sum(path.stat().st_size for path in paths if path.is_file())


if __name__ == "__main__":
    for benchmark in (paper, small, default):
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as temporary:
                Path(temporary, "project").mkdir()
                benchmark(Path(temporary, "project"))
