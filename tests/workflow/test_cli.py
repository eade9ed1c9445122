"""The command, installed from a wheel outside the checkout, and the walk-throughs in the docs.

Each walk-through runs twice: in this process, and among the slow tests from the wheel, where every job is a process.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest
import yaml
from PIL import Image
from priorscope.common.tables import read_frame
from priorscope.workflow.origin import Origin
from support import scripted
from support.commands import priorscope
from support.hosted import well_behaved
from support.models import save_tiny_encoder
from support.server import serving
from support.workflow import ROOT, SKETCHES, reviews, small_config, write_rows


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs commands where priorscope is the wheel's. Its dependencies are borrowed from this environment."""
    home = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", home], cwd=ROOT, check=True)
    venv.create(home / "env")
    install = ["install", "--quiet", "--no-deps", "--no-index", *home.glob("*.whl")]
    subprocess.run([sys.executable, "-m", "pip", "--python", home / "env/bin/python", *install], check=True)
    (next(home.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    environment = os.environ | {"PATH": f"{home}/env/bin:{os.environ['PATH']}"}

    def run(script, folder, fails=False):
        done = subprocess.run(
            ["bash", "-ec", f"exec 2>&1\n{script}"], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stdout

    assert str(home) in run("python -c 'import priorscope; print(priorscope.snakefile())'", home)
    return run


def run_here(script, folder, fails=False):
    """Runs a script's `priorscope` lines in this process, and what is between them in bash."""
    environment, output = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}, ""
    for part in filter(str.strip, re.split(r"^(priorscope .*)", script, flags=re.MULTILINE)):
        if part.startswith("priorscope "):
            output += priorscope(folder, *shlex.split(part, comments=True)[1:], status=int(fails))
        else:
            output += subprocess.check_output(["bash", "-ec", part], cwd=folder, env=environment, text=True)
    return output


@pytest.fixture(params=["here", pytest.param("installed", marks=pytest.mark.slow)])
def shell(request):
    return run_here if request.param == "here" else request.getfixturevalue("installed")


@pytest.fixture
def command(tmp_path):
    """Runs a command in this process, and returns what it printed."""
    return lambda arguments, status=0: priorscope(tmp_path, *arguments.split(), status=status)


@pytest.fixture(scope="module")
def tiny_models(tiny_model, tmp_path_factory):
    return tiny_model, save_tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def quickest_models(shell, tiny_models, monkeypatch):
    """Scripted models, where the jobs are in this process and can see them."""
    scripted.install(monkeypatch, model=scripted.knows_but_cannot_say, encoder=scripted.encodes_good)
    return ("scripted/model", "scripted/encoder") if shell is run_here else tiny_models


def walk_through(page, model, encoder, heading=None):
    """The commands of a page of the docs, or of one of its sections, with these models."""
    text = (ROOT / "docs" / page).read_text()
    section = text.partition(f"## {heading}\n")[2].partition("\n## ")[0] if heading else text
    script = "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL)).replace("smollm2-135m", str(model))
    return script.replace("priorscope init", f"priorscope init --model {model} --encoder {encoder}")


def with_sketches(script):
    return script.replace("priorscope check\n", f'echo "figures: {SKETCHES}" >> config.yaml\npriorscope check\n')


def test_a_run_from_the_wheel_with_a_process_for_each_job(installed, tmp_path):
    """Only in a process of its own does a job show what it imports, and so which edits rerun it."""
    with serving(well_behaved) as url:
        config = small_config(tmp_path, "mock")
        config["models"]["tiny"]["api"] = {"base_url": url}
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config | {"figures": SKETCHES}))
        output = installed("priorscope run results/main/figures/methods.png", tmp_path)
    assert re.search(r"^Finished (\d+) of \1 steps", output, re.MULTILINE)
    assert Image.open(tmp_path / "results/main/figures/methods.png").width > 0

    origins = tmp_path / "results/settings/main"
    sample, figure = (set(Origin.read(origins / name).code) for name in ("samples.json", "pictures/methods.json"))
    assert "priorscope.studies.calibration" in sample
    assert not sample & {"priorscope.report", "priorscope.studies.calibration.report", "priorscope.labelling"}
    assert {"priorscope.report", "priorscope.studies.calibration.report"} <= figure
    assert not figure & {"priorscope.studies.annotators", "priorscope.labelling"}


def test_the_wheel_has_every_file_of_the_package(installed, tmp_path):
    def files(package):
        paths = (path.relative_to(package) for path in package.rglob("*") if path.is_file())
        return {path for path in paths if not {"__pycache__", "bundled"} & set(path.parts)}

    package = Path(installed("python -c 'import priorscope; print(priorscope.__path__[0])'", tmp_path).strip())
    assert files(package) == files(ROOT / "workflow_scripts/priorscope")


def test_the_walk_through_for_one_label_per_text(shell, command, tmp_path, tiny_models):
    write_rows(tmp_path / "reviews.csv", reviews(50))
    write_rows(
        tmp_path / "new.csv", [("Text", "label", "", ""), *((text, "=mine", "a", "b") for text, _ in reviews(50)[1:])]
    )
    script = with_sketches(walk_through("own-data.md", *tiny_models, "One label per text"))
    before, run, after = (shell(part, tmp_path) for part in script.partition("priorscope run\n"))
    output, printed = before + run + after, run.splitlines()
    assert len(printed) <= 40
    assert max(map(len, shell("priorscope summary", tmp_path).splitlines())) <= 100
    assert printed[-1] == "Everything on one page: results/report.html"
    assert shell("priorscope run", tmp_path).startswith("Nothing to be done")
    assert all(
        part in output for part in ("  | Input: ", "Label tokens in reviews", "0 requests are stored", "best method")
    )
    means = pd.read_csv(tmp_path / "results/main/metrics.csv").groupby("method", sort=False)["macro_f1"].mean()
    assert f"method {means.idxmax()}" in output
    labelled = pd.read_csv(tmp_path / "new-labelled.csv")
    assert list(labelled)[:2] == ["Text", "label"]
    assert list(labelled)[4:7] == ["predicted_label", "predicted_probability_neg", "predicted_probability_pos"]
    assert list(labelled)[7:] == ["plausible", "review_rank", "labelled_by"]
    assert pd.read_csv(tmp_path / "new-labelled.shares.csv")["share"].tolist() == pytest.approx([0.5, 0.5], abs=0.05)
    assert (len(labelled), set(labelled["label"])) == (50, {"'=mine"})

    again = "predict new.csv --method in_context --seed 1 --out again.parquet"
    command(again)
    shutil.rmtree(tmp_path / "results/datasets")
    assert "Computed 0 requests" in command(again)
    [path] = tmp_path.glob("results/main/predictions/*")
    both = read_frame(path, method="in_context", seed=1).merge(
        pd.read_parquet(tmp_path / "again.parquet"), left_on="text", right_on="Text"
    )
    assert len(both) == 50 - 8  # all but the demonstrations
    assert both["predicted_probability_pos"].tolist() == pytest.approx(
        [probabilities[1] for probabilities in both["probabilities"]]
    )

    write_rows(tmp_path / "long.csv", [("text",), ("fine",), ("x " * 3000,)])
    assert "long.csv, row 3: its prompt needs" in command("predict long.csv --method batch", status=1)

    written = (tmp_path / "results/settings/main/prompts.json").read_text()
    shell("sed -i.old 's/Label:/Class:/' config.yaml", tmp_path)
    assert "older than config.yaml" in command("summary", status=1)
    assert "Computed 0 requests" not in command("predict new.csv")  # it has to choose anew
    assert (tmp_path / "results/settings/main/prompts.json").read_text() == written

    write_rows(tmp_path / "reviews.csv", [*reviews(50), ("fine", "poss")])
    message = "Error: reviews.csv, row 52: the label 'poss' is not in `labels`. Did you mean 'pos'?\n"
    assert shell("priorscope check", tmp_path, fails=True) == "\n===== Experiment main =====\n" + message


def test_the_walk_through_for_labels_per_annotator(shell, tmp_path, quickest_models):
    shutil.copy(ROOT / "workflow_scripts/priorscope/data/example/test.csv", tmp_path / "ratings.csv")
    write_rows(tmp_path / "new.csv", [("text",), ("What a day.",)])
    script = with_sketches(walk_through("annotators.md", *quickest_models, "From a file to a report"))
    script = script.replace("priorscope init", "priorscope init --multilabel")  # it would ask
    output = shell(script.replace("priorscope run", "priorscope run results/report.html"), tmp_path)
    assert "label_by_sunny" in pd.read_csv(tmp_path / "new-labelled.csv")
    assert "Groups: fiery-gloomy-literal-sunny" in output
    assert "No model can be recommended to stand in" in output
    assert (tmp_path / "results/report.html").exists()


def test_the_tutorial_of_a_study(shell, tmp_path, tiny_models):
    # The walk-through above builds every figure, so one will do here.
    script = walk_through("tutorials/study.md", *tiny_models)
    output = shell(script.replace("priorscope run\n", "priorscope run results/main/figures/methods.png\n"), tmp_path)
    assert len(pd.read_csv(tmp_path / "results/main/metrics.csv")) == 3 * 4  # seeds and methods
    assert Image.open(tmp_path / "results/main/figures/methods.png").width <= 3.25 * 200
    assert "gpu=1" in output


def test_the_tutorial_from_a_file_to_a_finding(shell, tmp_path, quickest_models):
    shell(walk_through("tutorials/finding.md", *quickest_models), tmp_path)
    answers = pd.read_csv(tmp_path / "answers.csv")
    true_shares = (answers["answer"] == "positive").groupby(answers["negation"]).mean()
    shares = pd.read_csv(tmp_path / "reviews-labelled.by.csv").query("label == 'positive'").set_index("group")
    assert true_shares.between(shares["low"].sort_index(), shares["high"].sort_index()).all()
    assert len(pd.read_csv(tmp_path / "reviews-labelled-estimates.regression.csv")) == 2
