"""What makes a model the same model: its weights and how they are run, never its alias."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from priorscope.config.models import Model
from priorscope.errors import PriorscopeError
from priorscope.files import sha256_of

# Raise this when the same request to the same model should get another reply. A golden test guards it.
SCORING_VERSION = 1
MODEL_SUFFIXES = {".safetensors", ".bin", ".json", ".txt", ".model", ".tiktoken", ".jinja", ".py"}

Pin = Mapping[str, Any]


def model_files(source: str | None) -> list[Path]:
    """A local model's files; none for a hub id."""
    folder = Path(source or "").expanduser()
    if not source or not folder.is_dir():
        return []
    return sorted(path for path in folder.iterdir() if path.suffix in MODEL_SUFFIXES)


def pin(model: Model) -> Pin:
    """Fix the weights and the tokenizer: a hub commit, or a fingerprint of the local files."""
    if model.api:
        return {"source": model.source, "revision": model.revision}
    weights = pin_source(model.source, model.revision, "config.json")
    tokenizer = pin_source(model.tokenizer, None, "tokenizer_config.json") if model.tokenizer else weights
    return {"weights": weights, "tokenizer": tokenizer}


def pin_source(source: str, revision: str | None, needed: str) -> dict[str, str]:
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / needed).is_file():
            raise PriorscopeError(f"The folder {source} has no {needed}. Is it what `save_pretrained` wrote?")
        listing = "".join(f"{path.name} {sha256_of(path)}\n" for path in model_files(source))
        return {"source": str(folder), "fingerprint": hashlib.sha256(listing.encode()).hexdigest()}
    return {"source": source, "commit": _hub_commit(source, revision, needed)}


def _hub_commit(source: str, revision: str | None, needed: str) -> str:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(source, needed, revision=revision)).parent.name
    except errors.GatedRepoError as error:
        advice = f"Accept its licence at https://huggingface.co/{source}, then run `hf auth login`."
        raise PriorscopeError(f"The model {source!r} is gated. {advice}") from error
    except errors.RevisionNotFoundError as error:
        raise PriorscopeError(f"The model {source!r} has no revision {revision!r}.") from error
    except (OSError, ValueError, errors.HfHubHTTPError, errors.EntryNotFoundError) as error:
        raise PriorscopeError(
            f"{source!r} is neither a folder nor a model that can be fetched from the Hugging Face Hub "
            f"({type(error).__name__}). Check its spelling; for a private model run `hf auth login`; "
            "without a network, first run the `fetch` target on a machine that has one."
        ) from error


def identity(model: Model, pinned: Pin, dtype: str | None) -> dict[str, Any]:
    """Everything but the request that decides a reply. The store is keyed on it."""
    if model.api:
        server = model.api.pick("base_url", "endpoint", "scoring", "top_logprobs")
        return {"version": SCORING_VERSION, **pinned, **server}
    return {
        "version": SCORING_VERSION,
        **{part: pinned[part].get("commit") or pinned[part]["fingerprint"] for part in ("weights", "tokenizer")},
        "dtype": dtype,
        **model.pick("quantization", "chat_template", "trust_remote_code"),
    }


def fetch_files(pinned: Mapping[str, str], with_weights: bool) -> None:
    """Download what loading will need, for machines without a network."""
    from huggingface_hub import list_repo_files, snapshot_download

    if commit := pinned.get("commit"):
        names = [name for name in list_repo_files(pinned["source"], revision=commit) if "/" not in name]
        weights = ".safetensors" if any(name.endswith(".safetensors") for name in names) else ".bin"
        suffixes = MODEL_SUFFIXES - {".safetensors", ".bin"} | ({weights} if with_weights else set())
        wanted = [name for name in names if Path(name).suffix in suffixes]
        snapshot_download(pinned["source"], revision=commit, allow_patterns=wanted)
