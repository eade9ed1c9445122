"""Parse the command line. Each command's module is imported only when it runs."""

import logging
import math
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from io import TextIOWrapper
from pathlib import Path

from priorscope.cli import CONFIG, presets
from priorscope.common.errors import PriorscopeError, suggest
from priorscope.common.process import STOPPED, STOPPED_STATUS, importing, interrupts_as_ctrl_c, require_unix

MODULES = {"list": "listing"}  # any other command is the function `run` of the module of its name
PRESET_HELP = f"a packaged config, such as calibration-small, in place of {CONFIG}"
MISSING_HELP = ("a value that means no label, such as NA; repeatable", "every value is a class")


def main(arguments: list[str] | None = None) -> int:
    parser = build_parser()
    known, others = parser.parse_known_args(arguments)
    options = vars(known)
    command = options.pop("command")
    if command == "run":
        options["arguments"] = others
    elif others:
        parser.error(f"unrecognised arguments: {' '.join(others)}")
    if "configs" in options:
        options["configs"] = list(filter(None, [options.pop("preset"), *(options["configs"] or [])])) or [CONFIG]
    logging.basicConfig(format="%(message)s")
    if isinstance(sys.stdout, TextIOWrapper):  # its encoding may lack the letters of the user's texts
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with interrupts_as_ctrl_c():
            if command == "run":
                require_unix()
            with importing():
                run = import_module(f"priorscope.cli.{MODULES.get(command, command)}").run
            return run(**options) or 0
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        return 1
    except (PriorscopeError, OSError) as error:
        print(f"Error: {str(error) or repr(error)}", file=sys.stderr)
        return 1
    except MemoryError:
        print("Error: out of memory.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        with suppress(OSError):  # the terminal may be gone
            print(STOPPED, file=sys.stderr)
        return STOPPED_STATUS


def proportion(text: str) -> float:
    if not 0 < float(text) < 1:
        raise ArgumentTypeError("it must lie between 0 and 1, such as 0.9.")
    return float(text)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ArgumentTypeError("it must be a number above 0.")
    return float(text)


def preset_path(name: str) -> Path:
    known = presets()
    if name not in known:
        raise ArgumentTypeError(f"there is no preset {name!r}. {suggest(name, sorted(known))}")
    return known[name]


def with_opposite(
    parser: ArgumentParser, name: str, metavar: str, meaning: str, opposite: str, action: str = "append"
) -> None:
    """Add a flag that takes values, and its `--no-` form, which gives False."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument(f"--{name}", action=action, metavar=metavar, help=meaning)
    either.add_argument(f"--no-{name}", dest=name, action="store_const", const=False, help=opposite)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "priorscope", description="Measure and correct a language model's priors in few-shot classification."
    )
    parser.add_argument("--version", action="version", version=f"priorscope {version('priorscope')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, config: bool = False) -> ArgumentParser:
        subparser = commands.add_parser(
            name, help=summary, description=summary[0].upper() + summary[1:] + ".", allow_abbrev=False
        )
        if config:
            subparser.add_argument("--preset", type=preset_path, help=PRESET_HELP)
            merged = f"default: {CONFIG}; repeat it to merge several, in order, over any preset"
            subparser.add_argument(
                "--configfile", dest="configs", type=Path, action="append", metavar="FILE", help=merged
            )
        return subparser

    init = command("init", "write a short config for a file of labelled texts")
    init.add_argument("--configfile", type=Path, default=CONFIG, help="default: %(default)s")
    init.add_argument("file", type=Path, help="as your spreadsheet or annotation tool saved it")
    init.add_argument("--test", type=Path, help="a separate test file")
    init.add_argument(
        "--model", help="a catalogue name, hub id or folder; default: smollm2-135m, for short English texts"
    )
    init.add_argument(
        "--base-url", metavar="URL", help="of an OpenAI-compatible server that knows --model by that name"
    )
    init.add_argument("--key-variable", metavar="NAME", help="the environment variable with that server's key")
    init.add_argument(
        "--decoding", choices=["score", "generate"], help="default: score, if the model is known to allow it"
    )
    init.add_argument("--encoder", help="a sentence encoder's hub id or folder; default: one for the texts' language")
    init.add_argument("--text", action="append", metavar="COLUMN", help="the text column; repeat it for a pair")
    init.add_argument(
        "--label", action="append", metavar="COLUMN", help="the label column; repeat it for one per annotator or label"
    )
    init.add_argument(
        "--layout",
        choices=["annotators", "ticks", "slots"],
        help="each of several label columns is an annotator's, a label that is ticked, or room for one more label",
    )
    init.add_argument("--aggregate", metavar="COLUMN", help="the final label, beside a column per annotator")
    with_opposite(init, "annotator", "COLUMN", "the annotator column", "no column is", action="store")
    init.add_argument("--exact-annotators", action="store_true", help="names that differ in case are different people")
    with_opposite(init, "machine", "NAME", "an annotator that is a model; repeatable", "all annotators are people")
    init.add_argument("--multilabel", action=BooleanOptionalAction, help="whether a label cell is a set")
    init.add_argument("--label-separator", metavar="MARK", help="between the labels of a set; \\n is a line break")
    with_opposite(init, "missing", "VALUE", *MISSING_HELP)
    init.add_argument(
        "--blank",
        choices=["unlabelled", "none", "none-until-last"],
        help="an empty label is not labelled yet, says that no label applies, or says so down to the last filled one",
    )
    init.add_argument(
        "--conflicts",
        choices=["keep", "first", "union"],
        help="of a text's rows with different labels, all count, the first does, or they make one set",
    )
    scale = "the classes from lowest to highest; repeat it if a name has a comma"
    with_opposite(init, "scale", "A,B,C", scale, "the classes have no order")
    for key in ("sheet", "member"):
        whole = "a workbook" if key == "sheet" else "an archive"
        init.add_argument(f"--{key}", action="append", help=f"of {whole}; repeat it for one per annotator")
    for key in ("encoding", "delimiter"):
        init.add_argument(f"--{key}", help="of the file, where it is detected wrongly")
    init.add_argument("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    init.add_argument("--header-rows", type=int, metavar="N", help="the header, and rows under it that are not data")
    init.add_argument("--subheadings", action="store_true", help="the second of those names columns under one heading")
    init.add_argument("--pad-rows", action="store_true", help="rows may end without their last, empty cells")
    init.add_argument("--fill-down", action="append", metavar="COLUMN", help="an empty cell takes the value above it")

    check = command(
        "check", "show prompts and class counts, and what a run would cost; it loads no weights", config=True
    )
    check.add_argument(
        "--tflops", type=positive, help="a job's arithmetic rate, for the hours, where no job has measured one"
    )

    run = command(
        "run", "run the workflow; targets and options such as --configfile, --profile and --dry-run go to Snakemake"
    )
    run.add_argument("--preset", type=preset_path, help=PRESET_HELP)

    status = command("status", "show how far each model is, also during a run; it writes nothing", config=True)
    summary = command("summary", "print the headline tables and findings of a finished run", config=True)
    summary.add_argument("--details", action="store_true", help="also the findings that only the report has")
    for subparser in (check, run, status, summary):
        subparser.add_argument(
            "--without",
            action="append",
            default=[],
            metavar="MODEL",
            help="leave it out of every experiment; repeatable",
        )

    listed = command("list", "list the datasets, models, methods, presets and the config's targets", config=True)
    listed.add_argument(
        "kind", nargs="?", choices=["datasets", "models", "methods", "presets", "targets"], help="default: all"
    )

    predict = command("predict", "label a file, and estimate its class shares", config=True)
    predict.add_argument("file", type=Path, help="the texts; the labelled rows may be among them")
    predict.add_argument(
        "--out", type=Path, help="a .csv, .xlsx or .parquet file; default: FILE's name with -labelled.csv"
    )
    for key in ("experiment", "dataset", "model", "method", "label-space", "template", "demonstration-set"):
        predict.add_argument(f"--{key}", help=f"use this {key.replace('-', ' ')}")
    predict.add_argument("--shots", type=int, help="demonstrations in a prompt")
    predict.add_argument("--seed", type=int, help="which draw of demonstrations")
    predict.add_argument("--lambda", type=float, help="the weight of In-Context Calibration's unshuffled term")
    predict.add_argument("--decoding", choices=["score", "generate"], help="in place of the experiment's")
    predict.add_argument("--coverage", type=proportion, help="of the plausible labels; default: 0.9")
    predict.add_argument(
        "--decide",
        choices=["macro-f1", "likeliest"],
        help="choose a learner's labels for macro-F1 (the default; with annotators, for kappa), or for accuracy",
    )
    predict.add_argument(
        "--annotators",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="who gets a label_by_ column, or none; default: all",
    )

    sample = command("sample", "draw the rows of a file to label first")
    sample.add_argument("file", type=Path, help="all rows; one with no text is never drawn")
    sample.add_argument("-n", type=int, default=300, help="how many rows; default: %(default)s")
    sample.add_argument(
        "--by",
        action="append",
        metavar="COLUMN",
        help="draw equally many of each group, or all of a small one; repeatable",
    )
    sample.add_argument(
        "--labels",
        action="append",
        metavar="A,B",
        help="the classes, for a drop-down list; repeat it if a name has a comma",
    )
    sample.add_argument(
        "--out", type=Path, default=Path("to-code.xlsx"), help="or a .csv or .parquet file; default: %(default)s"
    )
    sample.add_argument("--text", metavar="COLUMN", help="the text column")
    sample.add_argument("--seed", type=int, default=0, help="which draw; default: %(default)s")

    estimate = command("estimate", "correct any model's labels by a person's: shares, differences and a regression")
    estimate.add_argument("file", type=Path, help="every row, with the model's label")
    estimate.add_argument(
        "--human", metavar="COLUMN", help="a person's labels, in any case; blank where nobody labelled"
    )
    estimate.add_argument(
        "--machine",
        metavar="COLUMN",
        help="the model's labels or, with two classes, its probability of 1 or of --positive; "
        "a file of predict needs neither column",
    )
    estimate.add_argument("--labelled", type=Path, metavar="FILE", help="a filled file of sample, in place of --human")
    estimate.add_argument(
        "--recode",
        action="append",
        metavar="OLD=NEW",
        help="rename a label in both columns; with two classes, the other pair follows; repeatable",
    )
    with_opposite(estimate, "missing", "VALUE", *MISSING_HELP)
    estimate.add_argument("--multilabel", action=BooleanOptionalAction, help="whether a label cell is a set")
    estimate.add_argument("--cluster", metavar="COLUMN", help="rows that belong together, such as a document's")
    estimate.add_argument(
        "--sampling-probability",
        metavar="COLUMN",
        help="each labelled row's chance of being picked; default: a column sampling_probability or sample_prob",
    )
    estimate.add_argument("--formula", help="a regression, such as 'HUMAN ~ party + C(year)'")
    estimate.add_argument("--family", choices=["logistic", "linear"], help="default: logistic")
    estimate.add_argument("--positive", metavar="CLASS", help="the class that is 1 in the formula")
    estimate.add_argument("--model", metavar="NAME", help="the model and its revision, for the methods paragraph")
    estimate.add_argument(
        "--out", type=Path, metavar="X", help="for X.html and more; default: FILE's name with -estimates"
    )
    for subparser in (predict, estimate):
        subparser.add_argument(
            "--assume",
            choices=["sample", "shift"],
            help="the labelled rows are a random sample, or only a class's texts are alike; default: tests decide",
        )
        subparser.add_argument("--by", action="append", metavar="COLUMN", help="also give shares by it; repeatable")
        subparser.add_argument(
            "--reference", action="append", metavar="GROUP", help="to compare the others with; default: the largest"
        )
    for reading in (predict, sample, estimate):
        for key in ("encoding", "delimiter", "sheet"):
            reading.add_argument(f"--{key}", help="of FILE, where it cannot be detected")

    store = command("store", "show the score store's size by model, compact it, or merge another in")
    store.add_argument(
        "action", choices=["size", "compact", "merge"], nargs="?", default="size", help="default: %(default)s"
    )
    store.add_argument("other", type=Path, nargs="?", help="for merge: the other machine's cache folder")
    store.add_argument("--cache-dir", help="default: that of config.yaml, or cache")

    command("addresses", "download every catalogue file to a temporary folder and check it").add_argument(
        "datasets", nargs="*", help="default: all"
    )
    return parser
