"""A run that is stopped at random moments, and started again with the same command, ends as an undisturbed one.

PRIORSCOPE_TEST_KILLS=50 makes it a long test.
"""

import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter

import pandas as pd
import pytest
import yaml
from support.hosted import well_behaved
from support.server import serving
from support.workflow import run_priorscope, small_config, start_priorscope

KILLS = int(os.environ.get("PRIORSCOPE_TEST_KILLS", "3"))
COMMAND = ("run", "results/main/metrics.csv", "--cores", "2")
WAYS = {
    "SIGKILL": (os.killpg, signal.SIGKILL),
    "SIGKILL of Snakemake alone": (os.kill, signal.SIGKILL),
    "a closed terminal": (os.killpg, signal.SIGHUP),
    "Ctrl-C": (os.killpg, signal.SIGINT),
    "SIGTERM": (os.killpg, signal.SIGTERM),
}


@pytest.fixture
def url():
    """A mock server starts faster than a local model, whose killed job test_reruns.py covers."""

    def slow(request, body):
        time.sleep(0.05)
        return well_behaved(request, body)

    with serving(slow) as address:
        yield address


def project(folder, url):
    folder.mkdir()
    config = small_config(folder, "mock", seeds=[0, 1, 2])
    config["models"]["tiny"]["api"] = {"base_url": url, "concurrency": 2}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder


def assert_same_results(folder, expected):
    first, second = ({path.relative_to(top) for path in (top / "results").rglob("*")} for top in (folder, expected))
    assert first == second
    for name in ("metrics.parquet", "predictions/tiny.parquet"):
        got, wanted = (pd.read_parquet(top / "results/main" / name) for top in (folder, expected))
        pd.testing.assert_frame_equal(got, wanted, check_exact=True)


@pytest.mark.slow
def test_a_run_that_is_killed_at_random_moments_ends_as_an_undisturbed_one(tmp_path, url):
    calm, stormy = project(tmp_path / "calm", url), project(tmp_path / "stormy", url)
    start = time.monotonic()
    assert "prompt and" in run_priorscope(calm, *COMMAND)  # the scoring job's note on the tokens spent
    duration, moments, counts = time.monotonic() - start, random.Random(0), Counter()
    kills, killed = 0, []
    while kills < KILLS:
        way = list(WAYS)[kills % len(WAYS)]
        start, process = time.monotonic(), start_priorscope(stormy, *COMMAND)
        try:
            output = process.communicate(timeout=moments.uniform(0.05, 0.5) * duration)[0]
        except subprocess.TimeoutExpired:
            send, number = WAYS[way]
            send(process.pid, number)
            process.wait()  # but not for jobs that outlive it
            killed.append(process)
            kills += 1
            counts[way] += 1
            continue
        assert process.returncode == 0, output
        assert_same_results(stormy, calm)
        if not killed:  # the machine is quicker than it was, so the moments must come sooner
            duration = time.monotonic() - start
        counts["finished and compared"] += 1
        for process in killed:
            assert "Traceback" not in process.communicate()[0]
        killed.clear()
        for name in ("results", "cache", ".snakemake"):
            shutil.rmtree(stormy / name)
    run_priorscope(stormy, *COMMAND)
    assert_same_results(stormy, calm)
    for process in killed:
        assert "Traceback" not in process.communicate()[0]
    print(dict(counts))
