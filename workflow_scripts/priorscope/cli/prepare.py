"""Build the files that a command reads, with the workflow itself."""

import subprocess
from collections.abc import Iterable
from pathlib import Path

from priorscope.cli.run import snakemake_command
from priorscope.config.plan import Plan, load_plan
from priorscope.config.spelling import load_yaml
from priorscope.errors import PriorscopeError
from priorscope.workflow.settings import all_settings


def read_plan(configfile: Path) -> Plan:
    if not configfile.exists():
        raise PriorscopeError(f"There is no {configfile}. Write one with `priorscope init FILE`, or give --configfile.")
    plan = load_plan(load_yaml(configfile))
    all_settings(plan)  # finds what else is wrong with it
    return plan


def build(targets: Iterable[str], configfile: Path) -> None:
    """Quietly. A step's own error is passed on without Snakemake's account of it."""
    _snakemake([*targets, "--configfile", str(configfile), "--quiet", "all"])


def up_to_date(targets: Iterable[str], configfile: Path) -> bool:
    """Whether the files are those of the config and data as they are now."""
    return "Nothing to be done" in _snakemake([*targets, "--configfile", str(configfile), "--dry-run"])


def _snakemake(arguments: list[str]) -> str:
    done = subprocess.run(snakemake_command(arguments), capture_output=True, text=True)
    if done.returncode:
        errors = [
            line.removeprefix("Error: ")
            for line in done.stderr.splitlines()
            if line.startswith(("Error: ", "To work "))
        ]
        raise PriorscopeError("\n".join(dict.fromkeys(errors)) or done.stderr.strip())
    return done.stdout + done.stderr
