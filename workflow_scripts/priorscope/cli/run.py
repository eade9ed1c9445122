"""`priorscope run`: Snakemake on the packaged workflow."""

import os
import sys
from itertools import takewhile
from pathlib import Path

from priorscope.cli.main import CONFIG
from priorscope.config.plan import workflow_folder
from priorscope.config.spelling import load_yaml

CHOOSES_CORES = ("--cores", "-c", "--jobs", "-j", "--profile", "--executor")


def run(arguments: list[str], preset: Path | None) -> None:
    command = snakemake_command(arguments, preset)
    os.execv(command[0], command)


def snakemake_command(arguments: list[str], preset: Path | None = None) -> list[str]:
    """Without a config or a preset it takes ./config.yaml, if there is one, and it uses all cores."""
    folder = workflow_folder()
    arguments = [part for argument in arguments for part in _split(argument)]
    configs = [str(preset)] if preset else []
    while flags := {"--configfile", "--configfiles"} & set(arguments):
        start = min(map(arguments.index, flags))
        given = list(takewhile(lambda argument: not argument.startswith("-"), arguments[start + 1 :]))
        arguments[start : start + 1 + len(given)] = []
        configs += given
    configs = configs or [str(CONFIG)] * CONFIG.exists()
    for config in configs:
        load_yaml(Path(config))  # Snakemake would answer a missing or broken file with a traceback
    if "--profile" in arguments[:-1]:
        place = arguments.index("--profile") + 1
        if not Path(arguments[place]).exists() and (folder / "profiles" / arguments[place]).is_dir():
            arguments[place] = str(folder / "profiles" / arguments[place])
    defaults = ["--snakefile", str(folder / "Snakefile"), *(["--configfile", *configs] if configs else [])]
    defaults += [] if any(argument.startswith(CHOOSES_CORES) for argument in arguments) else ["--cores", "all"]
    return [sys.executable, "-P", "-m", "snakemake", *arguments, *defaults]


def _split(argument: str) -> list[str]:
    return argument.split("=", 1) if argument.startswith(("--configfile", "--profile")) else [argument]
