"""Which columns hold the text and the labels."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from priorscope.common.errors import PriorscopeError, listing, quoted, suggest
from priorscope.data.fields import MOST_LABELS, text_keys
from priorscope.data.label_sets import TICKED, UNTICKED
from priorscope.data.names import PERHAPS_MISSING, bare_name, match_names, name_key, tidy
from priorscope.data.sample_design import SAMPLE_COLUMNS
from priorscope.data.sanity import nearly_all_distinct
from priorscope.labelling.init.reading import Flags, Layout
from priorscope.labelling.init.table import Table, remembered
from priorscope.labelling.questions import Option, Question, names, shown

# Standard names.
PERSON = r"_?(annotator|rater|coder|worker|labell?er|judge)"
ANNOTATOR, ONE_ANNOTATOR = PERSON + r"[ _-]?(id|name)?", PERSON + r"([ _-]?\d+|[ _-][a-z])"
# Words in a name, which make a column a rival or put it first among the options.
TEXT_WORDS = r"text|sentence|review|tweet|comment|post|message|content|body|response"
REMARKS = r"\b(notes?|memos?|remarks?|reasons?|rationale|explanation)\b"
LABEL_WORDS = r"label|class|categor|sentiment|stance|topic|theme|intent|\bcodes?\b|\btags?\b|rating|choice"
FINAL = r"final|gold|consensus|agreed|adjudicat|resol(ved|ution)|reconcil|majority"
MODEL = r"gpt|\b(llms?|claude|gemini|gemma|llama|mi[sx]tral|qwen|deepseek|openai|(ro|de)?berta?)(\b|\d)"
PREDICTED = MODEL + r"|\b(pred|predicted|predictions?|model|machine|auto|ai)\b"
HEADING = r".*(:::|: |\.| \[)"  # before a choice, as in topic:::fares and Topic [fares]
NOT_PROSE = r"https?://\S+|\S+@\S+\.\w+|[-\dA-Za-z_]*\d[-\dA-Za-z_]*|\{.*\}|[-\w/]+\.[a-z]{3,4}"  # also JSON, files
DATE = r"\d{4}-\d\d-\d\d|\d+/\d+/\d{2}"
NO_LABELS_YET = "If nobody has labelled any rows yet, `priorscope sample FILE` draws some to label."
TURN_ROUND = "If the texts are in the header, as a form has them, turn the table round, so that each text has a row."


def named(columns: Iterable[str], pattern: str) -> list[str]:
    return [name for name in columns if re.fullmatch(pattern, bare_name(name))]


def with_words(columns: Iterable[str], pattern: str) -> list[str]:
    return [name for name in columns if re.search(pattern, re.sub(r"[\W_]+", " ", name_key(name)))]


def meant(table: Table, name: str) -> list[str]:
    """Return the column that a flag names, or all those under that heading."""
    columns, key = list(table.cells), re.escape(name_key(name))
    under = [column for column in columns if re.match(key + r"(:::|: | \[)", name_key(column))]
    bare = named(columns, key)
    if not (found := list(match_names([name], columns).values()) or (bare if len(bare) == 1 else under)):
        raise PriorscopeError(f"There is no column {name!r}. {suggest(name, columns)}")
    return found


@remembered
def values(table: Table, name: str) -> set[str]:
    """Return the keys of a column's distinct values, or enough of them to tell that they are no classes."""
    return {name_key(cell[:500]) for cell in table.cells[name].unique()[: 4 * MOST_LABELS]} - {""}


@remembered
def items(table: Table, text: list[str]) -> pd.Series:
    """Return a number for each row that stands for its split and its text."""
    texts = map(" ".join, zip(*(table.cells[name] for name in text), strict=True))
    return pd.Series(text_keys(texts) + table.splits.to_numpy("uint64"))


def classes(table: Table, name: str) -> set[str]:
    return {value.rstrip(".") for value in values(table, name) - PERHAPS_MISSING}


def is_ticks(table: Table, name: str) -> bool:
    """Whether its cells could say only yes or no: they are 1 and 0 or the like, or have a single mark."""
    return len(classes(table, name)) < 2 or classes(table, name) <= TICKED | UNTICKED


def is_prose(cells: pd.Series) -> bool:
    """Whether it has words, rather than numbers, dates, ids or addresses."""
    some = [cell[:500].strip() for cell in cells[cells != ""].iloc[:5000].unique()[:200]]
    words = [cell for cell in some if sum(map(str.isalpha, cell)) > sum(map(str.isdigit, cell))]
    return 4 * sum(not re.fullmatch(NOT_PROSE, cell) for cell in words) > len(some)


def could_be_text(cells: pd.Series) -> bool:
    """Whether it has words, and unless it is named as a text, not just a few short ones over and over."""
    is_named = bool(named([str(cells.name)], f".{{0,12}}({TEXT_WORDS}).{{0,12}}"))
    return is_prose(cells) and (is_named or not _is_coded(cells))


def _names_documents(cells: pd.Series) -> bool:
    """Whether it holds a few titles over and over, or ids or file names."""
    return _is_coded(cells) or not (is_prose(cells) or cells.iloc[:5000].str.contains(" ").any())


def _is_coded(cells: pd.Series) -> bool:
    filled = cells[cells != ""]
    return bool(filled.str.len().mean() < 20 and filled.nunique() <= min(30, len(filled) / 2))


@remembered
def could_be_label(table: Table, name: str, text: list[str]) -> bool:
    """Whether it varies, and its values, or the members of its sets, recur among the texts. Dates are no labels."""
    distinct, filled = values(table, name), table.cells[name].str.strip() != ""
    count = min(len(distinct), len({part.strip() for value in distinct for part in re.split("[,;|#\x1f]", value)}))
    if count > MOST_LABELS or all(re.match(DATE, value) for value in distinct) or name in SAMPLE_COLUMNS[1:]:
        return False
    texts = items(table, text)[filled].nunique()
    return not filled.all() if count == 1 else count < texts and not nearly_all_distinct(count, texts)


def find_text(table: Table, flags: Flags, taken: list[str]) -> list[str]:
    """Return the text's column, or the columns of its parts."""
    if flags.text:
        return [column for name in flags.text for column in meant(table, name)]
    columns = list(table.cells)
    if table.is_sample and could_be_text(before := table.cells.iloc[:, columns.index(meant(table, "label")[0]) - 1]):
        return [str(before.name)]  # where `sample` puts it
    pool = [name for name in table.export.candidates("text", columns) if name not in taken]
    return pool if len(pool) == 1 and "text" in table.export.roles else text_among(table.cells[pool])


def text_among(cells: pd.DataFrame, several: bool = True) -> list[str]:
    """Return the columns that hold the text, by their names or as the only one that could."""
    found = named(cells, "text")
    is_a_name = len(found) == 1 and _names_documents(cells[found[0]])
    rivals = [name for name in cells if name not in found and is_a_name and could_be_text(cells[name])]
    if len(found) == 1 and not rivals and not named(cells, r"text[ _-]?(\d+|b|pair)"):
        return found
    parts = [name for name in cells if name.startswith("text.")] or named(cells, "premise|hypothesis")
    if several and len(parts) > 1:
        return parts
    pool = [name for name in cells if not named([name], "labels?|codes?|tags?") and could_be_text(cells[name])]
    if rivals:
        pool = [*rivals, *found]
    elif len(pool) == 1 and with_words(pool, REMARKS):  # the texts may be short answers, which look like labels
        short = [name for name in cells if name not in pool and is_prose(cells[name])]
        pool += short if short[1:] else []
    if not pool:
        raise PriorscopeError(f"No column seems to hold texts. If one does, name it with --text. {TURN_ROUND}")
    if len(pool) == 1:
        return pool
    is_sparse = {name: (cells[name] == "").mean() > 1 / 2 for name in pool}
    pool.sort(key=lambda name: (is_sparse[name], not with_words([name], TEXT_WORDS)))
    options = [Option(shown(cells[name]), {"text": [tidy(name)]}) for name in pool]
    if several and not is_sparse[pool[1]]:
        pair = [tidy(name) for name in cells if name in pool[:2]]
        options.append(Option(f"{names(pair)}, as one text in two parts", {"text": pair}))
    raise Question("Which column holds the text?", options, "text" * several)


def find_labels(table: Table, text: list[str], taken: list[str]) -> list[str]:
    """Return the label's column, or the several over which the labels are spread."""
    export, header = table.export, table.look.header
    every = [name for name in export.candidates("label", list(table.cells)) if name not in (*text, *taken)]
    found = every if "label" in export.roles and len(every) == 1 else named(every, "labels?")
    if export.is_tool:
        rivals = with_words(every, f"{LABEL_WORDS}|{FINAL}")
    elif table.is_sample:
        rivals = with_words(every, f"{PERSON}|^label ?\\d")
    elif named(text, "text") and len(found) == 1:  # the two prove each other, unless a person has coded it again
        others = set(with_words(every, f"label|{FINAL}|correct|revis|{PERSON}")) - set(with_words(every, PREDICTED))
        rivals = with_words(every, r"^labels? ?(\d+|b)$") + [name for name in others if _recodes(table, name, *found)]
    else:
        rivals = with_words(every, f"label|{FINAL}")
    is_alone = not any(could_be_label(table, name, text) for name in rivals if name not in found)
    if len(found) == 1 and is_alone and values(table, found[0]) and "review_rank" not in every:
        return found
    if doubled := [name for name in header if name and header.count(name) > 1]:
        advice = "Rename them in the file or, if none of them holds the label, name its column with --label."
        raise PriorscopeError(f"Several columns are named {quoted(doubled[0])}. {advice}")
    coders = [name for name in named(every, ONE_ANNOTATOR) if len(values(table, name)) == 1]  # who never vary
    pool = [name for name in every if name in coders or could_be_label(table, name, text)]
    if items(table, text).duplicated().any():
        pool = [name for name in pool if not named([name], ANNOTATOR)] or pool
    doubts = list(_doubts(table, every, pool))
    if not pool:
        advice = f"If one does, name it with --label. {NO_LABELS_YET}"
        raise PriorscopeError(" ".join(["No column seems to hold labels.", *doubts, advice]))
    if not doubts and (len(pool) == 1 or named(pool, ONE_ANNOTATOR) == pool or _are_choices(table, pool)):
        return pool
    options = list(_label_options(table, pool))
    if len(options) == len(pool) and not (export.title or with_words(pool, LABEL_WORDS)):
        doubts.append(NO_LABELS_YET)
    raise Question(" ".join(["Which column holds the label?", *doubts]), options, "label")


def _recodes(table: Table, name: str, label: str) -> bool:
    """Whether a column has the label's classes, and gives some row another."""
    own, usual = classes(table, name), classes(table, label)
    return 2 * len(own & usual) > len(own) and bool(
        (table.cells[name] != table.cells[label])[table.cells[name] != ""].any()
    )


def _doubts(table: Table, every: list[str], pool: list[str]) -> Iterator[str]:
    """Yield the reasons why the label may be in none of the columns that could serve."""
    standard = [] if table.export.title else named(every, f"({LABEL_WORDS}|category)s?")
    if name := next((name for name in standard if name not in pool), None):
        state = "has one value, or too many" if values(table, name) else "is still empty"
        yield f"The column {quoted(name)} {state}."
    if table.unnamed:
        yield f"Column {listing(table.unnamed)} has no name in the header, so it cannot be read."
    if models := with_words(pool, PREDICTED) or named(pool, "label") * ("review_rank" in every):
        yield f"{names(models)} may be a model's. `priorscope estimate` corrects such labels by a person's."
    if sum(len(name) > 60 and not name.endswith("]") for name in pool) > 5:
        yield TURN_ROUND


def _are_choices(table: Table, columns: list[str]) -> bool:
    """Whether an export has these columns for the choices of one question."""
    questions = {found and found[1] for found in (re.fullmatch(table.export.choices, name) for name in columns)}
    return len(questions) == 1 and None not in questions and all(is_ticks(table, name) for name in columns)


def _label_options(table: Table, pool: list[str]) -> Iterator[Option]:
    """Offer each column, and those that go together by their names, as ticks, or by their values."""

    def stem(name: str) -> str:
        heading = re.match(HEADING, name)
        return heading[0] if heading else re.sub(r"\d+|[ _-][a-z]$", "", name_key(name)).strip(" _-").removesuffix("s")

    def are_alike(*pair: str) -> bool:
        fewer, more = sorted((classes(table, name) for name in pair), key=len)
        return 2 * len(fewer & more) >= len(fewer) > 0

    finals, models = with_words(pool, FINAL), with_words(pool, PREDICTED)
    people = [name for name in pool if name not in (*finals, *models)]
    ticks = [name for name in people if classes(table, name) <= TICKED | UNTICKED]
    families = [[other for other in people if stem(other) == stem(name)] for name in people]
    groups = [family for family in families if not family[1:] and with_words(family, LABEL_WORDS)]
    groups += [each for family in families for each in ([name for name in family if name in ticks], family) if each[1:]]
    groups += [[name] for name in (*finals, *with_words(people, LABEL_WORDS))]
    groups += [ticks, *([other for other in people if are_alike(name, other)] for name in people)]
    groups += [[name] for name in (*people, *models)]
    for group in dict.fromkeys(map(tuple, filter(None, groups))):
        meaning = f"all of {names(group)}" if group[1:] else shown(table.cells[group[0]])
        answers = {"label": list(map(tidy, group))}
        for final in finals if group[1:] else ():
            yield Option(f"{meaning}, with {quoted(final)} as their final label", answers | {"aggregate": tidy(final)})
        yield Option(meaning, answers)


def find_layout(table: Table, flags: Flags, columns: list[str], has_annotator: bool) -> Layout:
    """Return what several label columns are."""
    spread: Layout = "ticks" if all(is_ticks(table, name) for name in columns) else "slots"
    if flags.layout or has_annotator or _are_choices(table, columns) or (flags.multilabel and spread == "ticks"):
        return flags.layout or spread
    if flags.aggregate or flags.multilabel is False or len(named(columns, ONE_ANNOTATOR)) == len(columns):
        return "annotators"
    meanings = {"ticks": "a label, which is ticked or not", "slots": "room for one more of the text's labels"}
    options = [Option(meanings[spread], {"layout": spread}), Option("one annotator's labels", {"layout": "annotators"})]
    first, second = (table.cells[name] for name in columns[:2])
    agree = spread == "slots" and ((first == second) & (first != "")).mean() > 0.1
    raise Question(f"What is each of {names(columns)}?", options[::-1] if agree else options)
