"""What `init` says of its guesses: what it recognised, and which other readings are likely."""

import json
import shlex
from collections.abc import Iterator

import pandas as pd

from priorscope.common.errors import listing
from priorscope.data.label_sets import TICKED
from priorscope.labelling.init.guessing.columns import (
    Columns,
    is_label_name,
    sharing_values,
)
from priorscope.labelling.init.guessing.roles import Roles
from priorscope.labelling.init.guessing.table import GuessedTable


def table_remarks(table: GuessedTable) -> Iterator[str]:
    if table.export.title:
        yield f"Recognised: {table.export.title}."
    if table.unnamed:
        yield (
            f"Columns with no name of their own are not read: number {listing(table.unnamed)}, from the left. "
            "If they hold labels, number all the columns of labels in the header: Code 1, Code 2 and so on."
        )


def role_remarks(columns: Columns, roles: Roles) -> Iterator[str]:
    """On other likely readings of the columns."""
    label, cells = roles.labels[0], columns.cells
    if len(roles.text) == 1 and (not columns.prose[roles.text[0]] or columns.is_coded(roles.text[0])):
        yield f"{roles.text[0]!r} is read as the text, but holds ids, numbers or few values. --text names another."
    if roles.final in roles.labels and len(roles.labels) > 2:
        is_whole = columns.filled(roles.final) >= columns.filled(label)
        rest = f". --label {shlex.quote(roles.final)} reads it alone" if is_whole else ", where it is filled"
        yield f"{roles.final!r} is read as the aggregate, in place of the annotators' vote{rest}."
    elif roles.final and roles.final not in roles.labels:
        if len(roles.labels) > 1:
            advice = "One more --label makes it the annotators' aggregate."
        elif columns.filled(roles.final) < columns.filled(label):
            either = " || ".join(json.dumps(name, ensure_ascii=False) for name in (roles.final, label))
            advice = f"To let it overrule {label!r}, set the file's `fields: {json.dumps({label: either})}`."
        else:
            advice = "--label can name it."
        yield f"{roles.final!r} looks like the final label, and is not read. {advice}"
    elif roles.are_ticks:
        ticks = pd.DataFrame({name: cells[name].str.strip().str.casefold().isin(TICKED) for name in roles.labels})
        if not roles.annotator and (ticks.corr() > 0.3).all(axis=None):
            yield f"{listing(roles.labels)} are read as labels, but agree as annotators do. If so, add --no-multilabel."
        else:
            yield f"Each of {listing(roles.labels, 30)} is read as a label. To choose among them, repeat --label."
    elif len(roles.labels) > 1:
        unused = [name for name in columns.pool("label", [*roles.text, *roles.labels]) if columns.is_coded(name)]
        if alike := [name for name in unused if sharing_values(columns, [name, label], fewest=2)]:
            yield f"The annotators' labels are also in {listing(alike)}, which is not read. --label names the columns."
    if columns.export.title or roles.are_ticks or len(roles.labels) > 1 or label in columns.gathered:
        return
    has_text, has_label = (cells[name].str.strip() != "" for name in (roles.text[0], label))
    for name, is_filled, is_needed in ((label, has_label, has_text), (roles.text[0], has_text, has_label)):
        if _heads_blocks(is_filled[is_needed]) and not columns.is_marked(name):
            yield (
                f"{name!r} is empty in {(is_needed & ~is_filled).sum():,} rows. Only if those were merged cells, "
                f"which share the value above them, run `init` with --fill-down {shlex.quote(name)}."
            )


def may_be_no_label(columns: Columns, roles: Roles) -> bool:
    """Whether it was only the one column with few values, as the party is in a file of speeches."""
    label = roles.labels[0]
    is_plain = len(roles.labels) == 1 and not (roles.annotator or columns.export.title or label in columns.gathered)
    return is_plain and not is_label_name(label) and columns.filled(label) == len(columns.cells)


def _heads_blocks(is_filled: pd.Series) -> bool:
    """Whether the first cell is filled, and empty ones follow many that are, rather than all coming at the end."""
    filled = is_filled.to_numpy()
    blocks = (filled[:-1] & ~filled[1:]).sum()
    return bool(filled[:1].all() and blocks >= max(2, filled.sum() / 5))
