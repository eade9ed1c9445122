"""`X.html`: one page on a labelled file, for people."""

import pandas as pd

from priorscope.common.errors import listing
from priorscope.common.pages import render_page
from priorscope.common.records import Details
from priorscope.fewshot.registry import summary_of
from priorscope.labelling.pages import groups_section, how_shares_were_estimated
from priorscope.labelling.predict.record import Labelling
from priorscope.stats.findings import Findings
from priorscope.stats.quality import ExpectedAgreement

ROWS_TO_CHECK = 25
MOST_CLASSES_IN_MATRIX = 12  # with more, the commonest confusions are listed
MOST_LISTED = 20  # confusions, or annotators


def labelling_page(record: Labelling, findings: Findings, to_check: pd.DataFrame) -> str:
    labels, shares = list(record.labels), findings.full_shares
    confusions = [
        (count, labels[true], labels[predicted])
        for true, counts in enumerate(record.expected.confusion)
        for predicted, count in enumerate(counts)
        if count and true != predicted
    ]
    if record.scale != "ordinal":
        shares = shares.sort_values("share", ascending=False, kind="stable")
    return render_page(
        "labelling/predict/page.html",
        record=record,
        title=record.output.path if record.output else "Labelled texts",
        by_kappa=isinstance(record.expected, ExpectedAgreement),
        shares=shares,
        largest=max([0.01, *shares["high"].dropna()]),
        groups=groups_section(findings),
        labels=labels,
        has_matrix=len(labels) <= MOST_CLASSES_IN_MATRIX and record.scale != "sets",
        without_label=_without_label(record),
        confusions=sorted(confusions, reverse=True)[:MOST_LISTED],
        most_listed=MOST_LISTED,
        rows=to_check,
        method=method_sentence(record),
        methods_paragraph=methods_paragraph(record, findings),
    )


def method_sentence(record: Labelling) -> str:
    name, own = str(record.setting["method"]), record.config["methods"]
    if isinstance(own, dict) and name in own:
        return f"Labels came from the label words' probabilities, with a method of our own ({record.method_title})."
    if not record.generated:
        summary = summary_of(name)
        return f"Labels came from {summary[0].lower()}{summary[1:]}"
    learnt = ", and a logistic regression was fitted to those answers" if record.learns else ""
    return f"The model's generated answer was taken as the class that it named{learnt}."


def methods_paragraph(record: Labelling, findings: Findings) -> str:
    parts = (_how_labelled(record), _how_evaluated(record), _how_estimated(record, findings))
    return " ".join(sentence for part in parts for sentence in part if sentence)


def _without_label(record: Labelling) -> list[float]:
    """Each class's tested rows that got no label, or nothing if there are none."""
    pairs = zip(record.expected.classes, record.expected.confusion, strict=False)
    rows = [abs(round(each.rows - sum(counts), 6)) for each, counts in pairs]
    return rows if any(rows) and record.scale != "sets" else []


def _how_labelled(record: Labelling) -> list[str]:
    by = record.labelled_by
    classes = (
        f"{'any' if record.scale == 'sets' else 'one'} of {len(record.labels)} classes ({listing(record.labels, 12)})"
    )
    sentences = [f"We labelled {sum(by.values()):,} texts with {classes}, using priorscope {record.priorscope}."]
    missing = round(sum(by.values()) * (1 - sum(share.counted for share in record.shares)))
    if missing > 0 and record.scale != "sets":
        sentences.append(f"Of those, {missing:,} got no label.")
    if record.prompt:
        shots = record.setting.get("shots") or "no"
        sentences.append(f"The language model was {_named(record.model)}, prompted with {shots} demonstrations.")
    if record.encoder:
        sentences.append(f"The sentence encoder was {_named(record.encoder)}.")
    learnt = f", and the classifier learnt from {record.training_rows:,} of them" if record.learns else ""
    aside = f"; {record.demonstrations} were set aside as demonstrations" if record.demonstrations else ""
    sentences += [method_sentence(record), f"People labelled {record.labelled_rows:,} texts{learnt}{aside}."]
    if record.reviewed_rows:
        use = "were learnt from, and were in no test set or share estimate" if record.learns else "entered no estimate"
        sentences.append(f"They also reviewed {record.reviewed_rows:,} of the model's labels; those texts {use}.")
    if by["you"] + by["reviewed"]:
        sentences.append(f"In the result, {by['you'] + by['reviewed']:,} texts have a person's label.")
    return sentences


def _named(model: Details) -> str:
    version = model.get("revision") or str(model.get("weights") or "")[:12]
    details = ", ".join(filter(None, [f"revision {version}" if version else "", str(model.get("dtype") or "")]))
    return f"{model['source']} ({details})" if details else str(model["source"])


def _how_evaluated(record: Labelling) -> list[str]:
    expected = record.expected
    design = f"{record.folds}-fold cross-validation over" if record.folds else "a held-out set of"
    where = f"In {design} {expected.rows:,} labelled texts"
    choice = f"The method was chosen from {expected.settings} candidates, and each fold tested the others' choice."
    choice = choice if expected.settings > 1 else ""
    if isinstance(expected, ExpectedAgreement):
        people = f"vote, and {expected.mean} with the annotators" if expected.mean else "labels"
        return [f"{where}, Cohen's {expected.metric_title} was {expected.vote.kappa} with the {people}.", choice]
    baselines = " and ".join(f"{level.value:.3f} ({title})" for title, level in record.other_baselines.items())
    return [
        f"{where}, macro-F1 was {expected.macro_f1}.",
        choice,
        f"For comparison, simple baselines reached {baselines}.",
    ]


def _how_estimated(record: Labelling, findings: Findings) -> list[str]:
    if record.assume == "sample":
        return list(how_shares_were_estimated(findings, record.sample_rows, record.weighted, record.sample_clusters))
    return [
        f"Class shares and their 95% intervals were estimated from {record.sample_rows:,} labelled texts by matching "
        "mean predicted probabilities, which assumes only that a class's texts are alike in both sets."
    ]
