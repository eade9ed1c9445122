"""What `init` read, in a few lines. The counts are those of the dataset as later commands will load it."""

from collections.abc import Iterator

from priorscope.common.errors import counted, listing, quoted
from priorscope.labelling.init.starter import Starter

MOST_NAMES = 25


def summary(starter: Starter) -> Iterator[str]:
    entry, frame, record = starter.entry, starter.rows.frame, starter.rows.record
    texts, encoding = frame["text"], entry.files["train"][0].get("encoding", "utf")
    # An example with accents shows whether a code page is the right one.
    example = texts.iloc[0 if encoding.startswith("utf") else texts.str.contains(r"[^\x00-\x7f]").argmax()]
    read_as = "" if encoding.startswith("utf") else f", read as {encoding}"
    yield f"Text:       {_names(entry.text)}{read_as}, such as {quoted(example)}"
    if "labels" in frame:
        counts = {name: int((frame["labels"].to_numpy() >> bit & 1).sum()) for bit, name in enumerate(record.labels)}
    else:
        counts = {name: int((frame["label"] == place).sum()) for place, name in enumerate(record.labels)}
    kind = {"single": "one class each", "ordinal": "on a scale", "sets": "a set of labels each"}[record.scale]
    rows = (
        counted(len(frame), "judgement") + f" of {counted(frame['key'].nunique(), 'text')}"
        if entry.names_annotators
        else counted(len(frame), "row")
    )
    yield f"Label:      {_names(entry.labels)}; {rows}, {kind}"
    yield f"Classes:    {_counts(counts if record.ordinal else dict(sorted(counts.items(), key=lambda item: -item[1])))}"
    yield f"Annotators: {_counts(frame['annotator'].value_counts().to_dict()) if entry.names_annotators else 'none'}"
    left_out = [note for note in record.notes if "left out" in note.lower() or "no judgement;" in note]
    yield f"Left out:   {' '.join(note.removeprefix('Left out ') for note in left_out) or 'no row'}"
    if entry.unread:
        yield f"Not read:   {'the columns' if entry.unread[1:] else 'the column'} {_names(entry.unread)}"
    yield from (f"Note: {note}" for note in starter.notes if note not in left_out)


def _names(names: list[str]) -> str:
    return listing(map(quoted, names))


def _counts(counts: dict[str, int]) -> str:
    plain = {
        name: name if name.isprintable() and "," not in name and len(name) < 60 else quoted(name) for name in counts
    }
    return listing((f"{plain[name]} ({count:,})" for name, count in counts.items()), MOST_NAMES)
