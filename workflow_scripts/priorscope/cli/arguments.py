"""From the arguments of `priorscope run` to Snakemake's."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import pairwise, takewhile
from pathlib import Path

from priorscope.cli import CONFIG
from priorscope.common.errors import PriorscopeError
from priorscope.config.files import WORKFLOW
from priorscope.config.spelling import load_yaml
from priorscope.workflow.project import read_config

CHOOSES_CORES = ("--cores", "-c", "--jobs", "-j", "--profile", "--executor")


def snakemake_arguments(arguments: list[str], preset: Path | None = None, without: Sequence[str] = ()) -> list[str]:
    """Add what the user has left out: the packaged Snakefile, ./config.yaml if there is one, and all cores."""
    arguments = _split(arguments)
    configs = [str(preset)] if preset else []
    while flags := {"--configfile", "--configfiles"} & set(arguments):
        start = min(map(arguments.index, flags))
        given = list(takewhile(lambda argument: not argument.startswith("-"), arguments[start + 1 :]))
        arguments[start : start + 1 + len(given)] = []
        configs += given
    if not configs and CONFIG.exists():
        configs = [str(CONFIG)]
    for config in configs:
        load_yaml(Path(config))  # Snakemake would answer a missing or broken file with a traceback
    if without:
        flag = next((flag for flag in ("--config", "-C") if flag in arguments), None)
        arguments += [] if flag else ["--config"]  # Snakemake heeds only one
        names = read_config(list(map(Path, configs)), without)["without"]
        arguments.insert(arguments.index(flag or "--config") + 1, f"without={json.dumps(names, ensure_ascii=False)}")
    if profile := option(arguments, "--profile"):
        arguments[arguments.index("--profile") + 1] = _profile_folder(profile)
    if not option(arguments, "--snakefile", "-s"):
        arguments += ["--snakefile", str(WORKFLOW / "Snakefile")]
    if not any(argument.startswith(CHOOSES_CORES) for argument in arguments):
        arguments += ["--cores", "all"]
    return [*arguments, *(["--configfile", *configs] if configs else [])]


def option(arguments: list[str], *flags: str) -> str | None:
    """Return the value that follows one of these flags."""
    words = _split(arguments)
    return next((value for flag, value in pairwise(words) if flag in flags), None)


def _profile_folder(name: str) -> str:
    """Return the folder of a packaged profile, or else the name as it is."""
    packaged = WORKFLOW / "profiles" / name
    folder = Path(name) if Path(name).exists() else packaged
    if not (folder / "config.yaml").is_file():
        return name
    is_slurm = load_yaml(folder / "config.yaml").get("executor") == "slurm"
    if is_slurm and not find_spec("snakemake_executor_plugin_slurm"):
        raise PriorscopeError("This profile needs the extra `slurm`: pip install snakemake-executor-plugin-slurm")
    return str(folder)


def _split(arguments: list[str]) -> list[str]:
    """Return the arguments with `--flag=value` as two, for the flags that are looked at here."""
    flags = ("--configfile", "--profile", "--snakefile", "--directory")
    return [part for each in arguments for part in (each.split("=", 1) if each.startswith(flags) else [each])]
