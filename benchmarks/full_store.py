"""Fill a store with made-up replies for the whole of `calibration-paper`, to time all that is outside the model.

    PRIORSCOPE_MIRROR=copies python benchmarks/full_store.py FOLDER
    cd FOLDER && time priorscope run --preset calibration-paper --configfile stand-ins.yaml --dry-run

Every experiment, dataset, seed and row is kept. No model runs, so the results' numbers mean nothing.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np
from priorscope.backends.requests import Reply
from priorscope.common.seeding import generator
from priorscope.common.tables import row_groups
from priorscope.config.plan import Plan, load_plan
from priorscope.fewshot.prompt import split_requests
from priorscope.workflow.layout import Layout, pin_path
from priorscope.workflow.project import open_model, read_config
from scipy.special import log_softmax

ROOT = Path(__file__).resolve().parents[1]
CONFIGS = [ROOT / "presets/calibration-paper.yaml", ROOT / "examples/stand-ins.yaml"]
REPLIES_IN_A_FILE = 5000  # about what a GPU stores at a time


def write_prompts(plan: Plan) -> None:
    shutil.copy(CONFIGS[1], ".")
    if not Path("data").exists():
        Path("data").symlink_to(os.environ["PRIORSCOPE_MIRROR"])
    for name, model in plan.models.items():  # a folder takes the place of the Hub id that it spells
        Path(model.source).mkdir(parents=True, exist_ok=True)
        Path(model.source, "config.json").write_text(json.dumps({"name": name}))
    targets = [*(f"results/{name}/prompts.parquet" for name in plan.experiments), *map(pin_path, plan.models)]
    subprocess.run([sys.executable, "-m", "priorscope", "run", *targets, "-c1", "--configfile", *CONFIGS], check=True)


def fill_store(plan: Plan) -> None:
    """A reply is noise, a bias for each cell, and a lead for the true class that grows with the model's size."""
    services = {name: open_model(plan, name) for name in plan.models}
    replies: dict[str, dict[bytes, np.ndarray]] = defaultdict(dict)
    for name, experiment in plan.experiments.items():
        for number, cell in enumerate(row_groups(Layout(plan).requests_of(name, experiment.models[0]))):
            requests = split_requests([cell])[1]
            keys = [services[experiment.models[0]].as_read(request).key() for request in requests]  # none is a chat
            is_true = cell["label"].to_numpy()[:, None] == np.arange(len(requests[0].continuations))
            for model in experiment.models:
                if not replies[model].keys() >= set(keys):
                    random, lead = generator(name, number, model), np.log(plan.models[model].billions or 1) / 2
                    logits = random.normal(size=is_true.shape) + random.normal(size=is_true.shape[1]) + lead * is_true
                    replies[model].update(zip(keys, log_softmax(logits, axis=1) - 0.1, strict=True))
    for model, made in replies.items():
        waiting = ((key, Reply(tuple(scores.tolist()))) for key, scores in made.items())
        while some := dict(islice(waiting, REPLIES_IN_A_FILE)):
            services[model].store.add(some)
    print(f"Stored {sum(map(len, replies.values())):,} replies of {len(replies)} models.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    os.environ["PRIORSCOPE_MIRROR"] = str(Path(os.environ["PRIORSCOPE_MIRROR"]).resolve())
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    paper = load_plan(read_config(CONFIGS))
    write_prompts(paper)
    fill_store(paper)
