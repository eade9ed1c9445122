"""A user's method file and the files beside it."""

import sys

from priorscope.fewshot.user_code import UserFile
from priorscope.workflow.settings import imported


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "mine.py"


def test_two_methods_each_get_their_own_sibling_of_one_name(tmp_path):
    source = "def value():\n    import helper\n    return helper.VALUE"
    files = [UserFile(write(tmp_path / name, {"mine.py": source, "helper.py": f"VALUE = {name!r}"})) for name in "ab"]
    assert [file.call("value") for file in files * 2] == ["a", "b", "a", "b"]
    assert "helper" not in sys.modules
    assert not list(tmp_path.rglob("__pycache__"))


def test_siblings_are_found_through_packages_and_relative_imports(tmp_path):
    used = {
        "mine.py": "import json, helper\ndef value():\n    return helper.deep.VALUE",
        "helper.py": "from tools import deep",
        "tools/__init__.py": "",
        "tools/deep.py": "from .deeper import VALUE",
        "tools/deeper.py": "VALUE = 3",
    }
    script = write(tmp_path, used | {"unused.py": "", "tools/unused.py": ""})
    assert set(imported("mine", script)) == {tmp_path / name for name in used}
    assert UserFile(script).call("value") == 3
