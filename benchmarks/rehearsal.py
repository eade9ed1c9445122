"""Both papers' presets, whole, on a one-node Slurm, and then a hand-over to a machine with no model and no network.

    PRIORSCOPE_MIRROR=copies python benchmarks/rehearsal.py FOLDER [--paper annotators] [--everything]

Every experiment, dataset and model name is kept. The models are tiny and random, of each real architecture, the hosted
ones are a mock, and there are fewer rows and seeds, so the figures show that the way is open and nothing else.
It needs root, slurm-wlm, munge and the `dev` extra. Started again on the same folder, it goes on where it was.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import yaml
from priorscope.config.plan import catalogue, load_plan
from priorscope.data.corpora.loaders import EMOTIONS
from priorscope.workflow.project import read_config

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

from support.server import serving  # noqa: E402
from support.slurm import OPTIONS, one_node_slurm  # noqa: E402

# The two tables of docs/reference/outputs.md.
TRENDS = ["icl_similarity", "icl_by_prior", "cot_by_prior", "icl_by_aggregate", "cot_by_aggregate"]
TARGETS = {
    "calibration": {
        "shortcut": ["shortcut.pdf", "shortcut.tex"],
        "main": ["by_size.pdf", "datasets.tex"],
        "chat": ["by_size.pdf", "datasets.tex"],
        "large": ["by_model.pdf", "datasets.tex"],
        "permuted": ["by_size_permuted.pdf", "by_model.pdf"],
        "symbols": ["by_model.pdf", "by_size_symbols.pdf"],
        "shots": ["by_shots.pdf"],
        "ablations": ["ablations.tex", "shuffles.tex", "published.tex"],
        "lambdas": ["lambdas.tex", "by_lambda.pdf", "published.tex"],
    },
    "annotators": {
        "main": [
            *("baselines.pdf", "best_annotator.pdf", "labels.tex", "ranks.tex", "trends.tex", "published.tex"),
            *("claims.tex", "follows.pdf", "cross_scores.pdf"),
            *(f"{name}{ending}.pdf" for name in TRENDS for ending in ("", "_annotators")),
        ],
        "quantization": ["quantization.tex"],
    },
}
SMALLER = {
    "calibration": {"seeds": [0, 1], "eval_size": 8, "domain_samples": 2, "held_out": 2, "fit_size": 40},
    "annotators": {"seeds": [0, 1], "eval_size": 12, "chain_tokens": 4},
}
ARCHITECTURES = {  # by the start of a model's name, with its real context
    "opt": ("opt", 2048),
    "gpt-neox": ("gpt_neox", 2048),
    "gpt-neo": ("gpt_neo", 2048),
    "gpt-j": ("gptj", 2048),
    "llama2": ("llama2", 4096),
    "llama3": ("llama3", 8192),
}
RESOURCES = {"gpus": 0, "threads": 1, "mem_mb": 3000, "runtime": 60}
BROKEN, SHUT_DOWN = "opt-66b", {"gpt-3.5-turbo", "gpt-4o-mini"}
GOEMOTIONS_ROWS = {"train": 200, "dev": 30, "test": 30}


def save_model(folder: Path, name: str) -> None:
    import transformers
    from support.models import random_model

    architecture, context = next(entry for start, entry in ARCHITECTURES.items() if name.startswith(start))
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    options = {"vocab_size": len(tokenizer), "max_position_embeddings": context, "eos_token_id": tokenizer.eos_token_id}
    if architecture.startswith("llama"):
        options |= {"hidden_size": 64, "intermediate_size": 64, "head_dim": 16}  # whole blocks for 4-bit weights
    random_model(architecture, random.Random(folder.name).randrange(1000), **options).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def save_encoder(folder: Path) -> None:
    import transformers

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased").save_pretrained(folder)


def write_goemotions(project: Path) -> dict[str, object]:
    """The start of each real split, with synthetic ratings: each rater gives the official label or a random one."""
    draw, ratings, files = random.Random(0), [], {}
    raters = [rater for group in catalogue("datasets")["goemotions"]["groups"] for rater in group]
    for split, count in GOEMOTIONS_ROWS.items():
        lines = (project / f"data/annotators/goemotions/{split}.tsv").read_text("utf-8").splitlines(True)[:count]
        (project / f"goemotions-{split}.tsv").write_text("".join(lines), "utf-8")
        files[split] = f"goemotions-{split}.tsv"
        for _, official, example in (line.rstrip("\n").split("\t") for line in lines):
            for place, rater in enumerate(raters):
                agrees = draw.random() < 0.8 - 0.08 * place
                chosen = official.split(",") if agrees else [str(draw.randrange(len(EMOTIONS)))]
                marks = {emotion: int(str(number) in chosen) for number, emotion in enumerate(EMOTIONS)}
                ratings.append({"id": example, "rater_id": rater, "example_very_unclear": False, **marks})
    pd.DataFrame(ratings).to_csv(project / "goemotions-ratings.csv", index=False)
    files |= dict.fromkeys(("ratings_1", "ratings_2", "ratings_3"), "goemotions-ratings.csv")
    return {"title": "GoEmotions, synthetic ratings", "files": files}


def mock(request: object, body: bytes) -> tuple[int, bytes, dict[str, str]]:
    """It copies the answer of a demonstration, after that one's chain of thought if there is any."""
    prompt = json.loads(body)["messages"][-1]["content"]
    *shown, query = prompt.split("Input: ")[1:]
    start = query.rpartition("\n")[2].strip()
    answer = random.Random(prompt).choice(shown).partition(f"\n{start}")[2].strip()
    choice = {"index": 0, "message": {"content": answer}, "finish_reason": "stop"}
    usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(answer) // 4}
    return 200, json.dumps({"choices": [choice], "usage": usage}).encode(), {"Content-Type": "application/json"}


class Rehearsal:
    def __init__(self, folder: Path, paper: str, everything: bool) -> None:
        self.paper, self.project = paper, folder.resolve() / paper
        self.options = ["--preset", f"{paper}-paper", "--configfile", "stand-ins.yaml", "--configfile", "small.yaml"]
        self.targets = [
            f"results/{experiment}/{'figures' if name.endswith('.pdf') else 'tables'}/{name}"
            for experiment, names in TARGETS[paper].items()
            for name in names
        ]
        self.targets += ["all"] if everything else []
        self.project.mkdir(parents=True, exist_ok=True)

    def stage(self, action: Callable[[], None]) -> None:
        done = self.project / f"{action.__name__}.done"
        if not done.exists():
            print(f"\n===== {self.paper}: {action.__name__} =====", flush=True)
            start = time.monotonic()
            action()
            done.write_text(f"{time.monotonic() - start:.0f} s\n")
        print(f"{self.paper}: {action.__name__} passed in {done.read_text().strip()}", flush=True)

    def priorscope(self, *arguments: str, status: int = 0, folder: Path | None = None, prefix: tuple = ()) -> str:
        command = [*prefix, sys.executable, "-m", "priorscope", *arguments, *self.options]
        done = subprocess.run(
            command, cwd=folder or self.project, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        print(done.stdout, flush=True)
        assert done.returncode == status, f"exit status {done.returncode}"
        return done.stdout

    def on_slurm(self, *arguments: str, status: int = 0) -> str:
        profile = ["--profile", "slurm", "--local-cores", "1", *OPTIONS]
        return self.priorscope("run", *self.targets, *arguments, *profile, status=status)

    def score_logs(self, folder: Path | None = None) -> dict[Path, float]:
        return {path: path.stat().st_mtime for path in (folder or self.project).glob("results/logs/*/score/*.log")}

    def computed_since(self, before: dict[Path, float]) -> set[str]:
        """The models of the scoring jobs that have run since."""
        return {
            path.name.rsplit(".", 2)[0] for path, changed in self.score_logs().items() if before.get(path) != changed
        }

    def set_up(self, url: str) -> None:
        preset = ROOT / f"presets/{self.paper}-paper.yaml"
        plan = load_plan(read_config([preset]) | {"without": []})
        shutil.copy(ROOT / "examples/stand-ins.yaml", self.project)
        if not (self.project / "data").exists():
            (self.project / "data").symlink_to(Path(os.environ["PRIORSCOPE_MIRROR"]).resolve())
        config = {"models": {}, "experiments": {name: dict(SMALLER[self.paper]) for name in plan.experiments}}
        for name, model in plan.models.items():
            config["models"][name] = {"api": {"base_url": url}}
            if not model.api:
                save_model(self.project / model.source, name)  # a folder takes the place of the Hub id that it spells
                config["models"][name] = {"resources": dict(RESOURCES)}
        if self.paper == "annotators":
            save_encoder(self.project / plan.experiments["main"].demux.encoder)
            demux = {"epochs": 1, "resources": dict(RESOURCES)}
            config["experiments"]["main"]["demux"] = demux
            sample = json.loads(json.dumps(catalogue("datasets")["mfrc_sample"]))
            mfrc = {"title": sample["title"], "files": {"ratings": sample["files"]["ratings"] | {"format": "csv"}}}
            config["datasets"] = {"mfrc": mfrc, "goemotions": write_goemotions(self.project)}
        (self.project / "small.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    @property
    def broken_weights(self) -> Path:
        return self.project / f"facebook/{BROKEN}/model.safetensors"

    def one_model_fails(self) -> None:
        if not (whole := self.project / "whole.safetensors").exists():
            self.broken_weights.rename(whole)
            self.broken_weights.write_bytes(whole.read_bytes()[:1000])
        outputs = [self.on_slurm(status=1), self.priorscope("summary", status=1), self.priorscope("status")]
        assert all(f"{BROKEN} failed: " in output and f"--without {BROKEN}" in output for output in outputs)
        assert re.findall(r"^(\w+) +(\S+) .* (?:failed|waiting|running)$", outputs[2], re.MULTILINE) == [
            ("large", BROKEN)
        ]

    def go_on_without_it(self) -> None:
        before = self.score_logs()
        self.on_slurm("--without", BROKEN)
        assert not self.computed_since(before)
        assert "Left out of this run: OPT 66B" in (self.project / "results/large/tables/datasets.md").read_text()
        shutil.copy(self.project / "results/large/figures/by_model.png", self.project / "without.png")

    def add_it_back(self) -> None:
        before = self.score_logs()
        shutil.copy(self.project / "whole.safetensors", self.broken_weights)
        self.on_slurm()
        assert self.computed_since(before) == {BROKEN}
        assert "Left out" not in (self.project / "results/large/tables/datasets.md").read_text()

    def as_the_preset_stands(self) -> None:
        self.on_slurm()
        assert "Left out of this run: GPT-3.5" in (self.project / "results/main/tables/labels.md").read_text()

    def with_the_model_that_was_shut_down(self) -> None:
        before, config = self.score_logs(), self.project / "small.yaml"
        config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | {"without": []}, sort_keys=False))
        self.on_slurm()
        assert self.computed_since(before) == SHUT_DOWN

    def hand_over(self) -> None:
        """In a network namespace of its own, which has no connection, and where importing torch fails."""
        copy = self.project.with_name(f"{self.paper}-copy")
        if not copy.exists():
            for folder in ("cache", "results/models"):
                shutil.copytree(self.project / folder, copy / folder)
            for path in self.project.iterdir():
                if path.suffix in (".yaml", ".csv", ".tsv") or path.name == "data":
                    shutil.copy(path, copy, follow_symlinks=False)
            (copy / "blocked").mkdir()
            (copy / "blocked/torch.py").write_text("raise SystemExit('torch was imported')\n")
        search = os.pathsep.join(filter(None, [str(copy / "blocked"), os.environ.get("PYTHONPATH")]))
        offline = (
            "unshare",
            "--net",
            "env",
            "--unset=PRIORSCOPE_MIRROR",
            f"HF_HOME={copy}/hub",
            f"PYTHONPATH={search}",
        )
        self.priorscope("run", *self.targets, "--cores", "1", folder=copy, prefix=offline)
        assert all(path.read_text().splitlines()[-1].startswith("Computed 0 ") for path in self.score_logs(copy))
        drawn = [
            path.relative_to(self.project)
            for kind in ("png", "tex")
            for path in self.project.glob(f"results/*/*/*.{kind}")
        ]
        differing = [path for path in drawn if (copy / path).read_bytes() != (self.project / path).read_bytes()]
        assert drawn
        assert not differing, differing
        print(f"{len(drawn)} figures and tables are the same, byte for byte, from {len(self.score_logs(copy))} jobs.")

    def run(self, slurm_is_running: bool) -> None:
        config = self.project / "small.yaml"
        port = re.search(r"127\.0\.0\.1:(\d+)", config.read_text()) if config.exists() else None
        with ExitStack() as services:
            url = services.enter_context(serving(mock, int(port[1]) if port else 0))
            if not config.exists():
                self.set_up(url)
            if not slurm_is_running:
                services.enter_context(one_node_slurm())
            if self.paper == "calibration":
                stages = [self.one_model_fails, self.go_on_without_it, self.add_it_back]
            else:
                stages = [self.as_the_preset_stands, self.with_the_model_that_was_shut_down]
            for action in stages:
                self.stage(action)
        self.stage(self.hand_over)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--paper", choices=list(TARGETS), action="append", help="default: both")
    parser.add_argument("--everything", action="store_true", help="the report and all other figures and tables too")
    parser.add_argument("--slurm-is-running", action="store_true", help="start none, as beside another rehearsal")
    given = parser.parse_args()
    for chosen in given.paper or TARGETS:
        Rehearsal(given.folder, chosen, given.everything).run(given.slurm_is_running)
