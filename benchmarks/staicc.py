"""StaICC's noisy channel and hidden calibration on GPT-2, answered by priorscope, beside the published figures.

    python benchmarks/staicc.py FOLDER [--datasets trec] [--methods hidden_calibration] [--plain 8]

FOLDER holds the benchmark's splits and draws (Cho and Inoue, 2025):

    <dataset>.csv.gz        split index label text, with the splits calibration, demonstration and test
    datasets.json           per dataset: input_prefix label_prefix label_words, and the prompts_sha256 and
                            channel_prompts_sha256 of all prompts joined by NUL
    demonstrations_k4.json  1,024 lists of four rows, by the size of the demonstration split
    calibration_draws.json  640 calibration rows
    expected.csv            the published accuracy and macro_f1 by dataset and method

Each method is run by StaICC's protocol and by ours, on the same demonstrations. Replies are stored, so an interrupted
run resumes.
"""

import argparse
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from priorscope.backends.requests import LAST_TOKEN, Request
from priorscope.backends.service import Service
from priorscope.config.models import ModelSetup
from priorscope.fewshot.evidence import Evidence, Scores, decide, normalised
from priorscope.fewshot.learners import LEARNERS, Observations
from priorscope.fewshot.methods import LABEL_FIRST_METHODS
from priorscope.stats.scores import macro_f1

MODEL = "openai-community/gpt2"
DATASETS = ("trec", "financial_phrasebank", "agnews")
SHOTS = 4


class VerbatimRequest(Request):
    """Keeps the space that ends a StaICC prompt as its last token. An ordinary request moves it to the label."""

    def joined(self) -> tuple[str, tuple[str, ...]]:
        return self.context, self.continuations


@dataclass(frozen=True)
class Case:
    demonstrations: list[tuple[str, int]]
    text: str
    label: int


@dataclass(frozen=True)
class Task:
    input_prefix: str
    label_prefix: str
    words: tuple[str, ...]
    test: list[Case]
    calibration: list[Case]

    def direct(self, case: Case) -> Request:
        blocks = [f"{self.input_prefix}{x} {self.label_prefix}{self.words[y]}\n" for x, y in case.demonstrations]
        return Request("".join(blocks), f"{self.input_prefix}{case.text} {self.label_prefix}", self.words)

    def verbatim(self, case: Case) -> Request:
        request = self.direct(case)
        return VerbatimRequest(request.prefix, request.query, ("\n",))

    def label_first(self, case: Case, after_label: str) -> Request:
        blocks = [f"{self.label_prefix}{self.words[y]} {self.input_prefix}{x}\n" for x, y in case.demonstrations]
        return Request("".join(blocks), self.label_prefix, tuple(word + after_label for word in self.words))

    def label_and_text(self, case: Case) -> Request:
        return self.label_first(case, f" {self.input_prefix}{case.text}\n")

    def label_alone(self, case: Case) -> Request:
        return self.label_first(case, f" {self.input_prefix}".rstrip())


def read_task(folder: Path, name: str) -> Task:
    """Stops unless every prompt is StaICC's, byte for byte."""
    facts = json.loads((folder / "datasets.json").read_text())[name]
    table = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False).sort_values("index")
    rows = {split: list(zip(part.text, part.label, strict=True)) for split, part in table.groupby("split")}
    pool, test = rows["demonstration"], rows["test"]
    lists = json.loads((folder / "demonstrations_k4.json").read_text())[str(len(pool))]
    draws = [rows["calibration"][row] for row in json.loads((folder / "calibration_draws.json").read_text())]
    task = Task(
        facts["input_prefix"],
        facts["label_prefix"],
        tuple(facts["label_words"]),
        [Case([pool[row] for row in drawn], *test[index % len(test)]) for index, drawn in enumerate(lists)],
        [Case(draws[start : start + SHOTS], *draws[start + SHOTS]) for start in range(0, len(draws), SHOTS + 1)],
    )
    prompts = {
        "prompts_sha256": [task.direct(case).context for case in task.test],
        "channel_prompts_sha256": [
            request.context + ending
            for request in map(task.label_and_text, task.test)
            for ending in request.continuations
        ],
    }
    for key, texts in prompts.items():
        if hashlib.sha256("\0".join(texts).encode()).hexdigest() != facts[key]:
            raise SystemExit(f"The prompts of {name} do not have StaICC's {key}.")
    return task


def noisy_channel(service: Service, task: Task) -> dict[str, Scores]:
    """StaICC ranks by the whole prompt's mean token loss, and so by P(label, text). We rank by P(text | label)."""
    lengths = {len(tokens) for tokens in service.responder.label_tokens(task.label_alone(task.test[0])) or ()}
    if len(lengths) != 1:
        raise SystemExit("The label words differ in their number of tokens, so the mean loss ranks them otherwise.")
    replies = service.answer([make(case) for case in task.test for make in (task.label_and_text, task.label_alone)])
    scores = np.array([reply.log_probabilities for reply in replies])
    joint, alone, method = scores[::2], scores[1::2], LABEL_FIRST_METHODS["channel"]
    return {
        "StaICC's protocol": method.probabilities(Evidence(joint)),
        "our protocol": method.probabilities(Evidence(joint - alone)),
    }


def hidden_calibration(service: Service, task: Task) -> dict[str, Scores]:
    """StaICC reads the state at the space that ends its prompt, and we read that at the colon before it."""
    cases, learner, fitted = task.calibration + task.test, LEARNERS["hidden"], len(task.calibration)
    states = service.states([make(case) for case in cases for make in (task.verbatim, task.direct)])
    classes, scores = np.array([case.label for case in task.calibration]), {}
    for protocol, part in (("StaICC's protocol", states[::2]), ("our protocol", states[1::2])):
        known, new = (learner.features(Observations([], states=rows)) for rows in np.split(part, [fitted]))
        scores[protocol] = learner.fit(known, classes)(new)
    return scores


def plain_difference(service: Service, task: Task, method: str, count: int) -> float:
    """How far the engine's probabilities or states for the first prompts lie from a plain forward pass's."""
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)

    @torch.inference_mode()
    def forward(prompt: str) -> tuple[float, np.ndarray]:
        """The prompt's log-probability, and its last state."""
        tokens = tokenizer(prompt, return_tensors="pt").input_ids
        output = model(tokens, labels=tokens, output_hidden_states=True)
        return -output.loss.item() * (tokens.shape[1] - 1), output.hidden_states[-1][0, -1].numpy()

    if method == "hidden_calibration":
        requests = [task.verbatim(case) for case in task.test[:count]]
        states = np.array([forward(request.context)[1] for request in requests])
        return float(np.abs(states - service.states(requests)[:, LAST_TOKEN, -1]).max())
    requests = [task.label_and_text(case) for case in task.test[:count]]
    plain = np.array([[forward(each.context + ending)[0] for ending in each.continuations] for each in requests])
    engine = np.array([reply.log_probabilities for reply in service.answer(requests)])
    return float(np.abs(np.exp(normalised(plain)) - np.exp(normalised(engine))).max())


METHODS = {"noisy_channel": noisy_channel, "hidden_calibration": hidden_calibration}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--datasets", nargs="+", default=DATASETS)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    parser.add_argument("--plain", type=int, default=0, help="also check so many prompts with a plain forward pass")
    parser.add_argument("--cache", default="cache/staicc")
    arguments = parser.parse_args()
    service = Service.of(ModelSetup(source=MODEL, dtype="float32"), arguments.cache)
    published = pd.read_csv(arguments.folder / "expected.csv", index_col=["dataset", "method"])
    for name in arguments.datasets:
        task = read_task(arguments.folder, name)
        truth = np.array([case.label for case in task.test])
        for method in arguments.methods:
            figures = {"published": tuple(published.loc[(name, method), ["accuracy", "macro_f1"]])}
            for protocol, scores in METHODS[method](service, task).items():
                predicted = decide(scores)
                figures[protocol] = float(np.mean(truth == predicted)), macro_f1(truth, predicted)
            for source, (accuracy, f1) in figures.items():
                print(f"{name} {method} {source}: accuracy {accuracy:.4f}, macro-F1 {f1:.4f}", flush=True)
            if arguments.plain:
                difference = plain_difference(service, task, method, arguments.plain)
                print(f"{name} {method}: within {difference:.1e} of a plain forward pass", flush=True)


if __name__ == "__main__":
    main()
