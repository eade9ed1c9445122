"""`init`'s questions, as a person answers them. Each test starts the real command on a pseudo-terminal."""

import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
from priorscope.workflow.project import read_plan
from support.exports import RATED, as_csv
from support.init import judgements
from support.slurm import wait_for

PATIENCE = 120  # seconds; only so that a test that hangs ends
# Opening the terminal makes it the new session's own, so that a typed Ctrl-C becomes a signal.
START = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
os.close(os.open(os.ttyname(0), os.O_RDWR))
from priorscope.cli.main import main
sys.exit(main(sys.argv[1:]))
"""


@contextmanager
def terminal(folder):
    """Yields the process, and a function that types some keys and returns all that is shown up to the next prompt."""
    rows = [
        (f"Before visit {text}"[::-1], text, *(y for other, _, y in RATED if other == text)) for text, _, _ in RATED
    ]
    (folder / "d.csv").write_bytes(as_csv([("before", "said", "ann", "bob"), *rows[::2]]))
    (folder / "tmp").mkdir()
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-c", START, "init", "d.csv"],
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder / "tmp")},
        start_new_session=True,
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
    )
    os.close(theirs)

    def press(keys):
        # Python misses a Ctrl-C that comes between its prompt and its read, which only a program can type.
        wait_for(lambda: not keys or psutil.Process(process.pid).status() == psutil.STATUS_SLEEPING)
        os.write(ours, keys.encode())
        shown = b""
        with suppress(OSError):  # the process has ended
            while not (shown.endswith(b": ") and b"Type a number" in shown):
                assert select.select([ours], [], [], PATIENCE)[0], shown
                if not (more := os.read(ours, 4096)):
                    break
                shown += more
        return shown.decode()

    try:
        yield process, press
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def test_answers_lead_to_the_config_and_a_slip_is_asked_again(tmp_path, monkeypatch):
    with terminal(tmp_path) as (process, press):
        assert "2  'said': 'Visit 0: the soup was, well, soup.'" in press("")
        for slip in ("\n", "9\n", "said\n"):
            assert "Which" not in press(slip)
        assert "2  'ann': 'bad', 'fine', 'good'" in press("2\n")
        assert "1  one annotator's labels" in press("2, 3\n")
        shown = press("1\n")
        assert process.wait() == 0
    assert "priorscope init d.csv --text said --label ann --label bob --layout annotators" in shown
    assert "Annotators: ann (30), bob (30)" in shown
    monkeypatch.chdir(tmp_path)
    [dataset] = read_plan([tmp_path / "config.yaml"]).datasets.values()
    assert judgements(dataset) == sorted((text, who, [label]) for text, who, label in RATED)


@pytest.mark.parametrize("key", ["\x03", "\x04"], ids=["Ctrl-C", "Ctrl-D"])
def test_stopping_leaves_nothing_behind(tmp_path, key):
    with terminal(tmp_path) as (process, press):
        press("")
        press("2\n")
        shown = press(key)
        assert process.wait() == 130
    assert shown.strip().removeprefix("^C").strip() == "Stopped. Nothing was written."
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["d.csv", "tmp"]
