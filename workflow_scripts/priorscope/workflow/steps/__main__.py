"""Run one step: `python -m priorscope.workflow.steps NAME --settings FILE --log FILE [--<argument> PATH...]`."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from pkgutil import resolve_name

from priorscope.common.process import STOPPED_STATUS, importing
from priorscope.workflow.supervision.warm import hand_over

# Each is a module of this package and a function in it.
STEPS = {
    "download": "datasets:download_file",
    "dataset": "datasets:read_dataset",
    "pin_model": "models:pin_model",
    "fetch_model": "models:fetch_model",
    "fetch_encoders": "models:fetch_encoders",
    "sample": "prompts:draw_samples",
    "prompts": "prompts:write_prompts",
    "texts": "prompts:write_texts",
    "score": "scores:score",
    "gather_scores": "scores:gather_scores",
    "predictions": "predictions:write_predictions",
    "metrics": "predictions:write_metrics",
    "comparisons": "calibration:write_comparisons",
    "estimates": "calibration:write_estimates",
    "doubtful": "calibration:write_doubtful",
    "correlations": "annotators:write_correlations",
    "annotator_questions": "annotators:answer_questions",
    "demux": "demux:train_demux",
    "figure": "outputs:write_figure",
    "table": "outputs:write_table",
    "report": "outputs:write_report",
}
ON_COMPUTE_NODES = ("score", "demux")  # they must run in the very process that a cluster has started


def find_step(name: str) -> Callable[..., None]:
    """Only the step that runs is imported, because imports are most of a short job's time."""
    step: Callable[..., None] = resolve_name(f"{__package__}.{STEPS[name]}")
    return step


def run_here(arguments: list[str]) -> int:
    with importing():
        from priorscope.workflow.supervision.job import run_step

        step = find_step(arguments[0])
    return run_step(step, arguments[1:])


if __name__ == "__main__":
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # during the imports, Ctrl-C needs no traceback
    status = None if sys.argv[1] in ON_COMPUTE_NODES else hand_over(sys.argv[1:])
    if status is None:
        status = run_here(sys.argv[1:])
    if status == STOPPED_STATUS:
        os._exit(status)  # without waiting for threads that still compute or wait for a server
    gc.freeze()  # the outputs are closed, so the exit need not search the heap
    sys.exit(status)
