"""`priorscope store`."""

from pathlib import Path

import pandas as pd

from priorscope.backends.store.folder import ModelFolder
from priorscope.backends.store.replies import OverflowStore, StateStore, Store
from priorscope.cli import CONFIG
from priorscope.common.errors import PriorscopeError
from priorscope.config.base import Section, validated
from priorscope.config.plan import Config, our_section
from priorscope.config.spelling import load_yaml


class StoreLocation(Section):
    """The one key that this command reads, so that a mistake elsewhere in the config does not stop it."""

    cache_dir: str = Config.model_fields["cache_dir"].default


def run(action: str, other: Path | None, cache_dir: str | None) -> None:
    folder = cache_dir or _configured_folder()
    if (action == "merge") != (other is not None):
        raise PriorscopeError("`merge`, and only `merge`, takes the other machine's cache folder.")
    if other:
        if not (theirs := _stores_in(other)):
            raise PriorscopeError(f"{other} holds no score store. Give the folder that has `scores` in it.")
        print(f"Files copied: {sum(store.merge_into(folder) for store in theirs):,}.")
    stores = _stores_in(folder)
    if action == "compact":
        for store in stores:
            store.compact()
    if not stores:
        print(f"{folder} holds no scores.")
    for kind, counted in ((Store, "replies"), (StateStore, "states")):
        if rows := [_table_row(store, counted) for store in stores if isinstance(store, kind)]:
            print(pd.DataFrame(rows).to_string(index=False))


def _stores_in(cache_dir: str | Path) -> list[ModelFolder]:
    return [*Store.all_in(cache_dir), *StateStore.all_in(cache_dir), *OverflowStore.all_in(cache_dir)]


def _configured_folder() -> str:
    config = our_section(load_yaml(CONFIG)) if CONFIG.exists() else {}
    return validated(StoreLocation, {"cache_dir": config.get("cache_dir")}, "").cache_dir


def _table_row(store: ModelFolder, counted: str) -> dict[str, object]:
    identity = store.description.identity if store.description else {"weights": "?"}
    return {
        "model": store.description.source if store.description else "(model.json is damaged)",
        "weights": " + ".join(str(identity[part])[:8] for part in ("weights", "adapter") if part in identity)
        or "hosted",
        "precision": identity.get("quantization") or identity.get("dtype") or "",
        counted: f"{store.count():,}",
        "files": len(store.files()),
        "MB": f"{store.rows.size() / 1e6:.1f}",
        "folder": store.folder.name,
    }
