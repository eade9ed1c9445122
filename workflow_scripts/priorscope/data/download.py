"""Fetch a catalogue file from a mirror, an address or a package index, and check it."""

import gzip
import hashlib
import logging
import shutil
import subprocess
import sys
import tempfile
from io import BufferedReader
from pathlib import Path

import requests
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_exponential
from tqdm import tqdm

from priorscope.common.errors import PriorscopeError
from priorscope.common.files import atomic, sha256_of
from priorscope.config.files import DataFile
from priorscope.config.hub import HubCopy
from priorscope.data.hub_download import save_copy

log = logging.getLogger(__name__)

ATTEMPTS = 4
TIMEOUT_SECONDS = 30
PACKAGE_TIMEOUT_SECONDS = 900
CHUNK_BYTES = 1 << 16


def download(
    file: DataFile, target: Path, dataset: str, mirror: str | None, timeout: float = TIMEOUT_SECONDS, wait: float = 1
) -> None:
    if isinstance(file, HubCopy):
        save_copy(file, target, dataset)
        return
    try:
        with atomic(target) as temporary:
            if copy := _in_mirror(file, mirror):
                with _opened(copy, file) as source, temporary.open("wb") as output:
                    shutil.copyfileobj(source, output)
            elif file.package:
                _fetch_wheel(file.package, temporary)
            else:
                retrying = Retrying(
                    stop=stop_after_attempt(ATTEMPTS),
                    wait=wait_exponential(wait),
                    retry=retry_if_exception(_is_transient),
                    reraise=True,
                )
                retrying(_fetch, file, temporary, timeout)
            found = sha256_of(temporary)
            if file.sha256 and found != file.sha256:
                raise OSError(f"its sha256 is {found}, not the expected {file.sha256}")
    except (OSError, EOFError, subprocess.SubprocessError) as error:
        advice = f"give its path under `datasets.{dataset}`"
        if file.sha256:
            advice = f"put it anywhere under a folder named by `mirror` or PRIORSCOPE_MIRROR, or {advice}"
        raise PriorscopeError(
            f"Could not download {file.address} for dataset {dataset!r}: {error}\n"
            f"To work offline, get the file elsewhere and {advice}."
        ) from error


def _in_mirror(file: DataFile, mirror: str | None) -> Path | None:
    if not mirror or not file.sha256:
        return None
    folder = Path(mirror).expanduser()
    if not folder.is_dir():
        raise PriorscopeError(f"The mirror {mirror} is not a folder.")
    name = file.address.rpartition("/")[2]
    for path in sorted(folder.rglob("*"), key=lambda path: path.name not in (name, f"{name}.gz")):
        if path.is_file():
            with _opened(path, file) as copy:
                if hashlib.file_digest(copy, "sha256").hexdigest() == file.sha256:
                    return path
    return None


def _opened(copy: Path, file: DataFile) -> gzip.GzipFile | BufferedReader:
    """A mirror may keep a file compressed, under its name plus `.gz`."""
    return gzip.open(copy) if copy.name == file.address.rpartition("/")[2] + ".gz" else copy.open("rb")


def _fetch(file: DataFile, target: Path, timeout: float) -> None:
    url, headers = file.address, {}
    if file.hub:
        from huggingface_hub import hf_hub_url
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        url = hf_hub_url(file.hub, str(file.file), repo_type="dataset", revision=file.revision)
        headers = build_hf_headers()
    log.info("Fetching %s", url)
    with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0)) or None
        progress = tqdm(total=size, unit="B", unit_scale=True, desc=url.rpartition("/")[2], disable=None)
        with progress, target.open("wb") as output:
            for chunk in response.iter_content(CHUNK_BYTES):
                progress.update(output.write(chunk))


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    return isinstance(error, requests.RequestException)


def _fetch_wheel(requirement: str, target: Path) -> None:
    """pip knows the user's index and proxy. A wheel is only downloaded: none of its code runs."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "-d", folder]
        done = subprocess.run([*command, requirement], capture_output=True, text=True, timeout=PACKAGE_TIMEOUT_SECONDS)
        if done.returncode:
            raise OSError(done.stderr.strip().rpartition("\n")[2])
        shutil.copyfile(next(Path(folder).iterdir()), target)
