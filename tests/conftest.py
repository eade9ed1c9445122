import gc
import os
import ssl
import sys
from functools import cache
from pathlib import Path

import pytest
from priorscope.common.process import importing

# Tests run side by side, and their models are tiny.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
# Hundreds of jobs start, and each would compile the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Tests write thousands of files, and none has to outlast a power cut. Their child processes still wait for the disk.
os.fsync = lambda descriptor: None
# Each client of a mock server would read the certificate authorities again.
ssl.create_default_context = cache(ssl.create_default_context)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The garbage collector would search torch's and pandas's modules again and again."""
    with importing():
        collected = yield
        gc.freeze()
    return collected


def pytest_sessionfinish():
    """Nor need it search what the tests have imported since, on the way out."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _code_is_read_once():
    """Every job, and every look at whether a result is current, would hash the whole package."""
    from priorscope.workflow import currency, job, origin

    with pytest.MonkeyPatch.context() as patch:
        for module in (currency, job):
            patch.setattr(module, "code_digests", origin.code_digests().copy)
        yield


@pytest.fixture(autouse=True)
def _models_are_checked_anew():
    """Tests share a model, and some break the engine on purpose."""
    if loaded := sys.modules.get("priorscope.backends.local.loaded"):
        loaded.VERDICTS.clear()


def _folder(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to a folder with {what}")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def mirror():
    return _folder("PRIORSCOPE_MIRROR", "copies of the datasets")


@pytest.fixture(scope="session")
def reference():
    return _folder("PRIORSCOPE_REFERENCE", "the outputs of the In-Context Calibration authors' code")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    from support.models import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def bfloat16_model(tmp_path_factory):
    from support.models import save_tiny_model

    return save_tiny_model(tmp_path_factory.mktemp("tiny"), dtype="bfloat16")
