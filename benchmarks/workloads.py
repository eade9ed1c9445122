"""The prompts that the speed benchmark runs, built by the workflow's own code."""

import random
from dataclasses import dataclass, replace

from priorscope.backends.requests import Request
from priorscope.config.plan import load_plan
from priorscope.fewshot.prompt import split_requests
from priorscope.workflow.project import draw_prompts, read_dataset


@dataclass(frozen=True)
class Workload:
    title: str
    dataset: str
    experiment: dict[str, object]
    labels: tuple[str, ...] = ()  # in place of the dataset's

    def requests(self) -> list[Request]:
        """Those of the last cell of one seed."""
        plan = load_plan(
            {"experiments": {"e": {"models": "a/b", "datasets": self.dataset, "seeds": 0} | self.experiment}}
        )
        _, cells = draw_prompts(plan, "e", read_dataset(plan, self.dataset))
        _, requests = split_requests([cell for cell in cells if len(cell)][-1:])
        if self.labels:
            return [replace(request, continuations=self.labels) for request in requests]
        if self.experiment.get("prompting") != "cot":
            return requests
        # The group with chains shares only 43 evaluation texts, so the queries are those of workload C.
        queries = [request.query.rpartition("\n")[0] + "\nReasoning: " for request in WORKLOADS["C"].requests()]
        return [replace(requests[0], query=query) for query in queries]


def mfrc(group: list[str], prompting: str) -> dict[str, object]:
    return {"study": "annotators", "groups": {"mfrc_sample": [group]}, "prompting": prompting, "chain_tokens": 48}


def calibration(**settings: object) -> dict[str, object]:
    return {"study": "calibration", **settings}


def intents(count: int) -> tuple[str, ...]:
    """Return made-up labels of two to five words, of which many share a first word, as Banking77's do."""
    words = "card cash fee lost late new pin rate refund top wrong limit pending declined transfer payment account"
    words += " balance charge cancel change verify exchange missing failed deposit virtual contactless identity age"
    draw = random.Random(0)
    return tuple(" ".join(draw.sample(words.split(), draw.randint(2, 5))) for _ in range(count))


WORKLOADS = {
    "A": Workload("8-shot SST-2, 500 queries and all probes", "sst2", calibration()),
    "B": Workload("8-shot RTE, 277 queries and all probes", "rte", calibration()),
    "C": Workload("45-shot MFRC generation, 100 queries", "mfrc_sample", mfrc(["02", "04"], "icl")),
    "D": Workload("15-shot MFRC chain of thought, 100 queries", "mfrc_sample", mfrc(["00", "01", "03"], "cot")),
    "E": Workload("100-shot SST-2, 500 queries", "sst2", calibration(shots=100, methods="original")),
    "F": Workload(
        "77 labels of several tokens, 30 queries", "sst2", calibration(eval_size=30, methods="original"), intents(77)
    ),
    "G": Workload("8-shot SST-2 by `channel`, 200 queries", "sst2", calibration(eval_size=200, methods="channel")),
    "H": Workload("8-shot SST-2, 50 queries and all probes", "sst2", calibration(eval_size=50)),
}
