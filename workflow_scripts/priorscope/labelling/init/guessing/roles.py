"""Which columns hold the text, the label and the annotator.

The text goes by its name, or else is the column with the most prose. A second one joins it for names such as `premise`
and `hypothesis`, or if equal texts have different labels without it. The label goes by its name, or else is the only
column with few values. Names such as `coder1`, columns with the same values, and 0/1 columns mean one column per
annotator or per label.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations

import pandas as pd

from priorscope.common.errors import PriorscopeError, listing
from priorscope.data.exports import Export
from priorscope.data.files.grids import SUBHEADING_MARK
from priorscope.data.label_sets import JOINER, TICKED
from priorscope.data.names import bare_name, name_key
from priorscope.data.sample_design import SAMPLE_COLUMNS
from priorscope.labelling.init.guessing.columns import (
    FINAL,
    HUMAN,
    MOST_CLASSES,
    PERSON,
    Columns,
    has_words,
    is_label_name,
    is_named,
    is_person,
    sharing_values,
)
from priorscope.labelling.init.guessing.guesses import Hints

NO_LABELS_YET = "If nobody has labelled any rows yet, `priorscope sample FILE` draws some to label."
PERHAPS_ANNOTATOR = r"(user|participant|respondent|subject|person|reviewer|evaluator|expert|who|name)[ _-]?(id|name)?"
PAIRS = [
    ("premise", "hypothesis"),
    ("context", "statement"),
    ("evidence", "claim"),
    ("question", "answer"),
    ("question", "sentence"),
    ("prompt", "response"),
]
NUMBERED_TEXT = re.compile(r"(text|sentence|sent|question)[ _-]?([12ab])")


@dataclass
class Roles:
    text: list[str]
    labels: list[str]  # one column of labels, a column for each annotator, or a 0/1 column for each label
    are_ticks: bool = False
    annotator: str | None = None
    id: str | None = None
    chain: str | None = None
    final: str | None = None  # a column with the label that was settled on; among `labels`, if those are annotators
    rivals: dict[str, list[str]] = field(default_factory=dict)  # for `text` and `label`: columns that were likely too


def guess_roles(columns: Columns, hints: Hints) -> Roles:
    cells = columns.cells
    filled = [name for name in cells if (cells[name] != "").any()]
    if len(filled) < 2:
        raise PriorscopeError(
            f"A column of texts and one of labels are needed, but only {listing(filled)} is filled. {NO_LABELS_YET}"
        )
    if columns.is_sample and not hints.label and SAMPLE_COLUMNS[0] not in filled and not any(map(is_person, filled)):
        raise PriorscopeError(f"The column {SAMPLE_COLUMNS[0]!r} is still empty. Fill it in, and save the file.")
    roles = Roles([columns.exact(name) for name in hints.text], [columns.exact(name) for name in hints.label])
    given: list[str | None] = [*roles.text, *roles.labels, *columns.gathered]
    # A column `coder` that has the model's labels holds no names.
    labelled = [name for name in cells for model in columns.models if sharing_values(columns, [name, model], fewest=2)]
    roles.annotator = (
        columns.exact(hints.annotator) if hints.annotator else columns.sole("annotator", [*given, *labelled])
    )
    roles.id = columns.sole("id", [*given, roles.annotator])
    chains = [name for name in columns.usable if is_named(name, "chain") and name not in given]
    roles.chain = chains[0] if len(chains) == 1 else None
    if columns.is_sample and (place := cells.columns.get_loc(SAMPLE_COLUMNS[0])):
        before = cells.columns[place - 1]  # where `sample` puts the text, unless columns were moved
        roles.text = roles.text or ([before] if columns.prose[before] > max(columns.prose.values()) / 10 else [])
    roles.text = roles.text or _text_columns(columns, roles)
    columns.texts = int((~cells.duplicated(roles.text)).sum())
    roles.annotator = roles.annotator or _person_column(columns, roles)
    if len(roles.labels) > 1:
        are_people = all(is_person(name) or re.search(FINAL, name_key(name)) for name in roles.labels)
        roles.are_ticks = bool(roles.annotator) or (
            all(map(columns.is_ticks, roles.labels)) and (hints.multilabel or not are_people)
        )
    if not roles.labels:
        try:
            _guess_labels(columns, roles)
        except PriorscopeError as error:
            raise PriorscopeError(" ".join([str(error), NO_LABELS_YET, *model_remarks(columns, roles)])) from error
    if hints.multilabel is False and not roles.annotator:
        roles.are_ticks = False
    if not roles.are_ticks:
        _find_final(columns, roles, is_stated=bool(hints.label))
    if not hints.text:
        _add_second_text(columns, roles)
    return roles


def model_remarks(columns: Columns, roles: Roles) -> Iterator[str]:
    if models := [name for name in columns.models if name not in roles.labels]:
        machine = max(models, key=lambda name: not any("." in value for value in columns.values[name]))  # no confidence
        human = roles.labels[0] if len(roles.labels) == 1 else "COLUMN"
        yield (
            f"{machine!r} looks like a model's labels, so it is not read as a person's; --label can name it. To get "
            "shares and regressions from it, corrected by a person's labels, no config is needed: `priorscope estimate "
            f"FILE --human {shlex.quote(human)} --machine {shlex.quote(machine)}`."
        )
    elif "labelled_by" in columns.cells and (columns.cells["labelled_by"] == "model").any():
        yield "`predict` wrote this file, so its labels are a model's. For findings, run `priorscope estimate FILE`."


def likeliest_text(cells: pd.DataFrame) -> str:
    """The column of texts, in a table that need have no labels."""
    return _text_columns(Columns(cells, Export()), Roles([], []))[0]


def _text_columns(columns: Columns, roles: Roles) -> list[str]:
    pool = columns.pool("text", [*roles.labels, roles.annotator, roles.id, roles.chain, *columns.gathered])
    pool = [name for name in pool if not (is_label_name(name) and columns.is_coded(name))] or pool
    if not pool:
        raise PriorscopeError(f"Which column holds the text? Name one of {listing(columns.cells, 20)} with --text.")
    if parts := _parts_of_a_text(columns, pool):
        return parts
    longest = max(pool, key=columns.prose.__getitem__)
    named = [name for name in pool if is_named(name, "text") and columns.prose[name] >= columns.prose[longest] / 10]
    # A `Comment` on some of the rows is the coder's.
    named = [name for name in named if bare_name(name) == "text" or 2 * columns.filled(name) > columns.filled(longest)]
    return [max(named or [longest], key=lambda name: (bare_name(name) == "text", columns.prose[name]))]


def _parts_of_a_text(columns: Columns, pool: list[str]) -> list[str]:
    """The members of an object called `text`, or two columns whose names make a pair."""
    by_name = {bare_name(name): name for name in pool}
    if "text" in by_name:
        return []
    if members := [name for name in pool if name.startswith("text.")]:
        return members
    numbered = sorted(name for name in by_name if NUMBERED_TEXT.fullmatch(name))
    pairs = [*PAIRS, *((first, second) for first, second in combinations(numbered, 2) if first[:-1] == second[:-1])]
    for first, second in pairs:
        if first in by_name and second in by_name:
            pair = [by_name[first], by_name[second]]
            others = [name for name in columns.usable if name not in pair]
            if not columns.is_coded(pair[1]) or any(map(columns.is_coded, others)):  # otherwise it is the label
                return pair
    return []


def _person_column(columns: Columns, roles: Roles) -> str | None:
    """`user` or `participant` may be a text's author. It is the annotator if texts recur, but not within one person."""
    rows = len(columns.cells)
    for name in columns.pool("annotator", [*roles.text, *roles.labels]):
        if re.fullmatch(PERHAPS_ANNOTATOR, bare_name(name)):
            recurring = columns.cells.duplicated(roles.text).sum()
            if recurring >= rows / 4 and columns.cells.duplicated([*roles.text, name]).sum() <= recurring / 10:
                return name
    return None


def _guess_labels(columns: Columns, roles: Roles) -> None:
    """By the columns' names where they tell, and otherwise by their values."""
    pool = columns.pool("label", [*roles.text, roles.annotator, roles.id, roles.chain])
    if columns.is_sample:  # its other columns are the file's own, unless further coders were added
        pool = [name for name in pool if name == SAMPLE_COLUMNS[0] or is_person(name)]
    elif columns.models:
        pool = [name for name in pool if has_words(name, HUMAN) or is_person(name)] or pool
    if not pool:
        raise PriorscopeError(f"No filled column is left for the label once {listing(roles.text)} is the text.")
    if not (pool := [name for name in pool if not columns.is_identifier(name)]):
        raise PriorscopeError(
            f"No column looks like a label beside the text, {listing(roles.text)}: in each of the others, nearly every "
            "text has a value of its own. If one is the label all the same, name it with --label."
        )
    named = [name for name in pool if is_named(name, "label")]
    best_named = [name for name in named if bare_name(name) in ("label", "labels", "gold_label")] or named
    people = [] if roles.annotator else [name for name in pool if is_person(name)]
    coded = [name for name in pool if columns.is_coded(name)]
    ticks = [name for name in pool if columns.is_ticks(name)]
    are_headed = all(re.match(f"code{SUBHEADING_MARK}", name_key(name)) for name in ticks)  # Dedoose's are
    marked = [name for name in pool if columns.is_marked(name)]
    alike = sharing_values(columns, coded, fewest=2)
    codes = [name for name in pool if is_named(name, "code") and len(columns.values[name]) > 1 and name not in alike]
    likeliest = [name for name in coded if not _is_multiple_choice(columns, name)] or coded
    likeliest = [*likeliest, *(name for name in marked if columns.mark(name) == "x" and name not in coded)] or marked
    if len({value for name in alike for value in columns.values[name]}) > MOST_CLASSES:
        alike = []  # measurements, which have a few values in common by chance
    if _has_repeated_numbers(people):  # rater1_label, rater1_confidence, rater2_label and so on
        if not named:
            raise PriorscopeError(f"Which columns hold labels? Name some of {listing(people, 20)}, each with --label.")
        people = []
    ticking = [name for name in people if name in marked and columns.mark(name) in TICKED]
    if panel := ticking if len(ticking) > 1 else sharing_values(columns, people, fewest=1):
        roles.labels = panel
    elif codes and list(map(bare_name, best_named)) == ["category"]:  # either may be the other's parent
        raise PriorscopeError(f"Which column holds the label? Name one of {listing([*codes, *named])} with --label.")
    elif len(best_named) == 1:
        rivals = [name for name in (*named, *codes, *alike) if name not in best_named]
        roles.labels, roles.rivals["label"] = best_named, rivals
    elif not named and len(codes) == 1:
        roles.labels, roles.rivals["label"] = codes, [name for name in coded if name not in codes]
    elif not named and len(ticks) > 1 and (roles.annotator or set(coded) <= set(ticks) or are_headed):
        roles.labels, roles.are_ticks = ticks, True
    elif not named and not roles.annotator and not set(alike) <= set(ticks):
        roles.labels = alike
    elif len(likeliest) == 1:
        roles.labels, roles.rivals["label"] = likeliest, [name for name in coded if name not in likeliest]
    elif len(pool) == 1 and ("label" in columns.export.roles or columns.cells[pool[0]].duplicated().mean() > 1 / 2):
        roles.labels = pool  # with more classes than is usual
    else:
        choices = listing(named or dict.fromkeys([*coded, *likeliest]) or pool, 20)
        repeat = " Repeat it for a column per label." if len(ticks) > 1 else ""
        raise PriorscopeError(f"Which column holds the label? Name one of {choices} with --label.{repeat}")


def _is_multiple_choice(columns: Columns, name: str) -> bool:
    """A survey's "tick all that apply", which is less often the label than a question with one answer."""
    gather = columns.gathered.get(name)
    is_question = isinstance(gather, list) and len(gather) == len(columns.values[name])
    return is_question and not is_label_name(name) and bool(columns.cells[name].str.contains(JOINER).any())


def _find_final(columns: Columns, roles: Roles, is_stated: bool) -> None:
    """A column that is named as the outcome, and has the same labels as the others."""
    pool = columns.pool("label", [*roles.text, roles.annotator, roles.id])
    named = [name for name in pool if re.search(FINAL, name_key(name))]
    if len(roles.labels) > 1:
        named += [name for name in pool if is_label_name(name) and name not in roles.labels]
    others = [name for name in roles.labels if name not in named]
    if not others or not (finals := [name for name in named if _could_be_final(columns, name, others)]):
        return
    roles.final = final = max(finals, key=lambda name: (name in roles.labels, columns.filled(name)))
    if is_stated or roles.annotator:
        return
    if len(others) > 1:
        roles.labels = [*others, final]
    elif columns.filled(final) >= columns.filled(others[0]) and bare_name(others[0]) != "label":
        roles.labels, roles.rivals["label"], roles.final = [final], others, None
    else:
        roles.labels = others


def _could_be_final(columns: Columns, name: str, others: list[str]) -> bool:
    """It has the others' labels, and where two of them agree it mostly does too. A flag called `Agreed` does not."""
    if all(map(columns.is_marked, others)):
        return columns.is_marked(name)
    labels = {value for other in others for value in columns.values[other]}
    final, first, last = (columns.cells[column].str.strip().str.casefold() for column in (name, others[0], others[-1]))
    unanimous = (final != "") & (first != "") & (first == last) & (len(others) > 1)
    is_overruled = (final != first)[unanimous].mean() > 0.2
    return 2 * len(columns.values[name] & labels) > len(columns.values[name]) and not is_overruled


def _has_repeated_numbers(names: list[str]) -> bool:
    numbers = [found[2] for name in names if (found := re.match(PERSON + r"[ _-]?(\d+)", name_key(name)))]
    return len(set(numbers)) < len(numbers)


def _add_second_text(columns: Columns, roles: Roles) -> None:
    """If many texts have several labels until another column is read with them, that is part of the text."""
    pool = columns.pool("text", [*roles.text, *roles.labels, roles.annotator, roles.id, roles.chain, *columns.gathered])
    roles.rivals["text"] = [name for name in pool if columns.prose[name] >= max(5, columns.prose[roles.text[0]] / 4)]
    item = [*roles.text, *filter(None, [roles.annotator])]

    def conflicts(keys: list[str]) -> int:
        return int(columns.cells[list(dict.fromkeys([*keys, *roles.labels]))].drop_duplicates().duplicated(keys).sum())

    if len(roles.text) > 1 or not pool or (before := conflicts(item)) < len(columns.cells) / 5:
        return
    # The label in other words would settle every conflict too, and a time or a number would by chance.
    others = [name for name in pool if columns.prose[name] > 0 and not is_named(name, "label")]
    others = [name for name in others if not re.search(r"(\b|_)id$", bare_name(name))]
    label_count = (~columns.cells.duplicated(roles.labels)).sum()  # a code's group or colour follows from the code
    others = [name for name in others if (~columns.cells.duplicated([*roles.labels, name])).sum() > label_count]
    for name in sorted(others, key=columns.prose.__getitem__, reverse=True):
        if conflicts([*item, name]) <= before / 10 and (conflicts([name]) or not columns.is_coded(name)):
            roles.text = [column for column in columns.cells if column in (*roles.text, name)]
            roles.rivals["text"] = []
            return
