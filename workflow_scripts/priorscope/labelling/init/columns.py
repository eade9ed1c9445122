"""Which columns hold the text and the labels."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from priorscope.common.errors import PriorscopeError, listing, quoted, shortened, suggest
from priorscope.data.fields import MOST_LABELS, text_keys
from priorscope.data.files.grids import SUBHEADING_MARK
from priorscope.data.label_sets import JOINER, TICKED, UNTICKED
from priorscope.data.names import PERHAPS_MISSING, bare_name, match_names, name_key, tidy
from priorscope.data.sample_design import SAMPLE_COLUMNS
from priorscope.data.sanity import nearly_all_distinct
from priorscope.labelling.init.flags import Flags, Layout
from priorscope.labelling.init.table import Table
from priorscope.labelling.questions import Option, Question

# Standard names.
PERSON = r"_?(annotator|rater|coder|worker|labell?er|judge)"
ANNOTATOR, ONE_ANNOTATOR = PERSON + r"[ _-]?(id|name)?", PERSON + r"([ _-]?\d+|[ _-][a-z])"
FINAL = r"final|gold|consensus|agreed|adjudicat|resol(ved|ution)|reconcil|majority"
# Words in a name, which make it a rival or put it first among the options.
TEXT_WORDS = r"text|sentence|review|tweet|comment|post|message|content|body|response|answer"
LABEL_WORDS = r"label|class|categor|sentiment|stance|topic|theme|\bcodes?\b|\btags?\b|rating|annotation|choice"
MODEL = r"gpt|\b(llms?|claude|gemini|gemma|llama|mi[sx]tral|qwen|deepseek|openai|(ro|de)?berta?)(\b|\d)"
PREDICTED = MODEL + r"|\b(pred|predicted|predictions?|model|machine|auto|ai)\b"
NOT_PROSE = r"https?://\S+|\S+@\S+\.\w+|[-\dA-Za-z_]*\d[-\dA-Za-z_]*|\{.*\}"  # addresses, ids and JSON
HEADING = r".*(:::|: |\.| \[)"  # before a choice, as in topic:::fares and Topic [fares]
NO_LABELS_YET = "If nobody has labelled any rows yet, `priorscope sample FILE` draws some to label."
TURN_ROUND = "If the texts are in the header, as a form has them, turn the table round, so that each text has a row."


def has_words(name: str, pattern: str) -> bool:
    return bool(re.search(pattern, re.sub(r"[\W_]+", " ", name_key(name))))


def named(names: Sequence[str], pattern: str) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, bare_name(name))]


def exact(table: Table, name: str) -> list[str]:
    """Return the column that a flag names, or all those under that heading."""
    key, columns = name_key(name), list(table.cells)
    bare = [column for column in columns if bare_name(column) == key]
    under = [
        column for column in columns if re.match(re.escape(key) + f"(:::|{SUBHEADING_MARK}| \\[)", name_key(column))
    ]
    if not (found := list(match_names([name], columns).values()) or (bare if len(bare) == 1 else under)):
        raise PriorscopeError(f"There is no column {name!r}. {suggest(name, columns)}")
    return found


def values(table: Table, name: str) -> list[str]:
    """Return a column's distinct values, or enough of them to tell that they are no classes."""
    return list(
        dict.fromkeys(filter(None, (tidy(cell[:500]) for cell in table.cells[name].unique()[: 2 * MOST_LABELS])))
    )


def classes(table: Table, name: str) -> set[str]:
    return {name_key(value).rstrip(".") for value in table.once(values, name)} - PERHAPS_MISSING - {""}


def is_ticks(table: Table, name: str) -> bool:
    """Whether its cells could say only yes or no: they are 1 and 0 or the like, or have a single mark."""
    return len(table.once(classes, name)) < 2 or table.once(classes, name) <= TICKED | UNTICKED


def shown(cells: pd.Series) -> str:
    """Return a column's name with a few of its values."""
    some = [tidy(cell.replace(JOINER, ", ")[:200]) for cell in cells.iloc[:100_000].unique()[:9] if cell.strip()]
    examples = [repr(shortened(cell, 40)) for cell in some[: 2 if max(map(len, some), default=0) > 20 else 4]]
    return f"{quoted(cells.name)}: {', '.join(examples)}{', ...' * (len(some) > len(examples))}"


def items(table: Table, text: list[str]) -> pd.Series:
    """Return a number for each row's split and text."""
    texts = (
        table.cells[text[0]].str.cat([table.cells[name] for name in text[1:]] or table.cells[[]], sep=" ")
        if text[1:]
        else table.cells[text[0]]
    )
    return pd.Series(text_keys(texts) + table.splits.to_numpy("uint64"))


def is_prose(cells: pd.Series) -> bool:
    """Whether it has words, rather than numbers, dates, ids or addresses."""
    some = [cell[:500] for cell in cells.iloc[:: max(1, len(cells) // 5000)].str.strip().unique()[:200] if cell]
    words = [cell for cell in some if sum(map(str.isalpha, cell)) > sum(map(str.isdigit, cell))]
    return 4 * sum(not re.fullmatch(NOT_PROSE, cell) for cell in words) > len(some)


def could_be_text(cells: pd.Series) -> bool:
    """Whether it has words, and not just a few short ones over and over."""
    filled = cells[cells != ""]
    return is_prose(filled) and not (filled.nunique() <= min(30, len(filled) / 2) and filled.str.len().mean() < 20)


def could_be_label(table: Table, name: str, text: list[str]) -> bool:
    """Whether it varies, and its values, or the members of its sets, recur among the texts."""
    distinct, filled = table.once(values, name), table.cells[name].str.strip() != ""
    members = {name_key(part) for value in distinct for part in re.split("[,;|#]", value)}
    count, texts = min(len(distinct), len(members)), table.once(items, text)[filled].nunique()
    varies = len(distinct) > 1 or 0 < filled.sum() < len(filled)
    return varies and count <= MOST_LABELS and (count == 1 or count < texts) and not nearly_all_distinct(count, texts)


def text_among(cells: pd.DataFrame, pool: list[str], several: str = "text") -> list[str]:
    """Return the text's column or columns, of those in `pool`. Without `several`, there is just one."""
    parts = [name for name in pool if name.startswith("text.")] or named(pool, "premise|hypothesis")
    if len(found := named(pool, "text")) == 1 and not named(pool, r"text[ _-]?(\d+|b|pair)"):
        return found
    if several and len(parts) > 1:
        return parts
    if not (
        pool := [name for name in pool if could_be_text(cells[name]) and not named([name], "labels?|codes?|tags?")]
    ):
        raise PriorscopeError(f"No column seems to hold texts. If one does, name it with --text. {TURN_ROUND}")
    if len(pool) == 1:
        return pool
    is_sparse = {name: (cells[name] == "").mean() > 1 / 2 for name in pool}
    pool.sort(key=lambda name: (is_sparse[name], not has_words(name, TEXT_WORDS)))
    options = [Option(shown(cells[name]), {"text": [tidy(name)]}) for name in pool]
    if several and not is_sparse[pool[1]]:
        pair = [tidy(name) for name in cells if name in pool[:2]]
        options.append(Option(f"{listing(map(quoted, pair))}, as one text in two parts", {"text": pair}))
    raise Question("Which column holds the text?", options, several)


def is_sample(table: Table) -> bool:
    """Whether `priorscope sample` wrote it."""
    return set(SAMPLE_COLUMNS) <= set(table.cells)


def find_text(table: Table, flags: Flags, taken: list[str]) -> list[str]:
    if flags.text:
        return [column for name in flags.text for column in exact(table, name)]
    before = table.cells.columns[table.cells.columns.get_loc("label") - 1] if is_sample(table) else None
    if before and could_be_text(table.cells[before]):  # where `sample` puts it
        return [before]
    pool = [name for name in table.export.candidates("text", list(table.cells)) if name not in taken]
    return list(pool if len(pool) == 1 and table.export.title else table.once(_text_among, pool))


def _text_among(table: Table, pool: list[str]) -> list[str]:
    return text_among(table.cells, pool)


def find_labels(table: Table, text: list[str], taken: list[str]) -> list[str]:
    """Return the label's column, or the several over which the labels are spread."""
    export, header = table.export, table.look.header
    every = [name for name in export.candidates("label", list(table.cells)) if name not in (*text, *taken)]
    found = every if "label" in export.roles and len(every) == 1 else named(every, "labels?")
    is_plain = list(map(bare_name, text)) == ["text"] and not export.title
    rival_words = r"^labels? ?(\d+|b)$" if is_plain else f"{LABEL_WORDS}|{FINAL}" if export.title else f"label|{FINAL}"
    rivals = [name for name in every if has_words(name, rival_words) or (is_sample(table) and has_words(name, PERSON))]
    rivals = [name for name in rivals if name not in found and table.once(could_be_label, name, text)]
    if len(found) == 1 and table.once(values, found[0]) and not rivals:
        return found
    if doubled := [name for name in header if name and header.count(name) > 1]:
        raise PriorscopeError(
            f"Several columns are named {doubled[0]!r}. Rename them in the file or, if none of them holds the label, "
            "name its column with --label."
        )
    pool = [name for name in every if table.once(could_be_label, name, text) and name not in SAMPLE_COLUMNS[1:]]
    if table.once(items, text).duplicated().any():
        pool = [name for name in pool if not named([name], ANNOTATOR)] or pool
    doubts = [f"The column {name!r} is still empty." for name in found if not table.once(values, name)]
    if table.look.unnamed and "subheadings" not in table.files["train"][0] and "columns" not in table.files["train"][0]:
        doubts.append(f"Column {listing(table.look.unnamed)} has no name in the header, so it cannot be read.")
    doubts += [
        f"{name!r} may be a model's; `priorscope estimate` corrects such labels by a person's."
        for name in pool
        if has_words(name, PREDICTED)
    ][:1]
    doubts += [TURN_ROUND] * (sum(len(name) > 60 and not re.match(HEADING + ".*]$", name) for name in pool) > 5)
    if not pool:
        advice = "If one does, name it with --label."
        raise PriorscopeError(" ".join(["No column seems to hold labels.", *doubts, advice, NO_LABELS_YET]))
    if not doubts and (len(pool) == 1 or named(pool, ONE_ANNOTATOR) == pool or _are_choices(table, pool)):
        return pool
    text = " ".join(["Which column holds the label?", *doubts, *[NO_LABELS_YET] * bool(doubts)])
    raise Question(text, _label_options(table, pool), "label")


def _are_choices(table: Table, names: list[str]) -> bool:
    """Whether an export has these columns for the choices of one question."""
    questions = {found and found[1] for found in (re.fullmatch(table.export.choices or "(?!)", name) for name in names)}
    return len(questions) == 1 and None not in questions and all(is_ticks(table, name) for name in names)


def _label_options(table: Table, pool: list[str]) -> Iterator[Option]:
    """Offer each column, and those that go together by their names, as ticks, or by their values."""

    def stem(name: str) -> str:
        heading = re.match(HEADING, name)
        return heading[0] if heading else re.sub(r"\d+|[ _-][a-z]$", "", name_key(name)).strip(" _-").removesuffix("s")

    def share_values(*names: str) -> bool:
        first, second = sorted((table.once(classes, name) for name in names), key=len)
        return 2 * len(first & second) > len(first)

    finals = [name for name in pool if has_words(name, FINAL)]
    people = [name for name in pool if name not in finals and not has_words(name, PREDICTED)]
    ticks = [name for name in people if table.once(classes, name) <= TICKED | UNTICKED]
    families = [[other for other in people if stem(other) == stem(name)] for name in people]
    likelier = [[name] for name in pool if has_words(name, f"{LABEL_WORDS}|{FINAL}") and not has_words(name, PREDICTED)]
    groups = [[name for name in family if name in ticks] for family in families] + families
    groups = [
        group
        for group in groups
        if group[1:] and all(is_ticks(table, name) or share_values(name, group[0]) for name in group)
    ]
    groups += [*likelier, ticks, *([other for other in people if share_values(name, other)] for name in people)]
    groups += [family for family in families if family[1:]] + [[name] for name in (*people, *pool)]
    for names in dict.fromkeys(map(tuple, filter(None, groups))):
        meaning = f"all of {listing(map(quoted, names), 5)}" if names[1:] else shown(table.cells[names[0]])
        answers = {"label": list(map(tidy, names))}
        for final in finals if names[1:] else ():
            yield Option(f"{meaning}, with {quoted(final)} as their final label", answers | {"aggregate": tidy(final)})
        yield Option(meaning, answers)


def find_layout(table: Table, flags: Flags, names: list[str], has_annotator: bool) -> Layout:
    """Return what several label columns are."""
    spread: Layout = "ticks" if all(is_ticks(table, name) for name in names) else "slots"
    if flags.layout or has_annotator or _are_choices(table, names) or (flags.multilabel and spread == "ticks"):
        return flags.layout or spread
    if flags.aggregate or flags.multilabel is False or named(names, ONE_ANNOTATOR) == names:
        return "annotators"
    meanings = {"ticks": "a label, which is ticked or not", "slots": "room for one more of the text's labels"}
    options = [Option(meanings[spread], {"layout": spread}), Option("one annotator's labels", {"layout": "annotators"})]
    first, second = (table.cells[name] for name in names[:2])
    agree = spread == "slots" and ((first == second) & (first != "")).mean() > 0.1
    raise Question(f"What is each of {listing(map(quoted, names), 5)}?", options[::-1] if agree else options)
