"""A paragraph on a labelled file for a paper's methods section, in which each count follows from the one before."""

from collections.abc import Iterator

from priorscope.common.records import Details
from priorscope.fewshot.registry import summary_of
from priorscope.labelling.pages import ONE_CODER, how_shares_were_estimated, what_was_labelled, what_was_reviewed
from priorscope.labelling.predict.record import Labelling
from priorscope.stats.findings import Findings
from priorscope.stats.quality import ExpectedAgreement


def methods_paragraph(record: Labelling, findings: Findings) -> str:
    parts = (_how_labelled(record), _how_coded(record), _how_evaluated(record), how_shares_were_estimated(findings))
    return " ".join(sentence for part in parts for sentence in part)


def _how_labelled(record: Labelling) -> Iterator[str]:
    texts, is_set = sum(record.labelled_by.values()), record.scale == "sets"
    yield what_was_labelled(texts, record.labels, is_set, f"priorscope {record.priorscope}")
    if by_people := texts - record.labelled_by["model"]:
        yield f"Of those, {by_people:,} kept the label that a person had given them."
    if not is_set and (missing := round(texts * (1 - sum(share.counted for share in record.shares)))) > 0:
        yield f"No label was found for {missing:,}."
    yield _method(record)
    if record.shifted and record.learns:
        yield "The choice of each label allowed for the estimated class shares."
    if record.prompt:
        shots = record.setting.get("shots") or "no"
        yield f"The language model was {_named(record.model)}, prompted with {shots} labelled examples."
    if record.encoder:
        yield f"The sentence encoder was {_named(record.encoder)}."


def _method(record: Labelling) -> str:
    name, own = str(record.setting["method"]), record.config["methods"]
    if isinstance(own, dict) and name in own:
        return f"Labels came from the label words' probabilities, with a method of our own ({record.method_title})."
    if not record.generated:
        summary = summary_of(name)
        return f"Labels came from {summary[0].lower()}{summary[1:]}"
    learnt = ", and a logistic regression was fitted to those answers" if record.learns else ""
    return f"The model's generated answer was taken as the class that it named{learnt}."


def _named(model: Details) -> str:
    version = model.get("revision") or str(model.get("weights") or "")[:12]
    details = ", ".join(filter(None, [f"revision {version}" if version else "", str(model.get("dtype") or "")]))
    return f"{model['source']} ({details})" if details else str(model["source"])


def _how_coded(record: Labelling) -> Iterator[str]:
    expected = record.expected
    yield f"People labelled {record.labelled_rows:,} texts."
    if isinstance(expected, ExpectedAgreement) and expected.vote.people is not None:
        yield (
            f"The {len(expected.annotators):,} coders agreed with each other at a {expected.metric_title} of "
            f"{expected.vote.people:.3f}, pooled over all pairs of codings of the same text."
        )
    else:
        yield ONE_CODER
    if record.learns:
        aside = record.demonstrations
        use = "were the prompt's examples" if record.prompt else "were reserved as examples for prompts"
        reasons = [f"{aside:,} {use}"] * bool(aside)
        if (unused := record.labelled_rows - record.training_rows - aside) > 0:
            reasons.append(f"{unused:,} were {'beyond its limit of rows' if record.folds else 'held out or left over'}")
        which = f"{record.training_rows:,} of them, since {' and '.join(reasons)}" if reasons else "all of them"
        yield f"The classifier learnt from {which}."
    if record.reviewed_rows:
        yield what_was_reviewed(record.reviewed_rows)
        if record.learns:
            yield "The labels came from a fit that learnt from those too, and all figures from one that did not."


def _how_evaluated(record: Labelling) -> Iterator[str]:
    expected = record.expected
    design = f"{record.folds}-fold cross-validation over" if record.folds else "a held-out set of"
    where = f"In {design} {expected.rows:,} labelled texts"
    is_redrawn = bool(record.folds and record.learns) and expected.rows > record.training_rows
    if record.folds and expected.rows < record.labelled_rows:
        is_cut = record.learns and record.training_rows < record.labelled_rows
        left_out = f"those {'never' if is_redrawn else 'not'} learnt from and " * is_cut
        where += f" (the {record.labelled_rows:,}, less {left_out}any repeats)"
    if is_redrawn:
        where += ", averaged over several draws of the texts to set aside"
    if isinstance(expected, ExpectedAgreement):
        people = f"vote, and {expected.mean} with the annotators" if expected.mean else "labels"
        yield f"{where}, the model's Cohen's {expected.metric_title} was {expected.vote.kappa} with the {people}."
    else:
        weighted = ", with the classes weighted to their estimated shares" * record.shifted
        yield f"{where}{weighted}, macro-F1 was {expected.macro_f1}."
        baselines = " and ".join(f"{level.value:.3f} ({title})" for title, level in record.other_baselines.items())
        yield f"For comparison, simple baselines reached {baselines}."
    if expected.settings > 1:
        nested = "" if record.shifted else ", and each fold tested the others' choice"
        yield f"The method was chosen from {expected.settings} candidates{nested}."
