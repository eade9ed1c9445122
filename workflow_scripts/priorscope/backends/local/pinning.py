"""Fix a Hub id to a commit, or a folder to a fingerprint of its files."""

import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from priorscope.backends.backend import PinnedFiles
from priorscope.common.errors import PriorscopeError
from priorscope.common.files import read_json, sha256_of
from priorscope.config.plan import catalogue

log = logging.getLogger(__name__)

MODEL_SUFFIXES = {".safetensors", ".bin", ".json", ".txt", ".model", ".tiktoken", ".jinja", ".py"}
WEIGHTS_SUFFIXES = {".safetensors", ".bin"}
ADAPTER_CONFIG = "adapter_config.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
POOLING_CONFIG = "1_Pooling/config.json"  # of a sentence encoder


class UnreachableError(PriorscopeError):
    """The Hub does not give this machine the model."""


def model_files(source: str | None) -> list[Path]:
    """A local model's files; none for a hub id."""
    folder = Path(source or "").expanduser()
    if not source or not folder.is_dir():
        return []
    return sorted(path for path in folder.iterdir() if path.suffix in MODEL_SUFFIXES)


def pin_source(source: str, revision: str | None, needed: str, earlier: PinnedFiles | None = None) -> PinnedFiles:
    """Return a Hub id's commit or a folder's fingerprint. `needed` is a file that the source must have."""
    folder = Path(source).expanduser()
    if earlier and _is_kept(earlier, source, revision, needed):
        if earlier.fingerprint:
            log.warning("The model in %s is not on this machine. Its stored replies are used.", source)
        return earlier
    if folder.is_file() or (folder.suffix == ".gguf" and not folder.is_dir()):
        _refuse_other_formats(source, [folder.suffix], needed)
        raise PriorscopeError(f"{source} is a file. Name the folder that holds it.")
    if folder.is_dir():
        if not (folder / needed).is_file():
            _refuse_other_formats(source, [path.name for path in folder.iterdir()], needed)
            inner = [path.parent for name in (needed, ADAPTER_CONFIG) for path in folder.glob(f"*/{name}")]
            newest = max(inner, key=lambda path: path.stat().st_mtime, default=None)
            advice = f"Did you mean {newest}?" if newest else "Is it what `save_pretrained` wrote?"
            raise PriorscopeError(f"The folder {source} has no {needed}. {advice}")
        return PinnedFiles(source=str(folder), fingerprint=_fingerprint(_stamps(source)))
    try:
        return PinnedFiles(source=source, commit=_hub_commit(source, revision, needed), revision=revision)
    except UnreachableError as error:
        if earlier and _is_same_source(source, earlier.source) and "revision" not in earlier.model_fields_set:
            log.warning("%s cannot be fetched. It stays at the commit that it was pinned to.", source)
            return earlier
        _refuse_slips(source, error)
        raise


def _is_kept(earlier: PinnedFiles, source: str, revision: str | None, needed: str) -> bool:
    """Whether an earlier pin stays: a commit of this source and revision, or a folder that is not here in full."""
    if not _is_same_source(source, earlier.source):
        return False
    folder = Path(source).expanduser()
    return (
        not _is_whole(folder, needed) if earlier.fingerprint else earlier.revision == revision and not folder.is_dir()
    )


def is_at_hand(pinned: PinnedFiles) -> bool:
    """Whether its small files are on this machine, in its folder or in the Hub's cache. It needs no network."""
    if not pinned.commit:
        return bool(model_files(pinned.source))
    return any(_cached_files(pinned))


def has_weights(pinned: PinnedFiles) -> bool:
    paths = _cached_files(pinned) if pinned.commit else model_files(pinned.source)
    return any(path.suffix in WEIGHTS_SUFFIXES for path in paths)


def _cached_files(pinned: PinnedFiles) -> list[Path]:
    from huggingface_hub import try_to_load_from_cache

    for name in ("config.json", TOKENIZER_CONFIG, ADAPTER_CONFIG):
        if isinstance(path := try_to_load_from_cache(pinned.source, name, revision=pinned.commit), str):
            return list(Path(path).parent.iterdir())
    return []


def _is_same_source(source: str, pinned: str) -> bool:
    """A co-author has another home folder."""
    return pinned in (source, str(Path(source).expanduser())) or (
        source.startswith("~/") and pinned.endswith(source[1:])
    )


def _is_whole(folder: Path, needed: str) -> bool:
    """A copy of a project often leaves out just the weights."""
    holds_weights = any(path.suffix in WEIGHTS_SUFFIXES for path in model_files(str(folder)))
    return (folder / needed).is_file() and (holds_weights or needed == TOKENIZER_CONFIG)


def _refuse_slips(source: str, error: UnreachableError) -> None:
    """Advice about the Hub would mislead someone who meant a folder, or a name from the catalogue."""
    if entry := catalogue("models").get(source):
        raise UnreachableError(f"`source` is an id or a folder. For {source}, write {entry['source']}.") from error
    if source.startswith((".", "/", "~")) or source.count("/") > 1:
        raise UnreachableError(f"There is no folder {source} (from {Path.cwd()}).") from error
    if "/" in source and (parent := Path(source).parent).is_dir():  # which may also be a Hub user's name
        raise UnreachableError(f"The folder {parent} has no {Path(source).name}. {error}") from error


def _refuse_other_formats(source: str, names: list[str], needed: str) -> None:
    """Say what to do with files that are a model of some kind, but lack the `needed` one."""
    if any(name.endswith(".gguf") for name in names):
        raise PriorscopeError(
            f"{source} is in llama.cpp's GGUF format, which is not loaded here. Serve it with llama.cpp or Ollama and "
            "set `api: {base_url: ...}`, or use the model that it was made from, with `quantization: 4bit`."
        )
    if ADAPTER_CONFIG in names and needed == "config.json":
        base = f"`base_model_name_or_path` in its {ADAPTER_CONFIG}"
        with suppress(OSError, ValueError, LookupError):
            base = read_json(Path(source, ADAPTER_CONFIG).expanduser())["base_model_name_or_path"] or base
        raise PriorscopeError(
            f"{source} is an adapter, not a whole model. Under `models`, set `adapter: {source}`, and as `source` the "
            f"model that it was trained on: {base}."
        )


class Stamp(NamedTuple):
    """What changes when a file is written or replaced."""

    inode: int
    size: int
    modified: int
    changed: int  # which, unlike `modified`, no copy can set back


def _stamps(source: str) -> dict[Path, Stamp]:
    stamps = {}
    for path in model_files(source):
        with suppress(FileNotFoundError):
            status = path.stat()
            stamps[path] = Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return stamps


def _fingerprint(stamps: dict[Path, Stamp]) -> str:
    listing = "".join(f"{path.name} {_checksum(path, stamp)}\n" for path, stamp in stamps.items())
    return hashlib.sha256(listing.encode()).hexdigest()


@lru_cache(maxsize=1024)
def _checksum(path: Path, stamp: Stamp) -> str:
    """Cached, so that a process that both pins and loads a model hashes its weights once."""
    return sha256_of(path)


@dataclass(frozen=True)
class FolderWatch:
    """Makes sure that what is loaded from a folder is what was pinned. A Hub commit cannot change."""

    pinned: PinnedFiles
    stamps: dict[Path, Stamp]

    @classmethod
    def of(cls, pinned: PinnedFiles) -> Self:
        """Call it before anything is read."""
        return cls(pinned, _stamps(pinned.source) if pinned.fingerprint else {})

    def require_pinned(self) -> None:
        """The files are the pinned ones, and have been since the watch began."""
        if not self.pinned.fingerprint:
            return
        try:
            same = _fingerprint(self.stamps) == self.pinned.fingerprint and _stamps(self.pinned.source) == self.stamps
        except FileNotFoundError:
            same = False
        if not same:
            self._stop()

    def require_not_overwritten(self) -> None:
        """Loaded weights may still be mapped from their file. Replacing or deleting it is harmless; writing is not."""
        for path, stamp in _stamps(self.pinned.source).items() if self.stamps else ():
            before = self.stamps.get(path, stamp)
            if before.inode == stamp.inode and path.suffix in WEIGHTS_SUFFIXES and stamp.modified != before.modified:
                self._stop()

    def _stop(self) -> None:
        if not any(path.suffix in WEIGHTS_SUFFIXES for path in self.stamps):
            raise PriorscopeError(f"The folder {self.pinned.source} has no weights.")
        raise PriorscopeError(
            f"The files in {self.pinned.source} have changed since the model was pinned, so nothing from the new ones "
            "is stored. Run again once they are saved. If this persists, delete the model's file in results/models."
        )


def _hub_commit(source: str, revision: str | None, needed: str) -> str:
    from huggingface_hub import errors, hf_hub_download, list_repo_files

    try:
        return Path(hf_hub_download(source, needed, revision=revision)).parent.name
    except errors.GatedRepoError as error:
        advice = f"Accept its licence at https://huggingface.co/{source}, then run `hf auth login`."
        raise UnreachableError(f"The model {source!r} is gated. {advice}") from error
    except errors.RevisionNotFoundError as error:
        raise PriorscopeError(f"The model {source!r} has no revision {revision!r}.") from error
    except errors.RemoteEntryNotFoundError as error:
        with suppress(OSError):
            _refuse_other_formats(source, list_repo_files(source, revision=revision), needed)
        raise PriorscopeError(f"{source!r} on the Hugging Face Hub has no {needed}, so it cannot be used.") from error
    except (OSError, ValueError, errors.HfHubHTTPError, errors.EntryNotFoundError) as error:
        raise UnreachableError(
            f"{source!r} is neither a folder nor a model that can be fetched from the Hugging Face Hub "
            f"({type(error).__name__}). Check its spelling; for a private model run `hf auth login`; "
            "without a network, first run the `fetch` target on a machine that has one."
        ) from error


def fetch_tokenizer(pinned: PinnedFiles) -> bool:
    """Whether a Hub repository's small files are now all in the cache. Once they are, this needs no network."""
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not pinned.commit:
        return False
    wanted = [f"*{suffix}" for suffix in MODEL_SUFFIXES - WEIGHTS_SUFFIXES]
    try:
        with disable_progress_bars():
            snapshot_download(pinned.source, revision=pinned.commit, allow_patterns=wanted, ignore_patterns="*/*")
    except (OSError, errors.HfHubHTTPError, errors.EntryNotFoundError):
        return False
    return True


def fetch_files(pinned: PinnedFiles, with_weights: bool) -> None:
    """Download what loading will need, for machines without a network."""
    from huggingface_hub import list_repo_files, snapshot_download

    if commit := pinned.commit:
        names = [
            name
            for name in list_repo_files(pinned.source, revision=commit)
            if "/" not in name or name == POOLING_CONFIG
        ]
        if any(name.startswith("model") and name.endswith(".safetensors") for name in names):
            names = [name for name in names if not name.startswith("consolidated")]  # Mistral's second copy
        weights = ".safetensors" if any(name.endswith(".safetensors") for name in names) else ".bin"
        suffixes = MODEL_SUFFIXES - WEIGHTS_SUFFIXES | ({weights} if with_weights else set())
        wanted = [name for name in names if Path(name).suffix in suffixes]
        snapshot_download(pinned.source, revision=commit, allow_patterns=wanted)
