"""Windows, and a folder that cannot be written to."""

import errno
import io
import re
import subprocess
import sys
import tempfile
from unittest.mock import Mock

from priorscope.cli.main import main
from support.workflow import reviews, skip_if_quick, write_rows

# The standard library tries some of these itself, and would take this machine for Windows if they were gone by then.
AS_ON_WINDOWS = """
import os, sys, subprocess, asyncio, getpass, psutil
for name in ("fcntl", "grp", "pwd", "resource", "termios", "pty", "tty"):
    sys.modules[name] = None
import priorscope.api, priorscope.cli.check, priorscope.cli.init, priorscope.cli.predict, priorscope.cli.status
from priorscope.cli.main import main
assert main(["init", "reviews.csv", "--model", sys.argv[1]]) == 0
assert main(["predict", "new.csv", "--method", "contextual"]) == 0
assert main(["run"]) == 1
# Libraries ask for the platform's name before they use these, so only our own modules are imported without them.
del os.fork, os.register_at_fork
for name in [name for name in sys.modules if name.startswith("priorscope.backends.local.")]:
    del sys.modules[name]
import priorscope.backends.local.loaded
"""


def test_without_the_modules_of_unix_only_run_stops_and_it_names_wsl(tiny_model, tmp_path):
    skip_if_quick("it imports torch in a new process")
    write_rows(tmp_path / "reviews.csv", reviews(20))
    write_rows(tmp_path / "new.csv", [("text",), ("a fine film",)])
    done = subprocess.run(
        [sys.executable, "-c", AS_ON_WINDOWS, tiny_model], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert re.fullmatch("Error: .* On Windows, run it in WSL.*", done.stderr.splitlines()[-1])


def test_letters_that_the_terminal_lacks_are_escaped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    write_rows(tmp_path / "reviews.csv", reviews(20, labels=("schön", "übel")))
    assert main(["init", "reviews.csv"]) == 0
    terminal.seek(0)
    assert r"sch\xf6n" in terminal.read()


def test_a_read_only_folder_is_one_message_before_anything_starts(tmp_path, monkeypatch, capsys):
    """Permissions would not stop root, so the system's answer is put in."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "TemporaryFile", Mock(side_effect=OSError(errno.EROFS, "Read-only file system")))
    assert main(["run"]) == 1
    assert capsys.readouterr().err.startswith(f"Error: Cannot write to {tmp_path}: Read-only file system.")
    assert not list(tmp_path.iterdir())
