"""Dataset folders laid out as on the Hugging Face Hub, and a mock of the Hub that serves them."""

import hashlib
import json
import os
import re
from contextlib import contextmanager
from unittest import mock
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from support.server import serving
from support.workflow import reviews

NAMES = ["good", "bad"]  # not in alphabetical order
ID = "lab/reviews"


def rows(count, start=0, hidden=False):
    return [
        {"text": text, "label": -1 if hidden else label} for text, label in reviews(count, start, labels=(1, 0))[1:]
    ]


def write_folder(folder, names=NAMES, **subsets):
    """Each subset maps splits to rows. Only the card says that `label` is a ClassLabel."""
    subsets = subsets or {
        "films": {"train": rows(24), "validation": rows(6, 50), "test": rows(8, 100)},
        "contest": {"train": rows(20, 200), "validation": rows(10, 300), "test": rows(4, 400, hidden=True)},
    }
    label = {"class_label": {"names": {str(number): name for number, name in enumerate(names)}}} if names else "int64"
    features = [{"name": "text", "dtype": "string"}, {"name": "label", "dtype": label}]
    card = {"configs": [], "dataset_info": []}
    for subset, splits in subsets.items():
        (folder / subset).mkdir(parents=True, exist_ok=True)
        for split, records in splits.items():
            pq.write_table(pa.Table.from_pylist(records), folder / subset / f"{split}.parquet")
        files = [{"split": split, "path": f"{subset}/{split}.parquet"} for split in splits]
        sizes = [{"name": split, "num_examples": len(records), "num_bytes": 0} for split, records in splits.items()]
        card["configs"].append({"config_name": subset, "data_files": files})
        card["dataset_info"].append({"config_name": subset, "features": features, "splits": sizes})
    (folder / "README.md").write_text(f"---\n{yaml.safe_dump(card)}---\n")
    return folder


@contextmanager
def mock_hub(home, commits, refs):
    """Serve `ID`, also as `reviews`, to child processes. Yields the list of requests.

    `commits` maps commits to folders, and `refs` branches and tags to commits.
    """
    requests = []

    def answer(request, body):
        requests.append(path := urlsplit(request.path).path)
        match = re.fullmatch(r"(?:/api)?/datasets/(?:lab/)?reviews(?:/([\w-]+)/([^/]+)/?(.*))?", path)
        if not match:
            return 404, b"{}", {"X-Error-Code": "RepoNotFound"}
        action, revision, name = match[1], unquote(match[2] or "main"), unquote(match[3] or "")
        if (commit := refs.get(revision, revision)) not in commits:
            return 404, b"{}", {"X-Error-Code": "RevisionNotFound"}
        folder, headers = commits[commit], {"X-Repo-Commit": commit}
        if not (folder / name).exists():
            return 404, b"{}", headers | {"X-Error-Code": "EntryNotFound"}
        if action == "resolve":
            content = (folder / name).read_bytes()
            return 200, content, headers | {"ETag": hashlib.sha1(content).hexdigest()}
        reply = {"id": ID, "sha": commit}
        if action == "tree":
            paths = (folder / name).glob("**/*" if "recursive=true" in request.path.lower() else "*")
            reply = [_entry(each, folder) for each in paths]
        if action == "paths-info":
            reply = [_entry(each, folder) for each in folder.rglob("*") if _name(each, folder) in unquote(body)]
        return 200, json.dumps(reply).encode(), headers

    with serving(answer) as address, mock.patch.dict(os.environ):
        for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
            del os.environ[name]
        # The library would count the download at another host.
        os.environ.update(HF_ENDPOINT=address, HF_HOME=str(home), HF_UPDATE_DOWNLOAD_COUNTS="0")
        os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_XET="1")
        yield requests


def _name(path, folder):
    return path.relative_to(folder).as_posix()


def _entry(path, folder):
    kind = "file" if path.is_file() else "directory"
    return {"type": kind, "path": _name(path, folder), "size": path.stat().st_size, "oid": "0" * 40}
