"""Save a Hub dataset, or a folder laid out like one. Nothing else needs the `datasets` library, or the network."""

import zipfile
from pathlib import Path, PurePath
from typing import Any

from filelock import FileLock

from priorscope.common.errors import PriorscopeError, listing, suggest
from priorscope.common.files import atomic, scratch_folder, write_text
from priorscope.config.hub import HubCopy, folder_digest, folder_files, folder_of

PIN = "pin.txt"
FIRST_WITHOUT_SCRIPTS = 4  # earlier versions of `datasets` can run a repository's code
TIMEOUT_SECONDS = 30


def save_copy(copy: HubCopy, target: Path, dataset: str) -> None:
    """Write every split of the subset to `target`, so that choosing another later needs no download."""
    datasets, folder = _library(dataset), folder_of(copy.hub)
    try:
        # The library's own cache can miss an edit, and stands in for a revision that cannot be fetched.
        with scratch_folder() as scratch, atomic(target) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            path, commit = (str(folder), None) if folder else _pinned(copy, target.with_name(PIN))
            archive.comment = (commit or "").encode()
            for split, rows in _splits(datasets, copy, path, commit, scratch).items():
                name = PurePath(PurePath(path).name, copy.subset or "", f"{split}.parquet")
                with archive.open(zipfile.ZipInfo(name.as_posix()), "w", force_zip64=True) as stream:
                    rows.to_parquet(stream)
            if folder and folder_digest(folder) != copy.contents:
                raise PriorscopeError(f"{copy.hub} changed while it was being read. Run the command again.")
    except PriorscopeError:
        raise
    except Exception as error:  # each of the library's formats and transports has errors of its own
        cause = error.__cause__ if isinstance(error, datasets.exceptions.DatasetGenerationError) else None
        reason = " ".join(str(cause or error).split()) or type(error).__name__
        raise PriorscopeError(f"Could not load {copy.address} for dataset {dataset!r}: {reason}") from error


def _library(dataset: str) -> Any:
    needs = f"`datasets.{dataset}.hub` needs the extra `hub`, to save the dataset once: pip install '.[hub]'"
    try:
        import datasets
    except ImportError as error:
        raise PriorscopeError(needs) from error
    if int(datasets.__version__.partition(".")[0]) < FIRST_WITHOUT_SCRIPTS:
        raise PriorscopeError(f"datasets {datasets.__version__} is too old. {needs}")
    datasets.disable_progress_bars()
    return datasets


def _pinned(copy: HubCopy, pin: Path) -> tuple[str, str]:
    """Return the full id, and the commit that the revision had when any of its subsets was first asked for.

    The Hub knows short names such as `imdb`, which the library cannot load.
    """
    from huggingface_hub import HfApi, errors

    with FileLock(pin.with_suffix(".lock")):  # two subsets may be saved at once
        if not pin.exists():
            try:
                found = HfApi().dataset_info(copy.hub, revision=copy.revision, timeout=TIMEOUT_SECONDS)
            except errors.RevisionNotFoundError as error:
                raise PriorscopeError(f"{copy.hub} has no revision {copy.revision!r}.") from error
            except errors.HFValidationError as error:
                raise PriorscopeError(f"There is no folder {copy.hub} (from {Path.cwd()}).") from error
            except errors.RepositoryNotFoundError as error:
                raise PriorscopeError(
                    f"{copy.hub} is no folder (from {Path.cwd()}), and no dataset on the Hub that you may read. "
                    "A private or gated one needs HF_TOKEN."
                ) from error
            write_text(pin, f"{found.id} {found.sha}\n")
    full_id, commit = pin.read_text(encoding="utf-8").split()
    return full_id, commit


def _splits(datasets: Any, copy: HubCopy, path: str, commit: str | None, scratch: Path) -> Any:
    """Return the library's rows of each split, by name."""
    folder = folder_of(copy.hub)
    if folder and any((folder / name).exists() for name in ("dataset_dict.json", "state.json")):
        if copy.subset:
            raise PriorscopeError(f"{copy.hub} was written by `save_to_disk`, so it has no subsets.")
        saved = datasets.load_from_disk(path)
        return saved if isinstance(saved, dict) else {"train": saved}
    try:
        builder = datasets.load_dataset_builder(path, copy.subset, revision=commit, cache_dir=str(scratch))
    except ValueError as error:
        subsets = datasets.get_dataset_config_names(path, revision=commit)
        if copy.subset and copy.subset not in subsets:
            raise PriorscopeError(
                f"{copy.hub} has no subset {copy.subset!r}. {suggest(copy.subset, subsets)}"
            ) from error
        if not copy.subset and len(subsets) > 1:
            raise PriorscopeError(f"{copy.hub} needs a `subset`. Choose from: {listing(subsets, 30)}.") from error
        raise
    if folder:
        read = {Path(file).resolve() for files in builder.config.data_files.values() for file in files}
        if unwatched := sorted(read - {file.resolve() for file in folder_files(folder)}):
            raise PriorscopeError(
                f"{copy.hub} reads {unwatched[0]}, which is hidden or outside it, so an edit would go unnoticed."
            )
    if builder.info.builder_name == "csv":  # or pandas would empty each cell that says None, NA or null
        builder.config.keep_default_na, builder.config.na_values = False, [""]
    # A folder's card goes on stating the old row counts after an edit.
    builder.download_and_prepare(verification_mode="no_checks" if folder else "basic_checks")
    return builder.as_dataset()
