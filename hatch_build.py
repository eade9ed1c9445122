"""Put the workflow's files into the wheel, under priorscope/bundled, laid out as they are here."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLED = ("Snakefile", "config.yaml", "rules", "workflow_scripts/*.py", "envs", "presets", "profiles")


class BundleWorkflow(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            paths = (path.relative_to(self.root) for pattern in BUNDLED for path in Path(self.root).glob(pattern))
            build_data["force_include"] |= {str(path): f"priorscope/bundled/{path.as_posix()}" for path in paths}
