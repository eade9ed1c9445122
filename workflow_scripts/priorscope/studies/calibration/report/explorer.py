"""The data behind the report's view of one run: its confusion matrix, and the rows that its method fixed and broke.

The page draws only the view that is chosen, so it stays quick however many runs there are.
"""

from typing import Any

import pandas as pd

from priorscope.fewshot.evidence import TIE
from priorscope.report.results import LABEL_SPACE_TITLES, Results
from priorscope.studies.calibration.report.runs import class_words, first_method, one_setting
from priorscope.studies.calibration.selection import headline


def explorer_data(results: Results) -> dict[str, Any] | None:
    """Return the JSON for page.js. A view's key is its position in each of `choices`, and classes are numbers."""
    results = results.with_new_footnotes()
    counts, words = one_setting(results, headline(results["confusions"])), class_words(results)
    if counts.empty:
        return None
    titles = {
        "dataset": results.dataset_titles,
        "model": results.model_titles,
        "label_space": LABEL_SPACE_TITLES,
        "method": results.method_titles,
    }
    values = {key: list(counts[key].unique()) for key in titles}
    classes = {dataset: {label: place for place, label in enumerate(labels)} for dataset, labels in words.items()}

    def view_keys(rows: pd.DataFrame) -> list[str]:
        return [
            " ".join(map(str, places))
            for places in zip(*(map(values[key].index, rows[key]) for key in titles), strict=True)
        ]

    views: dict[str, dict[str, Any]] = {}
    totals = counts.groupby([*titles, "label", "prediction"], dropna=False)["rows"].sum().reset_index()
    for key, row in zip(view_keys(totals), totals.itertuples(), strict=True):
        place = classes[row.dataset]
        views.setdefault(key, {"counts": []})["counts"].append(
            [place[row.label], place.get(row.prediction, TIE), row.rows]
        )

    texts: dict[str, int] = {}
    shown = counts[[*titles, "shots", "template", "demonstration_set", "lambda", "variant"]].drop_duplicates()
    changes = results["changes"].merge(shown) if len(results["changes"]) else results["changes"]
    for key, row in zip(view_keys(changes), changes.itertuples(), strict=True):
        truth, answers = classes[row.dataset][row.label], []
        for name, probabilities in (
            (row.prediction_before, row.probabilities_before),
            (row.prediction, row.probabilities),
        ):
            predicted = classes[row.dataset].get(name, TIE)
            answers.append([predicted, round(probabilities[predicted], 2), round(probabilities[truth], 2)])
        changed = views[key].setdefault(row.change, {"total": row.rows, "rows": []})
        changed["rows"].append([texts.setdefault(row.text, len(texts)), truth, *answers])

    first = first_method(results)
    return {
        "choices": [[titles[key][value] for value in values[key]] for key in titles],
        "before": values["method"].index(first) if first in values["method"] else 0,
        "classes": [list(words[dataset].values()) for dataset in values["dataset"]],
        "texts": list(texts),
        "views": views,
        "notes": results.footnotes,
    }
