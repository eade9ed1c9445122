"""The record that a metrics file carries, so that figures and the report need no other file."""

from collections.abc import Mapping

from priorscope.tables import About


def experiment_record(by_model: Mapping[str, About]) -> About:
    datasets = next(iter(by_model.values()))["datasets"]
    notes = [f"{name}: {note}" for name, about in datasets.items() for note in about["notes"]]
    notes += [f"{model}: {note}" for model, about in by_model.items() for note in about["notes"]]
    return {
        "models": {model: about["model"] for model, about in by_model.items()},
        "datasets": {
            name: {key: about[key] for key in ("labels", "files", "prompt")} for name, about in datasets.items()
        },
        "notes": notes,
    }
